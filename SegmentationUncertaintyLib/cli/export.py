"""The command that puts a result into the patient record."""

import textwrap
from pathlib import Path
from typing import Any

import SegmentationUncertaintyLib as library
from SegmentationUncertaintyLib.cli.arguments import Commands, Outcome, add_command
from SegmentationUncertaintyLib.cli.display import TEXT_WIDTH


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "export", "write a result as DICOM, under its source study", export)
    parser.add_argument("result", type=Path, metavar="RESULT", help="the folder of an analysis")
    parser.add_argument("--dicom", action="store_true", required=True, help="SEG and structured reports")
    parser.add_argument(
        "--probabilities", action="store_true", help="also a fractional SEG, which Slicer cannot show"
    )
    parser.add_argument(
        "--source",
        action="append",
        type=Path,
        metavar="DICOM",
        help="the series that was analysed, if it has moved or was converted; twice for ED and ES series",
    )


def export(*, dicom: bool, **arguments: Any) -> Outcome:
    exported = library.export_dicom(**arguments)
    notes = [textwrap.fill(f"Note: {note}", TEXT_WIDTH) for note in exported.notes]
    return "\n".join([*map(str, exported.files), *notes]), 0
