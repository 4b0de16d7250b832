"""The commands for correcting a result."""

from functools import partial
from pathlib import Path

import SegmentationUncertaintyLib as library
from SegmentationUncertaintyLib.cli.analyse import analyse
from SegmentationUncertaintyLib.cli.arguments import Commands, Outcome, add_command, add_corrected
from SegmentationUncertaintyLib.core.catalogue import part_label
from SegmentationUncertaintyLib.core.progress import Progress
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintyLib.io.text_tables import aligned

DECISIONS = {
    "accept": "they belong to their structure",
    "reject": "they do not belong to it",
    "confirm": "they are right as they are drawn",
}


def add_commands(commands: Commands) -> None:
    regions = commands.add_parser(
        "regions",
        help="list where a result is most in doubt",
        description="List where a result is most in doubt. `update` takes the numbers.",
    )
    regions.set_defaults(run=list_regions, progress="none")
    regions.add_argument("result", type=Path, metavar="RESULT", help="a result folder")

    update = add_command(
        commands, "update", "recompute a result after corrections", partial(analyse, "update_result")
    )
    update.add_argument("result", type=Path, metavar="RESULT", help="a result folder; it is kept")
    add_corrected(update)
    for decision, meaning in DECISIONS.items():
        update.add_argument(
            f"--{decision}", type=int, nargs="+", action="extend", metavar="N", help=f"regions: {meaning}"
        )
    update.add_argument(
        "--calibration", type=Path, metavar="DIR", help="in place of the one that the result carries"
    )


def list_regions(*, result: Path, progress: Progress) -> Outcome:
    summary = read_summary(result)
    rows = [
        (
            str(number),
            part_label(summary.label_of(uncertain_region.structure), uncertain_region.phase),
            *(
                f"{volume_ml:.2f}"
                for volume_ml in (
                    uncertain_region.at_stake_ml,
                    uncertain_region.inside_ml,
                    uncertain_region.outside_ml,
                )
            ),
            ", ".join(f"{coordinate:.0f}" for coordinate in uncertain_region.position_lps_mm),
        )
        for number, uncertain_region in enumerate(library.uncertain_regions(result), 1)
    ]
    header = ("Region", "Structure", "At stake (mL)", "Inside (mL)", "Outside (mL)", "Position (LPS, mm)")
    return aligned([header, *rows]) if rows else "No region is in doubt.", 0
