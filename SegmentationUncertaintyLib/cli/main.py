"""The entry point: parse, run, and turn errors into an exit status."""

import argparse
import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.cli import analyse, change, cohort, correction, export, learn
from SegmentationUncertaintyLib.cli.display import progress_display
from SegmentationUncertaintyLib.core.errors import InputError, MissingPackageError
from SegmentationUncertaintyLib.core.threads import BLAS_THREADS
from SegmentationUncertaintyLib.io.held_files import remedy_for
from SegmentationUncertaintyLib.io.input_files import matches

COMMAND_GROUPS = (analyse, learn, cohort, correction, change, export)
OBJECTS_PER_COLLECTION = 50_000


class _Redirected(io.FileIO):
    """A reader that leaves, as `head` does, costs no analysis. Windows reports its leaving as EINVAL."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):
                raise
            return len(data)


def _prepare_streams() -> None:
    """Write files and pipes in UTF-8, since Windows' default encoding lacks most scripts."""
    for name, own in (("stdout", sys.__stdout__), ("stderr", sys.__stderr__)):
        if own and own is getattr(sys, name):
            own.reconfigure(errors="replace")
            if not own.isatty():
                raw = _Redirected(own.fileno(), "w", closefd=False)
                setattr(sys, name, io.TextIOWrapper(raw, "utf-8", "replace", write_through=True))


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="segmentation-uncertainty",
        description="Segment MR scans, and say how far to trust the outcome.",
        epilog="Exit status: 0 done, whatever the verdict; 2 input refused; 1 anything else.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in COMMAND_GROUPS:
        group.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Its `run` gets the other arguments by name, and returns its text and exit status."""
    os.environ.setdefault(BLAS_THREADS, "1")
    # Searching the objects of the imported packages for garbage, in and after the run, takes half a second.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    _prepare_streams()
    arguments = vars(build_parser().parse_args(argv))
    # Windows' shells leave asterisks to the program.
    for name, given in arguments.items():
        if isinstance(given, list) and all(isinstance(path, Path) for path in given):
            arguments[name] = [match for path in given for match in matches(path)]
    run = arguments.pop("run")
    try:
        with progress_display(arguments.pop("progress")) as progress:
            text, status = run(progress=progress, **arguments)
        print(text)
    except (InputError, MissingPackageError, OSError, MemoryError) as error:
        # Notes list an export's series. Unlike the message they quote headers, and so are never stored.
        notes = filter(None, (remedy_for(error), *getattr(error, "__notes__", ())))
        print(f"error: {str(error) or 'out of memory'}", *notes, sep="\n\n", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("error: interrupted", file=sys.stderr)
        return 1
    return status
