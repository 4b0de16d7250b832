"""Progress and results in a terminal."""

import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from SegmentationUncertaintyLib.core.flags import Flag, worst_first
from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintyLib.core.questions import MISSING_LESION
from SegmentationUncertaintyLib.io.results.names import REPORT_FILE
from SegmentationUncertaintyLib.io.results.summary import Summary, Verdict
from SegmentationUncertaintyLib.io.text_tables import aligned
from SegmentationUncertaintyLib.report import lesion_wording, wording

PROGRESS_STYLES = ("bar", "lines", "none")
TEXT_WIDTH = 100
MOST_LESIONS_SHOWN = 10
# Beyond so many structures, the summary keeps to the most doubtful, and so to one screen.
FEW_STRUCTURES, DOUBTFUL_SHOWN, FLAGS_SHOWN = 12, 8, 3


@contextmanager
def progress_display(style: str) -> Iterator[Progress]:
    """Draw a bar if standard error is a terminal, or print "progress <fraction> <step>" for a program."""
    if style == "bar" and sys.stderr and sys.stderr.isatty():
        from tqdm import tqdm

        layout = "{percentage:3.0f}% |{bar:30}| {elapsed} {desc}"
        with tqdm(total=1, bar_format=layout, leave=False, miniters=0) as bar:

            def show(fraction: float, step: str) -> None:
                bar.set_description_str(step, refresh=False)
                bar.update(min(fraction, 1) - bar.n)

            yield show
    elif style == "lines":
        yield lambda fraction, step: print(f"progress {fraction:.3f} {step}", flush=True)
    else:
        yield silent


def flag_lines(flags: Sequence[Flag]) -> list[str]:
    return [textwrap.fill(f"- {flag.message}", TEXT_WIDTH, subsequent_indent="  ") for flag in flags]


def summary_text(summary: Summary, out: Path) -> str:
    qc, rows = summary.qc, wording.rows(summary)
    values = [aligned([row[:-1] for row in rows])]
    values += [f"{row.structure}, {row.quantity.lower()}. {row.note}" for row in rows if row.note]
    flags = flag_lines(qc.flags)
    if len(summary.structures) > FEW_STRUCTURES:
        values, flags = _most_doubtful(summary)
    lesions = lesion_wording.rows(summary, MOST_LESIONS_SHOWN)
    table = [
        aligned([lesion_wording.header(summary), *lesions]),
        textwrap.fill(lesion_wording.note(summary, MOST_LESIONS_SHOWN), TEXT_WIDTH),
        "",
    ]
    return "\n".join(
        [
            *values,
            "",
            textwrap.fill(wording.table_note(summary), TEXT_WIDTH),
            "",
            *(table if lesions else []),
            f"{qc.verdict.upper()}: {wording.headline(summary)}",
            *flags,
            "",
            *_question_lines(summary),
            *_check_lines(summary),
            wording.risk_note(summary),
            f"Report: {out / REPORT_FILE}",
        ]
    )


def _most_doubtful(summary: Summary) -> tuple[list[str], list[str]]:
    """Return the lines of their values, and of the first flags."""
    ranked = sorted(summary.qc.structures, key=lambda own: (own.verdict == Verdict.PASS, -own.risk))
    places = {own.structure: place for place, own in enumerate(ranked)}
    rows = dict(zip((found.structure for found in summary.measurements), wording.rows(summary), strict=True))
    table = aligned(
        [(*rows[own.structure][:-1], str(own.verdict).upper()) for own in ranked[:DOUBTFUL_SHOWN]]
    )
    counts = Counter(own.verdict for own in ranked[DOUBTFUL_SHOWN:])
    others = ", ".join(f"{count} {str(verdict).upper()}" for verdict, count in counts.items())
    flags = worst_first(sorted(summary.qc.flags, key=lambda flag: places.get(str(flag.structure), -1)))
    more = len(flags) - FLAGS_SHOWN
    return (
        [table, f"These are the most doubtful. The report also has the other {counts.total()}: {others}."],
        flag_lines(flags[:FLAGS_SHOWN]) + [f"- The report has {more} more."] * (more > 0),
    )


def _check_lines(summary: Summary) -> Iterator[str]:
    if slices := [own.address for own in summary.slices_to_check]:
        yield wording.check_advice(summary)
        yield f"Check these, and give `update --checked {' '.join(slices)}` with any corrections."


def _question_lines(summary: Summary) -> Iterator[str]:
    if any(flag.code == "look_for_lesions" for flag in summary.qc.flags):
        yield f"Say that no lesion is missing by `update --answer {MISSING_LESION}=no`."
    for question in summary.questions:
        yield textwrap.fill(f"Question {question.id}: {question.wording}", TEXT_WIDTH, subsequent_indent="  ")
    if summary.questions:
        yield f"The report shows both answers. Give yours by `update --answer {question.id}=yes` or `=no`."
        yield ""
