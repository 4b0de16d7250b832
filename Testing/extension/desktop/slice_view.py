"""A slice view, drawn offscreen by Slicer's own pipeline and displayable managers."""

import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from Testing.extension.desktop.application import VIEW_PIXELS

MANAGERS = (
    "vtkMRMLSegmentationsDisplayableManager2D",
    "vtkMRMLModelSliceDisplayableManager",
    "vtkMRMLColorLegendDisplayableManager",
)


class SliceView:
    """Open it before a result is loaded: it draws only the legends that it has seen arrive."""

    def __init__(self, name="Red"):
        application = slicer.app.applicationLogic()
        self._logic = application.GetSliceLogicByLayoutName(name)
        self._window, renderer = vtk.vtkRenderWindow(), vtk.vtkRenderer()
        self._window.SetOffScreenRendering(True)
        self._window.SetSize(*VIEW_PIXELS)
        self._window.AddRenderer(renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        self._mapper.SetColorWindow(255)
        self._mapper.SetColorLevel(127.5)
        actor.SetMapper(self._mapper)
        actor.GetProperty().SetDisplayLocationToBackground()
        renderer.AddViewProp(actor)

        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        factory.SetMRMLApplicationLogic(application)
        for manager in MANAGERS:
            if not factory.IsDisplayableManagerRegistered(manager):
                factory.RegisterDisplayableManager(manager)
        self._managers = slicer.vtkMRMLDisplayableManagerGroup()
        self._managers.Initialize(factory, renderer)
        self._managers.SetMRMLDisplayableNode(self._logic.GetSliceNode())

    def render(self):
        """Return the view as RGB bytes, top row first."""
        self._logic.ResizeSliceNode(*VIEW_PIXELS)
        # After a scene has loaded, the contours wait for a change of the view.
        self._logic.GetSliceNode().Modified()
        self._mapper.SetInputConnection(self._logic.GetImageDataConnection())
        self._window.Render()
        grabber = vtk.vtkWindowToImageFilter()
        grabber.SetInput(self._window)
        grabber.ReadFrontBufferOff()
        grabber.Update()
        pixels = vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
        return pixels.reshape(*VIEW_PIXELS[::-1], 3)[::-1].copy()

    def close(self):
        self._managers.SetMRMLDisplayableNode(None)
