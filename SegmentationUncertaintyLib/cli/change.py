"""The command that compares results along time."""

import textwrap
from pathlib import Path
from typing import Any

import SegmentationUncertaintyLib as library
from SegmentationUncertaintyLib.assess.change.criteria import criteria_for
from SegmentationUncertaintyLib.assess.quality.cutoffs import declared_cutoffs
from SegmentationUncertaintyLib.cli.arguments import Commands, Outcome, add_command
from SegmentationUncertaintyLib.cli.display import TEXT_WIDTH, flag_lines
from SegmentationUncertaintyLib.core.catalogue import studies
from SegmentationUncertaintyLib.io.results.names import REPORT_FILE
from SegmentationUncertaintyLib.io.text_tables import aligned


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "change", "compare one patient's results along time", compare)
    parser.add_argument("results", nargs="+", type=Path, metavar="RESULT", help="two or more, oldest first")
    parser.add_argument("--dates", nargs="+", metavar="DATE", help="one for each result, such as 2024-01-31")
    parser.add_argument("--baseline", metavar="RESULT", help="one of the results, or its number; default: 1")
    parser.add_argument("--same-patient", action="store_true", help="even if the anatomy does not match")
    group = parser.add_argument_group("thresholds")
    for option, name, metavar, summary in (
        ("increase", "increase_percent", "PERCENT", "progression, from the nadir"),
        ("decrease", "decrease_percent", "PERCENT", "response, from the baseline"),
        ("diameter-increase", "diameter_increase_percent", "PERCENT", "progression by diameters"),
        ("diameter-decrease", "diameter_decrease_percent", "PERCENT", "response by diameters"),
        ("measurable", "measurable_ml", "ML", "the smallest volume that counts"),
        ("certainty", "certainty", "P", "the probability that a verdict needs"),
        ("level", "level", "LEVEL", "of the ranges of change"),
    ):
        defaults = ", ".join(f"{study} {getattr(criteria_for(study), name):g}" for study in studies())
        group.add_argument(
            f"--{option}", dest=name, type=float, metavar=metavar, help=f"{summary}; {defaults}"
        )
    for name, cutoffs in declared_cutoffs().items():
        summary = f"of {cutoffs.label}; default: {' '.join(f'{value:g}' for value in cutoffs.values)}"
        group.add_argument(f"--{cutoffs.option}", dest=name, nargs="+", type=float, metavar="N", help=summary)


def compare(**arguments: Any) -> Outcome:
    from SegmentationUncertaintyLib.report.change import wording

    change = library.measure_change(**arguments)
    verdicts = [wording.verdict_header(change), *wording.verdict_rows(change)]
    flags = flag_lines(change.qc.flags)
    paragraphs = [
        textwrap.fill(wording.headline(change), TEXT_WIDTH),
        aligned(verdicts),
        textwrap.fill(wording.diameter_note(change), TEXT_WIDTH),
        aligned([wording.LESION_HEADER, *wording.lesion_rows(change)]) if change.lesions else "",
        aligned([wording.CHANGE_HEADER, *wording.change_rows(change)]),
        textwrap.fill(f"{wording.criteria_note(change)} {wording.bounds_note(change)}", TEXT_WIDTH),
        "\n".join(
            [f"Quality check {change.qc.verdict.upper()}: {wording.QC_ADVICE[change.qc.verdict]}", *flags]
        ),
        f"Report: {arguments['out'] / REPORT_FILE}",
    ]
    return "\n\n".join(filter(None, paragraphs)), 0
