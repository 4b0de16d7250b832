"""Run a command line in the library's worker, which stays warm for the next one."""

import logging
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import SegmentationUncertaintyLib
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.child.worker import Worker, WorkerError

__all__ = ["LIBRARY_ROOT", "REFUSED", "Process", "WorkerError", "endWarmWorker"]

LIBRARY_ROOT = Path(SegmentationUncertaintyLib.__file__).resolve().parents[1]
REFUSED = 2
_PROGRESS = re.compile(r"progress (\d\.\d+) (.*)")
_ERROR = re.compile(r"^(?:segmentation-uncertainty[\w ]*: )?error: (.*)", re.MULTILINE | re.DOTALL)
_warm: list[Worker] = []


class Process:
    """One command line, running. `originals` are the arguments of `worker.checkOriginal`.

    Once it has ended, `status` is the command's exit status, or None after a crash.
    """

    def __init__(self, arguments: Sequence[str], originals: Sequence[Mapping[str, Any]] = ()) -> None:
        interpreter = shutil.which("PythonSlicer")
        if interpreter is None:
            raise WorkerError("Slicer's PythonSlicer program is not on the path. Install Slicer again.")
        self.fraction, self.step = 0.0, "Starting"
        self.status: int | None = None
        self.crash: str | None = None
        self._lines: list[str] = []
        paths = [LIBRARY_ROOT, Path(__file__).parents[1]]
        self._worker: Worker | None = (
            _warm.pop() if _warm else Worker(interpreter=interpreter, import_paths=paths)
        )
        self._worker.start(f"{__package__}.worker:run", {"arguments": arguments, "originals": originals})

    def hasEnded(self, echo: Callable[[str], None] | None = None) -> bool:
        """Also bring `fraction` and `step` up to date, and pass the new lines of output to `echo`."""
        if not (worker := self._worker):
            return True
        ended = worker.has_ended()
        for line in worker.printed[len(self._lines) :]:
            self._lines.append(line)
            if echo:
                echo(line)
            if report := _PROGRESS.fullmatch(line):
                self.fraction, self.step = float(report[1]), report[2]
        if ended:
            try:
                self.status = worker.outcome()
            except (WorkerError, OSError) as error:
                self.crash = f"The analysis stopped unexpectedly at: {self.step}. It ended with {error}"
                logging.error("SegmentationUncertainty: %s\n%s", self.crash, "\n".join(self._lines))
            if self.status in (0, REFUSED) and not _warm:
                _warm.append(worker)
                self._worker = None
            self.kill()
        return ended

    def output(self, names: Mapping[str, str]) -> str:
        """Return what was printed, or raise the cause of a failure.

        `names` gives the user's name for each temporary file.
        """
        output = self.crash or "\n".join(line for line in self._lines if not _PROGRESS.fullmatch(line))
        for path, name in names.items():
            output = output.replace(path, name)
        if self.status == 0:
            return output
        stated = _ERROR.search(output)
        raise (InputError if self.status == REFUSED else WorkerError)(stated[1] if stated else output)

    def kill(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None


def endWarmWorker() -> None:
    """Free its memory, and the packages that it has loaded, which Windows could not replace."""
    while _warm:
        _warm.pop().close()
