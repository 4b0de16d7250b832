"""The core: run a command line in the child process, and take in what it writes."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import slicer

from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintySlicer.preview import Preview
from SegmentationUncertaintySlicer.process import Process
from SegmentationUncertaintySlicer.workspace import newWorkspace

Outcome = TypeVar("Outcome")
POLL_S = 0.03


class Cancelled(RuntimeError):
    """The run was stopped, by the user or because its scans left the scene."""


@dataclass(frozen=True, kw_only=True)
class Job(Generic[Outcome]):
    """A command line, ready to run.

    Attributes
    ----------
    words, options
        The command with its positional arguments, and the values of its options by name.
    finish
        Takes in the outcome, given what the command printed.
    names, originals, whyOutdated
        As in `Handover`.
    """

    words: Sequence[Any]
    options: Mapping[str, Any]
    finish: Callable[[str], Outcome]
    names: Mapping[str, str] = field(default_factory=dict)
    originals: Sequence[Mapping[str, Any]] = ()
    whyOutdated: Callable[[], str | None] = lambda: None
    preview: Preview | None = None


class Run(Generic[Outcome]):
    """Starts at once, and leaves neither a process nor a temporary file however it ends.

    `prepare` makes the job, given a folder for its files.
    """

    def __init__(self, prepare: Callable[[Path], Job[Outcome]]) -> None:
        self._whyStopped: str | None = None
        self._result: Outcome | None = None
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(newWorkspace()))
            self._job = job = prepare(folder)
            arguments = [*map(str, job.words), *_arguments({**job.options, "progress": "lines"})]
            self._process = Process(arguments, job.originals)
            cleanup.callback(self._process.kill)
            if job.preview:
                cleanup.callback(job.preview.remove)
            scene = slicer.mrmlScene
            observer = scene.AddObserver(scene.StartCloseEvent, lambda *_: self._stop("the scene was closed"))
            cleanup.callback(scene.RemoveObserver, observer)
            self._cleanup = cleanup.pop_all()

    def poll(
        self, progress: Progress = silent, then: Callable[[Outcome], None] = lambda _: None
    ) -> Outcome | None:
        """Return the result, or None while it is being computed. The views are drawn once `then` has it.

        Raises
        ------
        InputError, WorkerError, Cancelled
        """
        if self._result:
            return self._result
        if reason := self._job.whyOutdated():
            self._stop(reason)
        if self._whyStopped:
            raise Cancelled(f"The analysis was stopped, because {self._whyStopped}.")
        if not self._process.hasEnded():
            progress(self._process.fraction, self._process.step)
            if self._job.preview:
                self._job.preview.refresh()
            return None
        try:
            with slicer.util.RenderBlocker():
                self._result = self._job.finish(self._process.output(self._job.names))
                self._stop("it ended")
                then(self._result)
        finally:
            self._stop("it failed")
        return self._result

    def wait(self, progress: Progress = silent) -> Outcome:
        try:
            while not (result := self.poll(progress)):
                time.sleep(POLL_S)
                slicer.app.processEvents()
        finally:
            self.cancel()
        return result

    def cancel(self) -> None:
        self._stop("it was cancelled")

    def _stop(self, reason: str) -> None:
        self._whyStopped = self._whyStopped or reason
        self._cleanup.close()


def _arguments(options: Mapping[str, Any]) -> list[str]:
    """None, False and an empty list leave an option out."""
    arguments = []
    for name, value in options.items():
        option = f"--{name.replace('_', '-')}"
        if isinstance(value, list | tuple):
            arguments += [option, *map(str, value)] if value else []
        elif value is not None and value is not False:
            arguments.append(option if value is True else f"{option}={value}")
    return arguments
