"""What the sections share: the remembered fields, the run in progress and the current result."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import qt
import slicer

from SegmentationUncertaintyLib.core.errors import InputError, MissingPackageError
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintySlicer import analysis, packages, views
from SegmentationUncertaintySlicer.logic import SHOWN_RESULT, SegmentationUncertaintyLogic
from SegmentationUncertaintySlicer.panel.memory import Memory
from SegmentationUncertaintySlicer.process import WorkerError
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.run import POLL_S, Cancelled, Job, Outcome, Run

SITE_SETTING = "SegmentationUncertainty/Calibration/{}"
_LABELS_ADVICE = re.compile(r"(?<=\. )[A-Z][^.]*--labels[^.]*\.")
MATCH = "Under Scans, say what each segment is."


class Signal(list[Callable[..., None]]):
    """Calling it calls all its observers."""

    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        for observer in self:
            observer(*arguments, **keywords)


class Choice(NamedTuple):
    """What Apply would analyse. `lacking` says why it cannot yet. Its segments can be `matched` by hand."""

    study: Study
    arguments: dict[str, Any]
    lacking: str
    matched: bool = False


class State:
    """`choice`, `options` and `note` are each written by one section, for whichever needs them."""

    def __init__(self, logic: SegmentationUncertaintyLogic) -> None:
        self.logic = logic
        self.run: Run | None = None
        self.result: SceneResult | None = None
        self.choice: Choice
        self.note = ""
        self.options: dict[str, Any] = {}
        self.changed, self.say, self.progressed = Signal(), Signal(), Signal()
        self.applied, self.adopted, self.updated, self.closing = Signal(), Signal(), Signal(), Signal()
        self.left, self.isEntered = Signal(), False
        self.memory = Memory(logic.getParameterNode, self.refresh)
        self._then: Callable[[Any], None] = self.adopt
        self._pollTimer = qt.QTimer()
        self._pollTimer.setInterval(round(1000 * POLL_S))
        self._pollTimer.connect("timeout()", self._poll)

    def refresh(self) -> None:
        record = self.logic.getParameterNode().GetNodeReference(SHOWN_RESULT)
        if record is not (self.result and self.result.record):
            self.result = None
            with self.attempt():
                # Reading the summary raises if the record is damaged.
                if record and (result := SceneResult(record)).summary:
                    self.result = result
                    views.dress(result)
        self.changed()

    def calibrationOf(self, study: Study) -> str | None:
        """Return the one that is chosen for this scene, or else the site's."""
        site = slicer.app.userSettings().value(SITE_SETTING.format(study.name))
        return self.options["calibration"] or site or None

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Show in the panel whatever the user can put right."""
        try:
            yield
        except Cancelled as stop:
            self.say(str(stop))
        except MissingPackageError as error:
            self.say(str(error), isError=True, offersInstall=True)
        except (InputError, WorkerError, OSError) as error:
            self.say(
                _LABELS_ADVICE.sub(MATCH, str(error)) if self.choice.matched else str(error), isError=True
            )

    def start(self, command: str, **arguments: Any) -> None:
        """Analyse, as `logic.start` does. The result becomes the current one."""
        prepare = partial(analysis.job, command, arguments, previewed=True)
        self.launch(prepare, self.adopt, packages.extrasFor(command, arguments))
        if self.run:
            self.withdraw()

    def withdraw(self) -> None:
        """Leave no result on view, in the panel or in the views."""
        views.hideAll()
        self.logic.getParameterNode().SetNodeReferenceID(SHOWN_RESULT, None)
        self.memory.restore()

    def launch(
        self,
        prepare: Callable[[Path], Job[Outcome]],
        then: Callable[[Outcome], None],
        extras: Sequence[str] = (),
    ) -> None:
        """Run a job with progress and Cancel, and give its outcome to `then`."""
        self.say("")
        with self.attempt():
            installWithConsent(extras)
            self.run, self._then = Run(prepare), then
            self.progressed(0, "Starting")
            self._pollTimer.start()
        self.refresh()

    def adopt(self, result: SceneResult) -> None:
        """Make a new result the current one."""
        self.result = result
        self.logic.show(result)
        self.memory.restore()
        self.adopted(result)

    def cancel(self) -> None:
        if self.run:
            self.run.cancel()
            self._poll()

    def _poll(self) -> None:
        run, ended = self.run, True
        # Loading can handle events, and with them this timer.
        self._pollTimer.stop()
        try:
            with self.attempt():
                ended = not run or bool(run.poll(self.progressed, self._then))
        finally:
            if ended:
                self.run = None
                self.refresh()
            else:
                self._pollTimer.start()


def installWithConsent(extras: Sequence[str] = ()) -> None:
    if not (lacking := packages.missing(*extras)):
        return
    packages.requireRecentSlicer(lacking)
    names = [package.name for package in lacking]
    question = (
        f"This needs Python packages that Slicer lacks, or has in too old a version: {', '.join(names)}."
    )
    if "highdicom" in names:
        question += " In Slicer 5.10, highdicom replaces Slicer's pydicom 2 with version 3."
    if "torch" in names:
        question += " With its libraries for a GPU, torch can take several GB."
    if not slicer.util.confirmOkCancelDisplay(f"{question}\n\nDownload and install them now?"):
        raise Cancelled(f"Nothing was installed. This cannot run without {', '.join(names)}.")
    with slicer.util.WaitCursor():
        packages.install(lacking, withDialog=True)
