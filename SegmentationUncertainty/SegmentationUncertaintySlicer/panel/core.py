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

        self.running, self.advanced = RunningSection(state), AdvancedSection(state)
        self.scans = ScansSection(state, (self.running.start, self.advanced.widget))
        self.worklist, self.findings = WorklistSection(state), FindingsSection(state)
        self.lesions, self.review = LesionSection(state, self.findings.update), ReviewSection(state)
        self.display, self.followUp, self.site = (
            DisplaySection(state),
            FollowUpSection(state),
            SiteSection(state),
        )
        # The answer comes first. Until there is one, nothing stands above the scans.
        above.addWide(self.running.widget, self.worklist.bar)
        middle.addWide(self.findings.widget)
        details = (self.lesions, self.followUp, self.review, self.display)
        below.addWide(*(own.widget for own in (*details, self.scans, self.worklist, self.site)))
        # Those that write what others read are refreshed before them.
        sections = (
            self.scans,
            self.advanced,
            self.running,
            self.worklist,
            self.findings,
            *details,
            self.site,
        )
        state.changed.extend(section.refresh for section in sections)
        for group in (above, below):
            # While slices are checked, the panel holds nothing else.
            state.changed.append(lambda own=group.widget: own.setVisible(self.findings.checking.step is None))
        layout.addStretch(1)
        self._fullHeight = FullHeight()
        layout.parentWidget().installEventFilter(self._fullHeight)
        state.adopted.append(lambda _: fields.reveal(above.widget, self.findings.checking.offer))

        # A node has its name, file and study only some time after it has been added.
        self._arrivalTimer = qt.QTimer()
        self._arrivalTimer.setSingleShot(True)
        self._arrivalTimer.connect("timeout()", self.catchUp)
        scene = slicer.mrmlScene
        state.memory.addObserver(scene, scene.NodeAddedEvent, self._noteChange)
        state.memory.addObserver(scene, scene.StartCloseEvent, self._noteClosing)
        state.memory.addObserver(scene, scene.EndImportEvent, self._noteImport)
        self._wasImported = False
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
        elif result and self._wasImported:
            views.restore(result)
            self.scans.widget.collapsed = True
            fields.reveal(self.findings.selector.widget, self.findings.checking.offer)
        self._wasImported = False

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

    def _noteImport(self, *_: Any) -> None:
        self._wasImported = True
        self._noteChange()

    def _noteChange(self, *_: Any) -> None:
        self._arrivalTimer.start(0)

    def _noteEdit(self, *_: Any) -> None:
        # Strokes in Segment Editor are not slowed down: coming back to the panel catches up.
        if self.findings.widget.isVisible():
            self._noteChange()
