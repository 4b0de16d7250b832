"""The commands that run a cohort and review it."""

import argparse
import os
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import SegmentationUncertaintyLib as library
from SegmentationUncertaintyLib.assess.cohort import ALL_GROUPS
from SegmentationUncertaintyLib.cli.arguments import (
    Commands,
    Outcome,
    add_analysis_options,
    add_command,
    add_corrected,
    add_labels,
)
from SegmentationUncertaintyLib.cli.display import PROGRESS_STYLES, TEXT_WIDTH
from SegmentationUncertaintyLib.core.catalogue import studies, study_named
from SegmentationUncertaintyLib.core.progress import Progress
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.results.names import REPORT_FILE
from SegmentationUncertaintyLib.io.results.summary import Verdict
from SegmentationUncertaintyLib.io.text_tables import aligned

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.workflows.cohort.entries import Entry
    from SegmentationUncertaintyLib.workflows.cohort.run import Matched

MOST_CASES_SHOWN, MOST_MEANS_SHOWN = 10, 24


def add_commands(commands: Commands) -> None:
    cohort = add_command(commands, "cohort", "analyse many studies unattended", run)
    cohort.epilog = "Run it again to resume. --overwrite analyses every case anew, and keeps the review."
    cohort.add_argument("study", choices=list(studies()))
    cohort.add_argument(
        "source", type=Path, metavar="TABLE_OR_FOLDER", help="one row or subfolder per case, or exports"
    )
    cohort.add_argument("--dry-run", action="store_true", help="list every case and its files, and stop")
    cohort.add_argument(
        "--timeout", dest="timeout_s", type=float, metavar="S", help="per case; default: 1800"
    )
    cluster = cohort.add_mutually_exclusive_group()
    cluster.add_argument("--workers", type=int, metavar="N", help="analyse N cases at a time")
    cluster.add_argument("--scheduler", metavar="ADDRESS", help="join a Dask cluster")
    add_labels(cohort)
    cohort.add_argument("--lesions", action="store_true", help="list the separate pieces of masks as lesions")
    add_analysis_options(cohort)

    summary = "go through a cohort's doubtful cases"
    review = commands.add_parser("review", help=summary, description=f"{summary.capitalize()}.")
    actions = review.add_subparsers(required=True, metavar="ACTION")
    listing = _add_action(actions, "list", "list the cases, the most urgent first", list_cases)
    listing.add_argument("--budget", type=int, metavar="N", help="the N riskiest, with an audit of the rest")
    listing.add_argument("--audit", type=int, metavar="N", help="passed cases to add; default: budget / 10")
    listing.add_argument("--seed", type=int, metavar="N", help="of the audit; default: 0")
    for name, summary in (
        ("accept", "vouch for a case's contours"),
        ("edit", "update a case with corrected contours"),
        ("reject", "mark a case's numbers as not to be used"),
    ):
        action = _add_action(actions, name, summary, decide)
        action.set_defaults(function=f"{name}_case")
        action.add_argument("case", metavar="CASE")
        action.add_argument("--note", metavar="TEXT", help="shown beside the decision")
        if name == "edit":
            add_corrected(action)
            action.add_argument("--confirm", type=int, nargs="+", metavar="N", help="regions that are right")
            action.add_argument("--progress", choices=PROGRESS_STYLES, help="how to show progress")
    drawing = _add_action(actions, "draw", "draw cases at random, to contour afresh", draw)
    drawing.add_argument("count", type=int, metavar="N")
    drawing.add_argument("--seed", type=int, metavar="N", help="default: 0")
    drawing.add_argument("--table", action="store_true", help="write the table for calibrate")
    means = _add_action(actions, "estimate", "estimate group means from the drawn cases' contours", estimate)
    add_labels(means)
    means.add_argument("--level", type=float, help="of the intervals; default: 0.9")
    means.add_argument("--tool", metavar="NAME", help="what made the masks, for methods.txt")
    means.add_argument(
        "--width",
        dest="widths",
        nargs="+",
        type=_width,
        metavar="QUANTITY=WIDTH",
        help="say how many more cases would give a column of values.csv so narrow an interval",
    )


def _width(text: str) -> tuple[str, float]:
    quantity, _, width = text.rpartition("=")
    try:
        return quantity, float(width)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not such as lv_ed_volume_ml=10") from None


def _add_action(
    actions: Commands, name: str, summary: str, run: Callable[..., Outcome]
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = actions.add_parser(
        name, help=summary, argument_default=argparse.SUPPRESS
    )
    parser.set_defaults(run=run, progress="none")
    parser.add_argument("out", type=Path, metavar="COHORT", help="the folder that cohort wrote")
    return parser


def run(study: str, source: Path, out: Path, dry_run: bool = False, **arguments: Any) -> Outcome:
    from SegmentationUncertaintyLib.workflows.cohort.folder import COHORT_FILE, OVERVIEW_FILE, CohortFolder
    from SegmentationUncertaintyLib.workflows.cohort.follow_ups import read_follow_ups
    from SegmentationUncertaintyLib.workflows.cohort.run import cohort_cases, run_cohort

    if dry_run:
        cases = cohort_cases(study_named(study), source, out, with_model="model" in arguments)
        return _matches_text(cases, source, len(cases)), int(any(case.problem for case in cases))

    def announce(matched: "Matched") -> None:
        from tqdm import tqdm

        done = sum(not case.problem for case in matched.cases) - len(matched.due)
        text = _matches_text(matched.cases, source, MOST_CASES_SHOWN)
        tqdm.write(f"{text}\n{len(matched.due)} to analyse, {done} up to date.\n")
        sys.stdout.flush()

    cohort = run_cohort(study, source, out=out, on_matched=announce, **arguments)
    verdicts = Counter(entry.verdict for entry in cohort.entries.values())
    counts = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in Verdict)
    outcomes = {
        each.patient: each.problem or CohortFolder(out).follow_up(each.patient) / REPORT_FILE
        for each in read_follow_ups(out)
    }
    lines = [
        *_problem_lines(cohort.failed, MOST_CASES_SHOWN, COHORT_FILE),
        f"{len(cohort.entries)} ok ({counts}), {len(cohort.failed)} failed.",
        *(f"Follow-up of {patient}: {outcome}" for patient, outcome in outcomes.items()),
        f"Overview: {out / OVERVIEW_FILE}",
    ]
    return "\n".join(lines), int(bool(cohort.failed))


