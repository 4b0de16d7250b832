"""The entry point: parse, run, and turn errors into an exit status."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.cli import analyse, change, cohort, correction, export, learn
from SegmentationUncertaintyLib.cli.display import progress_display
from SegmentationUncertaintyLib.core.errors import InputError, MissingPackageError
from SegmentationUncertaintyLib.core.threads import BLAS_THREADS

COMMAND_GROUPS = (analyse, learn, cohort, correction, change, export)
OBJECTS_PER_COLLECTION = 50_000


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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    arguments = vars(build_parser().parse_args(argv))
    run = arguments.pop("run")
    try:
        with progress_display(arguments.pop("progress")) as progress:
            text, status = run(progress=progress, **arguments)
    except (InputError, MissingPackageError, OSError, MemoryError) as error:
        # Notes list an export's series. Unlike the message they quote headers, and so are never stored.
        notes = getattr(error, "__notes__", ())
        print(f"error: {error or 'out of memory'}", *notes, sep="\n\n", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("error: interrupted", file=sys.stderr)
        return 1
    with suppress(BrokenPipeError):
        print(text)
    return status
