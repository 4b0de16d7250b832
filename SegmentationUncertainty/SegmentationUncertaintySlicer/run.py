"""The core: run a command line in the child process, and load the folder that it writes."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import slicer

from SegmentationUncertaintyLib.progress import Progress, silent
from SegmentationUncertaintySlicer.handover import Handover
from SegmentationUncertaintySlicer.loading import loadResult
from SegmentationUncertaintySlicer.process import Process
from SegmentationUncertaintySlicer.result import SceneResult
from SegmentationUncertaintySlicer.workspace import newWorkspace

POLL_S = 0.03


class Cancelled(RuntimeError):
    """The run was stopped, by the user or because its scans left the scene."""


class Run:
    """Starts at once, and leaves neither a process nor a file however it ends.

    `inputs` are nodes or paths, and `options` plain values, both by the name of their command-line option.
    """

    def __init__(self, command: str, inputs: Mapping[str, Any], options: Mapping[str, Any]) -> None:
        self._whyStopped: str | None = None
        self._result: SceneResult | None = None
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(newWorkspace()))
            self._out = folder / "result"
            self._handover = Handover({role: one for role, one in inputs.items() if one is not None}, folder)
            arguments = _arguments({**self._handover.paths, **options, "out": self._out})
            self._process = Process([command, *arguments], self._handover.originals, folder)
            cleanup.callback(self._process.kill)
            scene = slicer.mrmlScene
            observer = scene.AddObserver(scene.StartCloseEvent, lambda *_: self._stop("the scene was closed"))
            cleanup.callback(scene.RemoveObserver, observer)
            self._cleanup = cleanup.pop_all()

    def poll(self, progress: Progress = silent) -> SceneResult | None:
        """Return the result, or None while it is being computed.

        Raises
        ------
        InputError, WorkerError, Cancelled
        """
        if self._result:
            return self._result
        if reason := self._handover.whyOutdated():
            self._stop(reason)
        if self._whyStopped:
            raise Cancelled(f"The analysis was stopped, because {self._whyStopped}.")
        if not self._process.hasEnded():
            progress(self._process.fraction, self._process.step)
            return None
        try:
            self._process.checkSuccess(self._handover.names)
            self._result = loadResult(self._out, self._handover.nodes, self._handover.reference)
        finally:
            self._stop("it failed")
        return self._result

    def wait(self, progress: Progress = silent) -> SceneResult:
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
    """None and False leave an option out."""
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not None and value is not False
    ]
