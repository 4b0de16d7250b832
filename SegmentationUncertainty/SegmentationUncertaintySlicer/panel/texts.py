"""Results and comparisons as Qt's rich text, in the words and colours of the report."""

from collections import Counter
from collections.abc import Mapping, Sequence

from SegmentationUncertaintyLib.assess.change.summary import Change
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.io.results.summary import Summary, Verdict
from SegmentationUncertaintyLib.report import wording
from SegmentationUncertaintyLib.report.change import wording as changeWording
from SegmentationUncertaintyLib.report.wording import VERDICT_COLORS
from SegmentationUncertaintySlicer.panel.fields import escaped

NEUTRAL_COLORS = ("#66707e", "#f3f5f8")
SEVERITY_COLORS = {
    Severity.NOTE: NEUTRAL_COLORS[0],
    Severity.REVIEW: VERDICT_COLORS[Verdict.REVIEW][0],
    Severity.FAIL: VERDICT_COLORS[Verdict.FAIL][0],
}
STALE_STYLE = "QLabel { color: gray; text-decoration: line-through; }"
TABLE = '<table width="100%" cellspacing="0" cellpadding="3">{}</table>'


def small(text: str) -> str:
    return f"<small>{escaped(text)}</small>"


def bannerStyle(verdict: Verdict | None) -> str:
    # The text's colour is set too, or Slicer's dark theme would make it white.
    edge, ground = VERDICT_COLORS[verdict] if verdict else NEUTRAL_COLORS
    return f"QLabel {{ color: #1b2430; background: {ground}; border-left: 5px solid {edge}; padding: 6px; }}"


def verdictText(summary: Summary) -> str:
    verdict = summary.qc.verdict
    return (
        f"<big><b>{verdict.upper()}</b></big>&nbsp; {escaped(wording.headline(summary))}"
        f"<br><small>{escaped(wording.risk_note(summary))}</small>"
    )


def measurementsText(summary: Summary, colors: Mapping[str, Sequence[float]]) -> str:
    """Give a structure with one measurement one line, and any other a heading."""
    rows, names = wording.rows(summary), wording.structure_texts(summary)
    kinds = {row.kind for row in rows}
    counts = Counter(measurement.structure for measurement in summary.measurements)
    lines = [f'<td></td><td colspan="2" align="right"><small>{escaped(min(kinds))}</small></td>'] * (
        len(kinds) == 1
    )
    for structure in summary.structures:
        color = "#" + "".join(f"{round(255 * channel):02x}" for channel in colors[structure.name])
        title = f'<span style="color: {color}">■</span> <b>{escaped(names[structure.name])}</b>'
        if counts[structure.name] > 1:
            lines.append(f'<td colspan="3">{title}</td>')
        for row, measurement in zip(rows, summary.measurements, strict=True):
            if measurement.structure == structure.name:
                what = (
                    title
                    if counts[structure.name] == 1
                    else f"<nobr>&nbsp; &nbsp; {escaped(row.quantity)}</nobr>"
                )
                kind = "" if len(kinds) == 1 else f"<br><small>{escaped(row.kind)}</small>"
                value = escaped(row.value).replace(", ", ",<br>")
                lines.append(
                    f'<td>{what}</td><td align="right"><nobr><b>{value}</b></nobr></td>'
                    f'<td align="right"><nobr>{escaped(row.bounds)}</nobr>{kind}</td>'
                )
                if row.note:
                    lines.append(f'<td colspan="3" align="right">{small(row.note)}</td>')
    return TABLE.format("".join(f"<tr>{line}</tr>" for line in lines))


def changeHeadline(change: Change) -> str:
    advice = f"Quality check: {change.qc.verdict}. {changeWording.QC_ADVICE[change.qc.verdict]}"
    return f"<b>{escaped(changeWording.headline(change))}</b><br>{small(advice)}"


def changeText(change: Change) -> str:
    """Give each structure its verdict and its series, with a link whose target is the series' position."""
    header, rows, lines = changeWording.verdict_header(change), changeWording.change_rows(change), []
    for response, verdict in zip(change.response, changeWording.verdict_rows(change), strict=True):
        chances = [
            f"{what}: {chance}." for what, chance in zip(header[-2:], verdict[-2:], strict=True) if chance
        ]
        lines.append(
            f'<td colspan="2"><b>{escaped(verdict.structure)}: {escaped(verdict.verdict)}</b><br>'
            f"{small(' '.join([verdict.reason, *chances]))}</td>"
        )
        for index, (series, row) in enumerate(zip(change.series, rows, strict=True)):
            if series.structure == response.structure:
                cells = zip(changeWording.CHANGE_HEADER[1:], row[1:], strict=True)
                numbers = [f"{what}: {cell}" for what, cell in cells if cell]
                title = [row.quantity] * (row.quantity != verdict.structure)
                text = "<br>".join(f"&nbsp; &nbsp; {escaped(line)}" for line in (*title, *numbers))
                lines.append(f'<td width="100%">{text}</td><td><a href="{index}">Plot</a></td>')
    return TABLE.format("".join(f"<tr>{line}</tr>" for line in lines))


def lesionsText(entries: Sequence[tuple[str, str]], chosen: int) -> str:
    """Each title is a link, whose target is its position in the list."""
    lines = []
    for index, (title, facts) in enumerate(entries):
        link = f'<a href="{index}">{escaped(title)}</a>'
        lines.append(f"<tr><td>{f'<b>{link}</b>' if index == chosen else link}<br>{small(facts)}</td></tr>")
    return TABLE.format("".join(lines))


def flagsText(flags: Sequence[Flag], *, withLinks: bool = True) -> str:
    """A flag with a place is a link, whose target is its position in the list."""
    lines = []
    for index, flag in enumerate(flags):
        severity = f'<b style="color: {SEVERITY_COLORS[flag.severity]}">{flag.severity.capitalize()}</b>'
        link = f' <a href="{index}">Show</a>' if withLinks and flag.position_lps_mm else ""
        text = f"{severity}&nbsp; {escaped(flag.message)}{link}"
        lines.append(
            f"<tr><td>{f'<small>{text}</small>' if flag.severity == Severity.NOTE else text}</td></tr>"
        )
    return TABLE.format("".join(lines)) if lines else ""
