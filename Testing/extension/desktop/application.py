"""What `slicer-core` and PySide6 can give of desktop Slicer: a real scene and logics, but no main window."""

import os
import stat
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType, SimpleNamespace

import slicer
import slicer.util
import vtk
from PySide6 import QtCore, QtWidgets

from Testing.extension.desktop import scripted, widgets
from Testing.extension.desktop.strict_qt import qt_module

ROOT = Path(__file__).resolve().parents[3]
LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
}
VIEWS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
VIEW_PIXELS = (560, 480)
# Like Slicer's launcher, it stays between us and the interpreter. STAND_IN_WORKER runs in the worker's place.
LAUNCHER = f'#!/bin/sh\n"{sys.executable}" "${{STAND_IN_WORKER:-$1}}" "$2"\nexit $?\n'


def start(module_folder=ROOT / "SegmentationUncertainty"):
    """Once per process, before the module is imported."""
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    qt_application = QtWidgets.QApplication([])
    home = TemporaryDirectory(prefix="slicer-")
    launcher = Path(home.name) / "PythonSlicer"
    launcher.write_text(LAUNCHER)
    launcher.chmod(stat.S_IRWXU)
    os.environ["PATH"] = home.name + os.pathsep + os.environ["PATH"]
    logic = _application_logic(home.name)
    slicer.app = SimpleNamespace(
        temporaryPath=home.name,
        applicationLogic=lambda: logic,
        processEvents=qt_application.processEvents,
        pauseRender=lambda: None,
        resumeRender=lambda: None,
        userSettings=lambda: settings({}),
        connect=lambda signal, slot: None,
        home=home,
    )
    slicer.qMRMLNodeComboBox = widgets.qMRMLNodeComboBox
    slicer.qMRMLSegmentEditorWidget = widgets.qMRMLSegmentEditorWidget
    slicer.ScriptedLoadableModule = scripted
    ctk = ModuleType("ctk")
    vars(ctk).update({name: kind for name, kind in vars(widgets).items() if name.startswith("ctk")})
    sys.modules.update({"qt": qt_module(), "ctk": ctk, "slicer.ScriptedLoadableModule": scripted})
    sys.path.insert(0, str(module_folder))


def settings(stored):
    return SimpleNamespace(value=stored.get, setValue=stored.__setitem__)


def open_panel(width=470):
    """Return the module's widget, set up and shown."""
    import qt

    from SegmentationUncertainty import SegmentationUncertaintyWidget

    window = qt.QWidget()
    qt.QVBoxLayout(window)
    widget = SegmentationUncertaintyWidget(window)
    widget.setup()
    window.setFixedWidth(width)
    window.show()
    widget.enter()
    return widget


def close_panel(widget):
    widget.cleanup()
    widget.parent.deleteLater()
    QtCore.QCoreApplication.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)


def _application_logic(folder):
    # Setting up logs errors about colour and terminology files that slicer-core does not ship.
    vtk.vtkObject.GlobalWarningDisplayOff()
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    application.SetTemporaryPath(folder)
    application.SetViewLogics(vtk.vtkCollection())
    cache, data_io = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(folder)
    data_io.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(data_io)
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    slicer.modules = SimpleNamespace()
    for name, class_name in LOGICS.items():
        logic = getattr(slicer, class_name)()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    slice_logics = vtk.vtkCollection()
    for name, orientation in VIEWS.items():
        logic = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        view = logic.AddSliceNode(name)
        view.SetDefaultOrientation(orientation)
        view.SetOrientation(orientation)
        logic.ResizeSliceNode(*VIEW_PIXELS)
        slice_logics.AddItem(logic)
    application.SetSliceLogics(slice_logics)
    layout = slicer.vtkMRMLLayoutNode()
    layout.SetSingletonTag("vtkMRMLLayoutNode")
    scene.AddNode(layout)
    vtk.vtkObject.GlobalWarningDisplayOn()
    return application
