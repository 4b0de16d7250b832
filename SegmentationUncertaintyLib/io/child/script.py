"""The child's side: call the function that each line of standard input names, and print a marked reply.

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
import traceback
from contextlib import suppress

# Then the model's memory goes back to the system.
IDLE_LIMIT_S = 300
WATCHDOG_DELAY_S = 5


def _listen(descriptor: int, requests: "queue.SimpleQueue[bytes]") -> None:
    for line in os.fdopen(descriptor, "rb"):
        requests.put(line)
    # The pipe closes however the parent ends.
    os._exit(0)


def _reply(function: str, arguments: dict[str, object], folder: str, limit_s: float | None) -> str:
    if limit_s:
        # The parent keeps the limit. This ends an orphan that hangs in compiled code, deaf to the pipe.
        faulthandler.dump_traceback_later(limit_s + WATCHDOG_DELAY_S, exit=True)
    try:
        os.chdir(folder)
        return json.dumps({"value": pkgutil.resolve_name(function)(**arguments)})
    except Exception as error:
        traceback.print_exc()
        parts = getattr(getattr(error, "reason", None), "parts", None)
        kinds = [kind.__name__ for kind in type(error).__mro__]
        number = error.errno if isinstance(error, OSError) else None
        return json.dumps({"kinds": kinds, "message": str(error), "parts": parts, "errno": number})
    finally:
        faulthandler.cancel_dump_traceback_later()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(1, 2)
    faulthandler.enable()
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.dup(0), requests), daemon=True).start()
    # No library may read our requests.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # In place of this script's folder, whose modules must not hide any others.
    mark, sys.path[:1] = json.loads(requests.get())
    with suppress(queue.Empty):
        while True:
            os.write(1, f"\n{mark}{_reply(*json.loads(requests.get(timeout=IDLE_LIMIT_S)))}\n".encode())
    os._exit(0)


if __name__ == "__main__":
    main()
