"""Windows lets a program keep others from reading or renaming a file. Cheap to import."""

import errno
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

WAITS_S = (0.05, 0.1, 0.2, 0.4, 0.8)
CLOSE_IT = "Close it in any program that has it open, check its permissions, and try again."


def patiently(move: Callable[[Path], object], target: Path) -> object:
    """Call a path's `rename` or `replace`, outwaiting a virus scanner's look at a new file."""
    for wait_s in WAITS_S:
        with suppress(PermissionError):
            return move(target)
        time.sleep(wait_s)
    return move(target)


def remedy_for(error: Exception, otherwise: str = "") -> str:
    """Of a file that is held, the system says no more than "Permission denied"."""
    return CLOSE_IT if getattr(error, "errno", None) == errno.EACCES else otherwise
