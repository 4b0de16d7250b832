"""A result's cine, playing in the slice views under the contours that stand still."""

from itertools import cycle

import numpy as np
import qt
import slicer

from SegmentationUncertaintyLib.io.results.names import MOVIE_FILE
from SegmentationUncertaintySlicer import views
from SegmentationUncertaintySlicer.record import PART_MARK
from SegmentationUncertaintySlicer.result import SceneResult

CYCLE_MS = 1000


class Cine:
    """Plays until it is closed. Its volume is neither saved nor offered anywhere."""

    def __init__(self, result: SceneResult) -> None:
        from SegmentationUncertaintyLib.io.results.movie import read_movie

        movie = result.read(lambda folder: read_movie(folder / MOVIE_FILE), MOVIE_FILE)
        self._result, self._frames = result, cycle(movie.frames)
        self.volume = volume = slicer.vtkMRMLScalarVolumeNode()
        volume.SetName("Cine")
        volume.SetAttribute(PART_MARK, "1")
        volume.HideFromEditorsOn()
        toRas = np.diag([-1, -1, 1, 1]) @ movie.grid.index_to_lps[:, [2, 1, 0, 3]]
        volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(toRas))
        slicer.mrmlScene.AddNode(volume).CreateDefaultDisplayNodes()
        display = volume.GetDisplayNode()
        display.AutoWindowLevelOff()
        display.SetWindowLevelMinMax(0, 255)
        for node in (volume, display):
            node.SaveWithSceneOff()
        if placed := result.node("uncertainty", views.shownPhase(result)):
            volume.SetAndObserveTransformNodeID(placed.GetTransformNodeID())
        result.setNode("cine", None, volume)
        self._advance()
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._advance)
        self._timer.start(CYCLE_MS // len(movie.frames))
        slicer.util.setSliceViewerLayers(background=volume)

    def isShown(self) -> bool:
        shown = slicer.util.getNodesByClass(views.LAYERS)
        return any(layers.GetBackgroundVolumeID() == self.volume.GetID() for layers in shown)

    def close(self) -> None:
        self._timer.stop()
        if self.isShown():
            scan = self._result.node("background", views.shownPhase(self._result))
            slicer.util.setSliceViewerLayers(background=scan)
        if slicer.mrmlScene.IsNodePresent(self.volume):
            slicer.mrmlScene.RemoveNode(self.volume)

    def _advance(self) -> None:
        slicer.util.updateVolumeFromArray(self.volume, next(self._frames))
