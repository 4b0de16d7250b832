"""Start, follow and stop the child process.

It writes to a file that we poll. Python threads stall while Slicer is idle, and a full pipe would block it.
"""

import json
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import SegmentationUncertaintyLib
from SegmentationUncertaintyLib.errors import InputError

LIBRARY_ROOT = Path(SegmentationUncertaintyLib.__file__).resolve().parents[1]
WORKER = Path(__file__).with_name("worker.py")
REFUSED = 2
LAST_LINES = 4
_PROGRESS = re.compile(r"progress (\d\.\d+) (.*)")
_ERROR = re.compile(r"^(?:segmentation-uncertainty[\w ]*: )?error: (.*)", re.MULTILINE | re.DOTALL)


class WorkerError(RuntimeError):
    """The child process failed. The message gives the cause, and Slicer's log all that it printed."""


class Process:
    """One command line, running. `originals` are the arguments of `worker.checkOriginal`."""

    def __init__(
        self, arguments: Sequence[str], originals: Sequence[Mapping[str, Any]], folder: Path
    ) -> None:
        # Installed on first use.
        from filelock import FileLock

        self.fraction, self.step = 0.0, "Starting"
        self._log, self._bytesRead = folder / "worker.log", 0
        interpreter = shutil.which("PythonSlicer")
        if interpreter is None:
            raise WorkerError("Slicer's PythonSlicer program is not on the path. Install Slicer again.")
        # In a file, because the launcher takes some arguments for itself and requotes the others.
        job = folder / "job.json"
        # The system frees this lock however Slicer ends, and the worker then ends too.
        lifeline = FileLock(folder / "slicer.lock")
        lifeline.acquire()
        described = {"library": str(LIBRARY_ROOT), "lifeline": lifeline.lock_file}
        job.write_text(json.dumps(described | {"arguments": arguments, "originals": originals}), "ascii")
        with self._log.open("wb") as log:
            self._child = subprocess.Popen(
                [interpreter, WORKER, job],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=os.environ | {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        self.kill = weakref.finalize(self, _killTree, self._child, lifeline)

    @property
    def status(self) -> int | None:
        return self._child.returncode

    def hasEnded(self, echo: Callable[[str], None] | None = None) -> bool:
        """Also bring `fraction` and `step` up to date, and pass the new lines of output to `echo`."""
        ended = self._child.poll() is not None
        with self._log.open("rb") as log:
            log.seek(self._bytesRead)
            lines, newline, _ = log.read().rpartition(b"\n")
        self._bytesRead += len(lines + newline)
        text = lines.decode(errors="replace")
        if echo and newline:
            echo(text)
        if reports := _PROGRESS.findall(text):
            self.fraction, self.step = float(reports[-1][0]), reports[-1][1].strip()
        return ended

    def output(self, names: Mapping[str, str]) -> str:
        """Return what was printed, or raise the cause of a failure.

        `names` gives the user's name for each temporary file.
        """
        status = self.status
        lines = self._log.read_text("utf-8", "replace").splitlines()
        output = "\n".join(line for line in lines if line.strip() and not _PROGRESS.fullmatch(line))
        for path, name in names.items():
            output = output.replace(path, name)
        if status == 0:
            return output
        if stated := _ERROR.search(output):
            raise (InputError if status == REFUSED else WorkerError)(stated[1])
        logging.error("SegmentationUncertainty's worker ended with status %s:\n%s", status, output)
        # Indented lines are the frames of a traceback.
        causes = [line for line in output.splitlines() if not line.startswith((" ", "Traceback"))]
        cause = (
            "\n".join(causes[-LAST_LINES:]) or "It may have run out of memory, or been ended from outside."
        )
        raise WorkerError(f"The analysis stopped unexpectedly (status {status}) at: {self.step}.\n{cause}")


def _killTree(child: subprocess.Popen[bytes], lifeline: Any) -> None:
    """PythonSlicer only launches the interpreter, and a graph cut heeds no polite request."""
    if sys.platform == "win32":
        if child.poll() is None:
            command = ["taskkill", "/F", "/T", "/PID", str(child.pid)]
            subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    lifeline.release()
