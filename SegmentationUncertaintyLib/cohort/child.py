"""The script of a child process: call the functions that the parent names, one line of JSON each.

It is started by its path, which also works under Slicer's launcher, where `multiprocessing` can hang.
"""

import faulthandler
import json
import os
import pkgutil
import queue
import signal
import sys
import threading
from typing import TextIO

IDLE_LIMIT_S = 60


def _taken_over(descriptor: int, mode: str, replacement: int) -> TextIO:
    """Keep a standard stream for ourselves, so that no library reads from it or prints into it."""
    stream = os.fdopen(os.dup(descriptor), mode, encoding="ascii")
    os.dup2(replacement, descriptor)
    return stream  # type: ignore[return-value]


def _listen(parent: TextIO, requests: "queue.SimpleQueue[str]") -> None:
    for line in parent:
        requests.put(line)
    # The pipe closes however the parent ends.
    os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = _taken_over(0, "r", os.open(os.devnull, os.O_RDONLY))
    replies = _taken_over(1, "w", 2)
    sys.path[:] = json.loads(parent.readline())
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(parent, requests), daemon=True).start()
    while True:
        try:
            function, argument, limit_s = json.loads(requests.get(timeout=IDLE_LIMIT_S))
        except queue.Empty:
            # On a cluster that outlives the cohort, this gives the model's memory back.
            os._exit(0)
        if limit_s:
            # This watchdog needs no interpreter lock, so it also ends a hang in compiled code.
            faulthandler.dump_traceback_later(limit_s, exit=True)
        reply = pkgutil.resolve_name(function)(argument)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
