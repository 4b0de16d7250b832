"""Puts the sections together, and tells their state what happens in the scene."""

from typing import Any

import qt
import slicer
import vtk

from SegmentationUncertaintySlicer import views
from SegmentationUncertaintySlicer.logic import SegmentationUncertaintyLogic
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.advanced import AdvancedSection
from SegmentationUncertaintySlicer.panel.display import DisplaySection
from SegmentationUncertaintySlicer.panel.findings import FindingsSection
from SegmentationUncertaintySlicer.panel.followUp import FollowUpSection
from SegmentationUncertaintySlicer.panel.lesionList import LesionSection
from SegmentationUncertaintySlicer.panel.reviewing import ReviewSection
from SegmentationUncertaintySlicer.panel.running import RunningSection
from SegmentationUncertaintySlicer.panel.scans import ScansSection
from SegmentationUncertaintySlicer.panel.site import SiteSection
from SegmentationUncertaintySlicer.panel.state import State
from SegmentationUncertaintySlicer.panel.worklist import WorklistSection

WITHDRAWN = "The views show another examination, so {} is hidden. Choose it under Result to see it again."


class FullHeight(qt.QObject):
    """Once the user has come back from another module, Slicer keeps the old height, and cuts wrapped text."""

    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() in (qt.QEvent.LayoutRequest, qt.QEvent.Resize):
            widget.setMinimumHeight(max(widget.heightForWidth(widget.width), 0))
        return False


class Panel:
    """Each section has a `widget`, and a `refresh` that sets it from the state and the scene."""

    def __init__(self, layout: Any, logic: SegmentationUncertaintyLogic) -> None:
        self.state = state = State(logic)

        above, middle, below = groups = [fields.Form() for _ in range(3)]
        for group in groups:
            layout.addWidget(group.widget)

        def add(section: Any, group: fields.Form = below) -> Any:
            group.addWide(section.widget)
            state.changed.append(section.refresh)
            return section

        self.scans = add(ScansSection(state), above)
        self.advanced = add(AdvancedSection(state), above)
        self.running = add(RunningSection(state), above)
        self.worklist = add(WorklistSection(state), above)
        self.findings = add(FindingsSection(state), middle)
        self.lesions = add(LesionSection(state))
        self.review = add(ReviewSection(state))
        self.display = add(DisplaySection(state))
        self.followUp = add(FollowUpSection(state))
        self.site = add(SiteSection(state))
        for group in (above, below):
            # While slices are checked, the panel holds nothing else.
            state.changed.append(lambda own=group.widget: own.setVisible(self.findings.checking.step is None))
        layout.addStretch(1)
        self._fullHeight = FullHeight()
        layout.parentWidget().installEventFilter(self._fullHeight)
        state.adopted.append(lambda _: fields.reveal(self.scans.widget))

        # A node has its name, file and study only some time after it has been added.
        self._arrivalTimer = qt.QTimer()
        self._arrivalTimer.setSingleShot(True)
        self._arrivalTimer.connect("timeout()", self.catchUp)
        scene = slicer.mrmlScene
        state.memory.addObserver(scene, scene.NodeAddedEvent, self._noteChange)
        state.memory.addObserver(scene, scene.StartCloseEvent, self._noteClosing)
        self._watched: list[Any] = []
        state.changed.append(self._watch)
        self.catchUp()

    def catchUp(self) -> None:
        """Take in what has happened to the scene."""
        if self.state.memory.paused:
            return
        self.state.memory.restore()
        self.scans.guess()
        if (result := self.state.result) and views.liesOnForeignScan(result):
            self.state.withdraw()
            self.state.say(WITHDRAWN.format(result.name))

    def enter(self) -> None:
        self.state.isEntered = True
        self.catchUp()

    def leave(self) -> None:
        self.state.isEntered = False
        self.state.left()

    def close(self) -> None:
        self.state.cancel()
        self._arrivalTimer.stop()
        self.state.memory.removeObservers()
        self.state.closing()

    def _watch(self) -> None:
        result, memory = self.state.result, self.state.memory
        nodes = [result.node("segmentation", phase) for phase in result.summary.phases] if result else []
        for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
            if not memory.hasObserver(layers, vtk.vtkCommand.ModifiedEvent, self._noteChange):
                memory.addObserver(layers, vtk.vtkCommand.ModifiedEvent, self._noteChange)
        if nodes != self._watched:
            self._watched = nodes
            memory.removeObservers(self._noteEdit)
            kinds = slicer.vtkSegmentation
            for node in filter(None, nodes):
                for event in (kinds.SourceRepresentationModified, kinds.SegmentAdded, kinds.SegmentRemoved):
                    memory.addObserver(node, event, self._noteEdit)

    def _noteClosing(self, *_: Any) -> None:
        self.state.closing()
        views.removeContours()

    def _noteChange(self, *_: Any) -> None:
        self._arrivalTimer.start(0)

    def _noteEdit(self, *_: Any) -> None:
        # Strokes in Segment Editor are not slowed down: coming back to the panel catches up.
        if self.findings.widget.isVisible():
            self._noteChange()
