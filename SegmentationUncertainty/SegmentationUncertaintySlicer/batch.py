"""A command line under Slicer without a main window. It opens no dialog."""

import sys
import time
from collections.abc import Sequence

from SegmentationUncertaintyLib.cli.main import build_parser
from SegmentationUncertaintyLib.core.errors import MissingPackageError
from SegmentationUncertaintySlicer import packages
from SegmentationUncertaintySlicer.process import Process, WorkerError

INSTALL = "--install-packages"
POLL_S = 0.1


def main(words: Sequence[str]) -> int:
    """Run the command in a child process, where Slicer's own interpreter can start further ones."""
    arguments = [word for word in words if word != INSTALL]
    parsed = vars(build_parser().parse_args(arguments))
    extras = packages.extrasFor(arguments[0], parsed)
    if arguments[0] == "cohort":
        # No bar is drawn into a file.
        arguments.insert(1, "--progress=lines")
    try:
        if INSTALL in words:
            packages.install(packages.missing(*extras))
        packages.require(extras, f"Add {INSTALL} once, to download and install them.")
        return _follow(arguments)
    except (MissingPackageError, WorkerError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


def _follow(arguments: Sequence[str]) -> int:
    process = Process(arguments)
    try:
        while not process.hasEnded(_echo):
            time.sleep(POLL_S)
    finally:
        process.kill()
    if process.status is None:
        raise WorkerError(process.crash)
    return process.status


def _echo(lines: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(lines.encode(encoding, "replace").decode(encoding), flush=True)
