"""The parent's side. Cheap to import.

The child prints into a file that we poll: threads stall while Slicer is idle, and a full pipe would block it.
"""

import errno
import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import uuid
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from SegmentationUncertaintyLib.core.errors import InputError, MissingPackageError, Reason
from SegmentationUncertaintyLib.core.threads import BLAS_THREADS
from SegmentationUncertaintyLib.io.child import script
from SegmentationUncertaintyLib.io.held_files import CLOSE_IT

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
CAUSE_LINES = 3
# Frames, the headings around them, and what Slicer's launcher says of any crash.
_NO_CAUSE = re.compile(
    r"\s|$|Traceback|(Current t|T)hread 0x|Extension modules|progress \d|.*exit abnormally"
)


class WorkerError(RuntimeError):
    """The work failed in a way that nobody foresaw. The message gives the cause."""


class CrashError(WorkerError):
    """The process ended in mid-call."""


class Worker:
    """Calls functions in a Python process that stays warm between calls, and ends when its parent does.

    Arguments and values are what JSON can hold. `printed` holds the lines of the latest call so far.
    """

    def __init__(
        self,
        *,
        interpreter: str = sys.executable,
        import_paths: Sequence[Path | str] | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._interpreter, self._import_paths = interpreter, import_paths or sys.path
        self._own_environment = {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1", **(environment or {})}
        self._mark, self._warm_until, self._end = uuid.uuid4().hex, -math.inf, lambda: None
        self._environment: dict[str, str] = {}

    def start(self, function: str, arguments: Mapping[str, Any], limit_s: float | None = None) -> None:
        """Begin a call of "module:name", in a new process unless the last one is fit for it."""
        environment = {BLAS_THREADS: "1"} | os.environ | self._own_environment
        is_warm = time.monotonic() < self._warm_until and self._process.poll() is None
        if not is_warm or environment != self._environment:
            self._launch(environment)
        self.printed: list[str] = []
        self._reply: dict[str, Any] | None = None
        self._unread, self._warm_until = b"", -math.inf
        self._deadline = time.monotonic() + (limit_s or math.inf)
        self._send(function, arguments, str(Path.cwd()), limit_s)

    def has_ended(self) -> bool:
        """Take in what has been printed, and say whether `outcome` is ready."""
        is_gone = self._process.poll() is not None
        *lines, self._unread = (self._unread + self._output.read() + b"\n" * is_gone).split(b"\n")
        for line in (line.decode(errors="replace").rstrip() for line in lines):
            if line.startswith(self._mark):
                self._reply = json.loads(line.removeprefix(self._mark))
            elif line:
                self.printed.append(line)
        return self._reply is not None or is_gone or time.monotonic() > self._deadline

    def outcome(self) -> Any:
        """Return the function's value, or raise its `InputError`, `OSError` or `MissingPackageError`.

        Raises
        ------
        TimeoutError, WorkerError
            These end the process: an unforeseen error, such as one of CUDA's, may have spoilt it.
        """
        reply = self._reply or {}
        kinds = reply.get("kinds", [])
        refusal = next((kind for kind in (InputError, OSError) if kind.__name__ in kinds), None)
        if "value" in reply or refusal:
            # With time to spare, so that no call meets a child that is just leaving.
            self._warm_until = time.monotonic() + script.IDLE_LIMIT_S / 2
            if refusal:
                message = reply["message"] + f". {CLOSE_IT}" * (reply["errno"] == errno.EACCES)
                raise refusal(Reason.from_parts(reply["parts"]) if reply["parts"] else message)
            return reply["value"]
        self.close()
        if MissingPackageError.__name__ in kinds:
            raise MissingPackageError(reply["message"])
        if kinds:
            raise WorkerError(f"{kinds[0]}: {reply['message']}")
        if time.monotonic() > self._deadline:
            raise TimeoutError
        status = self._process.returncode
        causes = [line for line in self.printed if not _NO_CAUSE.match(line)][-CAUSE_LINES:]
        cause = " ".join(causes) or "it may have run out of memory, or been ended from outside"
        raise CrashError(f"{f'signal {-status}' if status < 0 else f'exit status {status}'}: {cause}")

    def close(self) -> None:
        """End the process at once. A later call starts another."""
        self._warm_until = -math.inf
        self._end()

    def _launch(self, environment: dict[str, str]) -> None:
        self.close()
        # The file loses its name here, so that nothing is left behind however we end.
        with tempfile.NamedTemporaryFile("ab") as log:
            self._output = os.fdopen(os.open(log.name, os.O_RDONLY | getattr(os, "O_TEMPORARY", 0)), "rb", 0)
            self._process = subprocess.Popen(
                [self._interpreter, script.__file__],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=environment,
                start_new_session=True,
                creationflags=NO_WINDOW,
            )
        self._environment, self._end = environment, weakref.finalize(self, _kill, self._process, self._output)
        self._send(self._mark, [str(Path(path).absolute()) for path in self._import_paths])

    def _send(self, *message: Any) -> None:
        assert self._process.stdin
        # A child that is gone shows when its reply is due.
        with suppress(OSError):
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()


def _kill(process: "subprocess.Popen[bytes]", output: IO[bytes]) -> None:
    """End the whole tree: Slicer's launcher only starts the interpreter, and a graph cut heeds no request."""
    with output, suppress(OSError), process:
        if process.poll() is not None:
            return
        if sys.platform == "win32":
            command = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            subprocess.run(command, capture_output=True, creationflags=NO_WINDOW)
        else:
            os.killpg(process.pid, signal.SIGKILL)
