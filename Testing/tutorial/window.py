"""Inside desktop Slicer: its window, dialogs, brush and log."""

import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import qt
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

MODULE = "SegmentationUncertainty"
WINDOW_PIXELS, PANEL_PIXELS = (1366, 768), 400
_ENTRY = re.compile(r"^\[(?:DEBUG|INFO|WARNING|ERROR|CRITICAL|FATAL)\].*?(?=^\[[A-Z]+\]|\Z)", re.M | re.S)
_HARMLESS = (
    # X, where there is no window manager.
    "(SetInputFocus)",
    # Slicer's own brush, where VTK was built with Viskores.
    "not supported by vtkmSlice",
    # The stored scene was saved without a main window, and has a second layout node.
    "The layout to be removed is not the same",
)


def open_panel():
    qt.QCoreApplication.setAttribute(qt.Qt.AA_DontUseNativeDialogs)
    window = slicer.util.mainWindow()
    window.resize(*WINDOW_PIXELS)
    slicer.util.selectModule(MODULE)
    slicer.util.setStatusBarVisible(False)
    return slicer.util.getModuleWidget(MODULE).panel


def start_afresh():
    slicer.mrmlScene.Clear()
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    slicer.modules.sequences.setToolBarVisible(False)
    slicer.util.selectModule(MODULE)
    settle()
    slicer.util.mainWindow().resizeDocks([_dock()], [PANEL_PIXELS], qt.Qt.Horizontal)
    settle()


def _dock():
    return slicer.util.findChild(slicer.util.mainWindow(), "PanelDockWidget")


def settle(ms=200):
    """Let timers, layouts and views catch up."""
    loop = qt.QEventLoop()
    qt.QTimer.singleShot(ms, loop.quit)
    loop.exec_()
    # A new size takes one round of events for each widget that it lies in.
    for _ in range(8):
        slicer.app.processEvents()
    slicer.util.forceRenderAllViews()


def logged_problems():
    """List the warnings and errors of this run's log."""
    text = Path(slicer.app.errorLogModel().filePath).read_text("utf-8", "replace")
    # Before the session starts, --disable-settings prints an empty line, which counts as an error.
    entries = _ENTRY.findall(text.partition("Session start time")[2])
    problems = [entry.strip() for entry in entries if not entry.startswith(("[DEBUG", "[INFO"))]
    return [problem for problem in problems if not any(text in problem for text in _HARMLESS)]


@contextmanager
def answering(*answers):
    """Give the next dialogs OK for True, or a path. A dialog more or less is a failure."""
    left, unexpected = list(answers), []

    def answer():
        dialog = slicer.app.activeModalWidget()
        if dialog and dialog.inherits("QMessageBox") and left[:1] == [True]:
            left.pop(0)
            dialog.button(qt.QMessageBox.Ok).click()
        elif dialog and dialog.inherits("QFileDialog") and left and left[0] is not True:
            slicer.util.findChild(dialog, "fileNameEdit").text = str(left.pop(0))
            dialog.accept()
        elif dialog and (dialog.inherits("QMessageBox") or dialog.inherits("QFileDialog")):
            unexpected.append(getattr(dialog, "text", dialog.windowTitle))
            dialog.reject()

    timer = qt.QTimer()
    timer.connect("timeout()", answer)
    timer.start(100)
    try:
        yield
    finally:
        timer.stop()
    assert not left and not unexpected, (left, unexpected)


def scroll_to(widget):
    settle()
    slicer.util.findChildren(_dock(), className="QScrollArea")[0].ensureWidgetVisible(widget, 0, 0)


def is_in_sight(widget):
    settle()
    return widget.isVisible() and widget.visibleRegion().boundingRect().height() == widget.height


def pixels(view="Red"):
    """Return red, green and blue of a slice view, or of the 3D view."""
    settle()
    layout = slicer.app.layoutManager()
    shown = layout.threeDWidget(0).threeDView() if view == "3D" else layout.sliceWidget(view).sliceView()
    grabber = vtk.vtkWindowToImageFilter()
    grabber.SetInput(shown.renderWindow())
    grabber.Update()
    return vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())[:, :3].astype(int)


def count_of(color, view="Red"):
    return int((np.abs(pixels(view) - 255 * np.array(color)).max(axis=1) < 25).sum())


def paint(ras, diameter_mm=8):
    """Make a short stroke with the mouse, in the segment that Segment Editor has open."""
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    view = slicer.app.layoutManager().sliceWidget("Red")
    editor.setActiveEffectByName("Paint")
    editor.activeEffect().setCommonParameter("BrushDiameterIsRelative", 0)
    editor.activeEffect().setCommonParameter("BrushAbsoluteDiameter", diameter_mm)
    view.mrmlSliceNode().JumpSliceByCentering(*ras)
    settle()
    x, y = (side // 2 for side in view.mrmlSliceNode().GetDimensions()[:2])
    slicer.util.clickAndDrag(view, start=(x, y), end=(x + 4, y), steps=2)
    editor.setActiveEffect(None)
    slicer.util.selectModule(MODULE)
    settle()


def grab(path):
    settle()
    slicer.util.mainWindow().grab().save(str(path))


def photograph(path):
    grab(path)
    check_layout()


def check_layout():
    """The panel asks for no more width than it was given, and cuts off no text."""
    settle()
    module = slicer.util.getModule(MODULE).widgetRepresentation()
    assert module.minimumSizeHint.width() <= PANEL_PIXELS, module.minimumSizeHint
    for label in slicer.util.findChildren(module, className="QLabel"):
        assert not label.isVisible() or label.height >= label.heightForWidth(label.width), label.text


def choose_in_data_menu(node, text):
    """Right-click a node in the Data module, and choose an entry of its menu."""
    slicer.util.selectModule("Data")
    trees = slicer.util.findChildren(
        slicer.modules.data.widgetRepresentation(), className="qMRMLSubjectHierarchyTreeView"
    )
    tree = next(tree for tree in trees if tree.visible)
    tree.setCurrentItem(slicer.mrmlScene.GetSubjectHierarchyNode().GetItemByDataNode(node))
    settle()

    def choose():
        menu = qt.QApplication.activePopupWidget()
        entries = [action for action in menu.actions() if action.visible and action.text == text]
        menu.close()
        entries[0].trigger()

    qt.QTimer.singleShot(500, choose)
    tree.customContextMenuRequested(tree.visualRect(tree.selectionModel().selectedRows()[0]).center())
    settle()
