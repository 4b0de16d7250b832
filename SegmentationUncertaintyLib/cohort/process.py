"""A Python process that calls functions for us, and ends when we do."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

CHILD_SCRIPT = Path(__file__).with_name("child.py")
START_LIMIT_S = 60
STOP_LIMIT_S = 1
LAST_OUTPUT_BYTES = 300


class ProcessEndedError(RuntimeError):
    """The process ended in mid-call. The message says how."""


def function_name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}:{function.__qualname__}"


class ChildProcess:
    """Arguments and replies are what JSON can hold."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._output_start = 0
        self._process = subprocess.Popen(
            [sys.executable, str(CHILD_SCRIPT)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            env={**os.environ, **(environment or {})},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._send(list(map(str, sys.path)))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def start(self, function: Callable[[Any], Any], argument: Any, limit_s: float | None = None) -> None:
        """Begin a call, and do not wait for it."""
        self._output_start = os.fstat(self._output.fileno()).st_size
        self._send([function_name(function), argument, limit_s])

    def call(self, function: Callable[[Any], Any], argument: Any, limit_s: float) -> Any:
        """Return the function's reply, or raise `TimeoutError` or `ProcessEndedError`."""
        deadline = time.monotonic() + limit_s
        self.start(function, argument, limit_s)
        # The child keeps the limit itself. This is for one that is frozen.
        backstop = threading.Timer(limit_s + START_LIMIT_S, self._process.kill)
        backstop.daemon = True
        backstop.start()
        try:
            reply = self._replies.readline()
        finally:
            backstop.cancel()
        if reply.endswith(b"\n"):
            return json.loads(reply)
        raise TimeoutError if time.monotonic() >= deadline else ProcessEndedError(self.ending())

    def ending(self) -> str:
        """Wait for the process to end, and return its status with the last that it printed."""
        status = self._process.wait()
        self._output.seek(max(self._output_start, self._output.seek(0, os.SEEK_END) - LAST_OUTPUT_BYTES))
        last_lines = self._output.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"signal {-status}" if status < 0 else f"exit status {status}", *last_lines])

    def close(self) -> None:
        # Closing the pipe comes first: under a launcher, a kill would reach only the launcher.
        with suppress(OSError):
            self._requests.close()
        try:
            self._process.wait(STOP_LIMIT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._replies.close()
        self._output.close()

    def _send(self, message: Any) -> None:
        # A child that is gone shows when its reply is due.
        with suppress(OSError):
            self._requests.write(json.dumps(message).encode() + b"\n")
            self._requests.flush()
