"""What the sections share: the logic, the remembered fields, the run in progress and the current result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import qt
import slicer

from SegmentationUncertaintyLib.errors import InputError, MissingPackageError
from SegmentationUncertaintySlicer import analysis, packages
from SegmentationUncertaintySlicer.logic import SegmentationUncertaintyLogic
from SegmentationUncertaintySlicer.panel.advanced import AdvancedSection
from SegmentationUncertaintySlicer.panel.display import DisplaySection
from SegmentationUncertaintySlicer.panel.findings import FindingsSection
from SegmentationUncertaintySlicer.panel.followUp import FollowUpSection
from SegmentationUncertaintySlicer.panel.memory import Memory
from SegmentationUncertaintySlicer.panel.outputs import Reports
from SegmentationUncertaintySlicer.panel.reviewing import ReviewSection
from SegmentationUncertaintySlicer.panel.running import RunningSection
from SegmentationUncertaintySlicer.panel.scans import ScansSection
from SegmentationUncertaintySlicer.panel.worklist import WorklistSection
from SegmentationUncertaintySlicer.process import WorkerError
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.run import POLL_S, Cancelled, Job, Outcome, Run


class Section(Protocol):
    """Made from the panel. `refresh` sets its widgets from the state of the panel and the scene."""

    widget: Any

    def refresh(self) -> None: ...


class Panel:
    def __init__(self, layout: Any, logic: SegmentationUncertaintyLogic) -> None:
        self.logic = logic
        self.run: Run | None = None
        self.result: SceneResult | None = None
        self._then: Callable[[Any], None] = self.adopt
        self.memory = Memory(logic.getParameterNode, self.refresh)
        self.reports = Reports(self)
        self.scans = ScansSection(self)
        self.advanced = AdvancedSection(self)
        self.running = RunningSection(self)
        self.findings = FindingsSection(self)
        self.display = DisplaySection(self)
        self.review = ReviewSection(self)
        self.followUp = FollowUpSection(self)
        self.worklist = WorklistSection(self)
        self.sections: list[Section] = [
            *(self.scans, self.advanced, self.running, self.findings),
            *(self.review, self.display, self.followUp, self.worklist),
        ]
        for section in self.sections:
            layout.addWidget(section.widget)
        layout.addStretch(1)

        self._pollTimer = qt.QTimer()
        self._pollTimer.setInterval(round(1000 * POLL_S))
        self._pollTimer.connect("timeout()", self._poll)
        # A node has its name, file and study only some time after it has been added.
        self._arrivalTimer = qt.QTimer()
        self._arrivalTimer.setSingleShot(True)
        self._arrivalTimer.connect("timeout()", self.catchUp)
        scene = slicer.mrmlScene
        self.memory.addObserver(scene, scene.NodeAddedEvent, lambda *_: self._arrivalTimer.start(0))
        self.memory.addObserver(scene, scene.StartCloseEvent, self._forgetPatient)
        self._watched: list[Any] = []
        self.catchUp()

    def catchUp(self) -> None:
        """Take in what has happened to the scene."""
        if not self.memory.paused:
            self.memory.restore()
            self.scans.guess()

    def refresh(self) -> None:
        record = self.findings.selector.read()
        if record is not (self.result and self.result.record):
            self.result = None
            with self.attempt():
                self.result = _readable(record) if record else None
        self._watchSegmentations()
        for section in self.sections:
            section.refresh()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Show in the panel whatever the user can put right."""
        try:
            yield
        except Cancelled as stop:
            self.running.say(str(stop))
        except (InputError, MissingPackageError, WorkerError, OSError) as error:
            self.running.say(str(error), isError=True)

    def start(self, command: str, **arguments: Any) -> None:
        """Analyse, as `logic.start` does. The result becomes the current one."""
        prepare = partial(analysis.job, command, arguments, previewed=True)
        self.launch(prepare, self.adopt, packages.extrasFor(command, arguments))

    def launch(
        self,
        prepare: Callable[[Path], Job[Outcome]],
        then: Callable[[Outcome], None],
        extras: Sequence[str] = (),
    ) -> None:
        """Run a job with progress and Cancel, and give its outcome to `then`."""
        self.running.say("")
        with self.attempt():
            self.installWithConsent(extras)
            self.run, self._then = Run(prepare), then
            self.running.showProgress(0, "Starting")
            self._pollTimer.start()
        self.refresh()

    def adopt(self, result: SceneResult) -> None:
        """Make a new result the current one."""
        self.result = result
        self.logic.show(result)
        self.memory.restore()
        self.scans.offerPhantom(result)
        self.scans.widget.collapsed = self.advanced.widget.collapsed = True

    def cancel(self) -> None:
        if self.run:
            self.run.cancel()
            self._poll()

    def close(self) -> None:
        self.cancel()
        self._arrivalTimer.stop()
        self.memory.removeObservers()
        self.reports.remove()

    def _poll(self) -> None:
        run, ended = self.run, True
        # Loading can handle events, and with them this timer.
        self._pollTimer.stop()
        try:
            with self.attempt():
                result = run and run.poll(self.running.showProgress)
                ended = bool(result) or not run
                if result:
                    self._then(result)
        finally:
            if ended:
                self.run = None
                self.refresh()
            else:
                self._pollTimer.start()

    def installWithConsent(self, extras: Sequence[str] = ()) -> None:
        if not (lacking := packages.missing(*extras)):
            return
        names = [one.name for one in lacking]
        question = f"This needs Python packages that Slicer lacks: {', '.join(names)}."
        if packages.TORCH in names:
            question += " PyTorch can take several gigabytes, and some minutes."
        if "highdicom" in names:
            question += " In Slicer 5.10, highdicom replaces Slicer's pydicom 2 with version 3."
        if not slicer.util.confirmOkCancelDisplay(f"{question}\n\nDownload and install them now?"):
            raise Cancelled(f"Nothing was installed. This cannot run without {', '.join(names)}.")
        with slicer.util.WaitCursor():
            packages.install(lacking)

    def _watchSegmentations(self) -> None:
        result = self.result
        nodes = [result.node("segmentation", phase) for phase in result.summary.phases] if result else []
        if nodes != self._watched:
            self._watched = nodes
            self.memory.removeObservers(self._noteEdit)
            kinds = slicer.vtkSegmentation
            for node in filter(None, nodes):
                for event in (kinds.SourceRepresentationModified, kinds.SegmentAdded, kinds.SegmentRemoved):
                    self.memory.addObserver(node, event, self._noteEdit)

    def _noteEdit(self, *_: Any) -> None:
        # Strokes in Segment Editor are not slowed down: coming back to the panel catches up.
        if self.findings.widget.isVisible():
            self._arrivalTimer.start(0)

    def _forgetPatient(self, *_: Any) -> None:
        self.running.say("")
        self.reports.remove()
        self.scans.widget.collapsed = False


def _readable(record: Any) -> SceneResult:
    result = SceneResult(record)
    result.summary  # noqa: B018  Raises if the record is damaged.
    return result