def list_cases(out: Path, progress: Progress, budget: int | None = None, **audit: int) -> Outcome:
    cohort = library.read_cohort(out)
    if budget is None and not audit:
        return _entries_text(cohort.worklist), 0
    plan = library.plan_review(cohort, budget or 0, **audit)
    parts = [
        f"The riskiest:\n{_entries_text(plan.riskiest)}",
        f"A random audit of passed cases:\n{_entries_text(plan.audit)}",
        textwrap.fill(plan.outlook, TEXT_WIDTH),
    ]
    return "\n\n".join(parts), 0


def decide(function: str, out: Path, case: str, progress: Progress, **arguments: Any) -> Outcome:
    if function == "edit_case":
        arguments["progress"] = progress
    return _entries_text([getattr(library, function)(out, case, **arguments).entry(case)]), 0


def draw(out: Path, count: int, progress: Progress, seed: int = 0, table: bool = False) -> Outcome:
    from SegmentationUncertaintyLib.workflows.cohort.draw import DRAW_ADVICE, chosen_frames, contour_files

    cohort = library.read_cohort(out)
    if table:
        return f"Table for calibrate: {library.write_calibration_table(cohort, count, seed=seed)}", 0
    # Neither verdict nor risk is shown, since they would sway the reader.
    rows = []
    for entry in library.draw_for_calibration(cohort, count, seed=seed):
        given = {**entry.case.inputs, **chosen_frames(cohort, entry)}
        rows += [(entry.name, role, str(value)) for role, value in given.items()]
        for path in contour_files(cohort, entry).values():
            path.parent.mkdir(parents=True, exist_ok=True)
            rows.append((entry.name, "save as", str(path)))
    advice = f"{DRAW_ADVICE} Then run review estimate for group means, or add --table to calibrate."
    return f"{aligned(rows)}\n\n{textwrap.fill(advice, TEXT_WIDTH)}", 0


def estimate(
    out: Path, progress: Progress, widths: Sequence[tuple[str, float]] = (), **arguments: Any
) -> Outcome:
    from SegmentationUncertaintyLib.report.wording import number_text
    from SegmentationUncertaintyLib.workflows.cohort.folder import ESTIMATES_FILE, METHODS_FILE, CohortFolder

    found = library.estimate_means(out, widths=dict(widths), **arguments)
    rows = [
        (row.quantity, number_text(row.mean), f"{number_text(row.lower)} to {number_text(row.upper)}")
        for row in found.rows
        if row.group == ALL_GROUPS
    ]
    header = (
        f"{len(found.contoured)} cases contoured",
        "mean of all",
        f"{100 * found.rows[0].level:g}% confidence interval",
    )
    named = (
        ("Rejected, and counted without their numbers", found.rejected),
        ("Without a result, and left out", found.failed),
    )
    lines = [
        aligned([header, *rows[:MOST_MEANS_SHOWN]]),
        "",
        *(
            textwrap.fill(f"{words} ({len(names)}): {', '.join(names)}.", TEXT_WIDTH)
            for words, names in named
            if names
        ),
        *found.advice,
        f"All means and differences: {out / ESTIMATES_FILE}",
        f"For the paper: {CohortFolder(out).figures} and {out / METHODS_FILE}",
    ]
    return "\n".join(lines), 0


def _matches_text(cases: Sequence[Case], source: Path, most: int) -> str:
    base = f"{(source if source.is_dir() else source.parent).absolute()}{os.sep}"
    usable = [case for case in cases if not case.problem]
    rows = [
        [case.name, "  ".join(f"{role}={str(path).removeprefix(base)}" for role, path in case.inputs.items())]
        for case in usable[:most]
    ]
    kinds = Counter(" + ".join(case.inputs) for case in usable)
    tally = [f"{count} with {inputs}" for inputs, count in kinds.most_common()]
    tally.append(f"{len(cases) - len(usable)} that cannot run")
    lines = [
        f"{len(cases)} cases in {source}: {', '.join(tally)}.",
        *textwrap.indent(aligned(rows), "  ").splitlines(),
        *([f"  and {len(usable) - most} more: see --dry-run"] if len(usable) > most else []),
        *_problem_lines([case for case in cases if case.problem], most, "--dry-run"),
    ]
    return "\n".join(lines)


def _problem_lines(cases: Sequence[Case], most: int, rest_in: str) -> list[str]:
    lines = [f"! {case.name}: {case.problem}" for case in cases[:most]]
    return lines + ([f"! and {len(cases) - most} more: see {rest_in}"] if len(cases) > most else [])


def _entries_text(entries: Sequence["Entry"]) -> str:
    rows = [
        (
            entry.name,
            entry.verdict,
            f"{entry.priority:.2f}",
            f"{entry.risk:.2f}",
            entry.decision_text,
            entry.note,
            entry.reason,
        )
        for entry in entries
    ]
    return aligned([("case", "verdict", "priority", "risk", "decision", "note", "unusual"), *rows])
