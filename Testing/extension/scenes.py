"""Put things into the scene, and drive the panel, as a user does, in desktop Slicer or its stand-in."""

import time

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from Testing.builders import BALL_GRID, ball

PATIENCE_S = 120


def load(path, name=None):
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(path), name or path.name.split(".")[0], 0)
    slicer.util.setSliceViewerLayers(background=volume, foreground=None)
    slicer.app.processEvents()
    return volume


def add_scan(folder, name, *, brightness=100, grid=BALL_GRID):
    """Load a ball from a new file in `folder`."""
    folder.mkdir(exist_ok=True)
    path = folder / f"scan{len(list(folder.iterdir()))}.nrrd"
    write_image(Image((brightness * ball(12, grid)).astype(np.int16), grid), path)
    return load(path, name)


def add_sequence(volumes, *, step_ms=40):
    """Move volumes into a sequence with a browser, and return it and its proxy."""
    scene = slicer.mrmlScene
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", "cine")
    sequence.SetIndexUnit("ms")
    for index, volume in enumerate(volumes):
        sequence.SetDataNodeAtValue(volume, str(step_ms * index))
        scene.RemoveNode(volume)
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    slicer.app.processEvents()
    return sequence, browser.GetProxyNode(sequence)


def put_under(node, matrix):
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, np.asarray(matrix, float))
    node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def save_and_reload(folder):
    path = str(folder / "scene.mrb")
    assert slicer.mrmlScene.WriteToMRB(path)
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(path, True)
    slicer.app.processEvents()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
        slicer.app.processEvents()


def finish(panel):
    wait_until(lambda: panel.state.run is None)
    return panel.state.result


def press(button):
    assert button.enabled and button.isVisible()
    button.click()


def apply(panel):
    panel.scans.widget.collapsed = False
    press(panel.running.applyButton)
    return finish(panel)


def shown_text(label):
    """Return what a reader sees of a rich-text label."""
    import qt

    return qt.QTextDocumentFragment.fromHtml(label.text).toPlainText() if label.isVisible() else ""


def enclosed(model, scan):
    """Return the voxels of `scan` whose centres lie inside a model's surface."""
    shape = slicer.util.arrayFromVolume(scan).shape
    ras = np.indices(shape).reshape(3, -1)[::-1].T @ ijk_to_ras(scan)[:3, :3].T + ijk_to_ras(scan)[:3, 3]
    centres, selector = (
        vtk.vtkPolyData(points=vtk.vtkPoints(data=numpy_to_vtk(ras))),
        vtk.vtkSelectEnclosedPoints(),
    )
    selector.SetSurfaceData(model.GetPolyData())
    selector.SetTolerance(1e-6)
    return vtk_to_numpy(selector(centres).GetPointData().GetArray("SelectedPoints")).reshape(shape) > 0


def ijk_to_ras(scan):
    scan.GetIJKToRASMatrix(matrix := vtk.vtkMatrix4x4())
    return slicer.util.arrayFromVTKMatrix(matrix)


def layers():
    return slicer.app.applicationLogic().GetSliceLogicByLayoutName("Red").GetSliceCompositeNode()


def view_centre_ras(name="Red"):
    view = slicer.app.applicationLogic().GetSliceLogicByLayoutName(name).GetSliceNode()
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3]
