"""Results and comparisons as Qt's rich text, in the words and colours of the report."""

from collections.abc import Mapping, Sequence

import qt

from SegmentationUncertaintyLib.assess.change.summary import Change
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.io.results.summary import Measurement, Summary, Verdict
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
TABLE = '<table width="100%" cellspacing="0" cellpadding="2">{}</table>'


def small(text: str) -> str:
    return f"<small>{escaped(text)}</small>"


def plain(*texts: str) -> str:
    lines = (
        line for text in texts for line in qt.QTextDocumentFragment.fromHtml(text).toPlainText().splitlines()
    )
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def bannerStyle(verdict: Verdict | None) -> str:
    # The text's colour is set too, or Slicer's dark theme would make it white.
    edge, ground = VERDICT_COLORS[verdict] if verdict else NEUTRAL_COLORS
    return f"QLabel {{ color: #1b2430; background: {ground}; border-left: 5px solid {edge}; padding: 6px; }}"


def verdictText(summary: Summary) -> str:
    return f"<big><b>{summary.qc.verdict.upper()}</b></big>&nbsp; {escaped(wording.headline(summary))}"


def measurementsText(
    summary: Summary,
    shown: Sequence[Measurement],
    colors: Mapping[str, Sequence[float]],
    notes: int | None = None,
) -> str:
    """Give each a line, with its quantity only where the result has several. The first `notes` get theirs."""
    rows = dict(zip((found.key for found in summary.measurements), wording.rows(summary), strict=True))
    kinds, lines = {rows[found.key].kind for found in shown}, []
    hasQuantities = len({row.quantity for row in rows.values()}) > 1
    for found in shown:
        row = rows[found.key]
        color = "#" + "".join(f"{round(255 * channel):02x}" for channel in colors[found.structure])
        name = wording.measurement_name(summary, found) if hasQuantities else row.structure
        kind = f"<br>{small(row.kind)}" * (len(kinds) > 1)
        value = escaped(row.value).replace(", ", ",<br>")
        lines.append(
            f'<td><span style="color: {color}">■</span> {escaped(name)}</td>'
            f'<td align="right"><nobr><b>{value}</b></nobr></td>'
            f'<td align="right"><nobr>{escaped(row.bounds)}</nobr>{kind}</td>'
        )
        if row.note and found in shown[:notes]:
            lines.append(f'<td colspan="3" align="right">{small(row.note)}</td>')
    if len(kinds) == 1:
        lines.insert(0, f'<td colspan="3" align="right">{small(min(kinds))}</td>')
    return TABLE.format("".join(f"<tr>{line}</tr>" for line in lines)) if shown else ""


def changeHeadline(change: Change) -> str:
    advice = f"Quality check: {change.qc.verdict}. {changeWording.QC_ADVICE[change.qc.verdict]}"
    return f"<b>{escaped(changeWording.headline(change))}</b><br>{small(advice)}"


def changeText(change: Change, *, withLinks: bool) -> str:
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
                link = f'<a href="{index}">Plot</a>' * withLinks
                lines.append(f'<td width="100%">{text}</td><td>{link}</td>')
    return TABLE.format("".join(f"<tr>{line}</tr>" for line in lines))


def lesionsText(entries: Sequence[tuple[str, str]], chosen: int) -> str:
    """Each title is a link, whose target is its position in the list."""
    lines = []
    for index, (title, facts) in enumerate(entries):
        link = f'<a href="{index}">{escaped(title)}</a>'
        lines.append(f"<tr><td>{f'<b>{link}</b>' if index == chosen else link}<br>{small(facts)}</td></tr>")
    return TABLE.format("".join(lines))


def flagsText(flags: Sequence[Flag], *, notes: bool, withLinks: bool = True) -> str:
    """Give the notes or the others. A flag with a place links to its position in the list."""
    lines = []
    for index, flag in enumerate(flags):
        if (flag.severity == Severity.NOTE) == notes:
            severity = f'<b style="color: {SEVERITY_COLORS[flag.severity]}">{flag.severity.capitalize()}</b>'
            link = f' <a href="{index}">Show</a>' if withLinks and flag.position_lps_mm else ""
            lines.append(f"<tr><td>{severity}&nbsp; {escaped(flag.message)}{link}</td></tr>")
    return TABLE.format("".join(lines)) if lines else ""
