"""What a reader of a comparison must check, beyond whether its scans can be compared."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from SegmentationUncertaintyLib.assess.change.criteria import Criteria
from SegmentationUncertaintyLib.assess.change.summary import Response, Status, TrackedLesion, Trend
from SegmentationUncertaintyLib.assess.change.visits import Visit
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.io.results.lesions import place_text
from SegmentationUncertaintyLib.io.results.summary import Verdict

RESECTED_ML = 2.0


def visit_flags(visit: Visit) -> Iterator[Flag]:
    """Carry a result's own verdict over."""
    verdict = visit.summary.qc.verdict
    if verdict == Verdict.FAIL:
        message = f"Scan {visit.number} failed its checks. See its report, then correct it or leave it out."
        yield Flag("scan_failed", message, Severity.FAIL)
    elif verdict == Verdict.REVIEW:
        yield Flag("scan_needs_review", f"The contours of scan {visit.number} need review. See its report.")


def absence_flags(visits: Sequence[Visit], labels: Mapping[str, str]) -> Iterator[Flag]:
    for visit in visits:
        present = {structure.name for structure in visit.summary.structures}
        if absent := [label for name, label in labels.items() if name not in present]:
            remedy = (
                "A segment counts as zero until it first appears. Check that none was renamed or left out."
                if visit.prediction.study.follow_up.absent_is_zero
                else "Analyse the same sequences at every date."
            )
            yield Flag("structure_absent", f"Scan {visit.number} lacks {', '.join(absent)}. {remedy}")


def lesion_flags(
    lesions: Iterable[TrackedLesion], labels: Mapping[str, str], criteria: Criteria
) -> Iterator[Flag]:
    """Name each of these lesions, which are or may be new."""
    for lesion in lesions:
        is_new, chance = lesion.status == Status.NEW, lesion.new_probability or 0
        verb = "is" if chance >= criteria.certainty else "is probably" if is_new else "may be"
        place = place_text(lesion.side, lesion.lobe, lesion.position_lps_mm)
        yield Flag(
            "new_lesion" if is_new or lesion.measurable else "possible_lesion",
            f"Lesion {lesion.id} ({labels[lesion.structure]}, {place}, {lesion.volume_if_real_ml:.2f} mL) "
            f"{verb} new since scan {lesion.since + 1}. Check it on the latest scan.",
            Severity.REVIEW if is_new or lesion.measurable else Severity.NOTE,
            lesion.structure,
            position_lps_mm=tuple(lesion.position_lps_mm),
        )


def growth_flags(
    lesions: Iterable[TrackedLesion], responses: Iterable[Response], labels: Mapping[str, str]
) -> Iterator[Flag]:
    """Name each lesion whose growth the total of its structure hides."""
    hidden = {response.structure for response in responses if response.verdict != Trend.PROGRESSION}
    for lesion in lesions:
        if lesion.structure in hidden and lesion.may_progress():
            place = place_text(lesion.side, lesion.lobe, lesion.position_lps_mm)
            message = (
                f"Lesion {lesion.id} ({labels[lesion.structure]}, {place}) has probably grown, to "
                f"{lesion.latest_ml:.2f} mL. Check it on the latest scan."
            )
            yield Flag(
                "lesion_grown",
                message,
                structure=lesion.structure,
                position_lps_mm=tuple(lesion.position_lps_mm),
            )


def resection_flags(lesions: Iterable[TrackedLesion]) -> Iterator[Flag]:
    """Surgery may leave no sign in a single scan, but a large lesion seldom vanishes without it."""
    for lesion in lesions:
        if lesion.status == Status.GONE and lesion.earlier_ml >= RESECTED_ML:
            message = (
                f"Lesion {lesion.id}, of {lesion.earlier_ml:.1f} mL, has gone. If it was removed, this "
                "comparison spans surgery: name a scan after that as the baseline."
            )
            yield Flag("may_span_surgery", message, Severity.NOTE, lesion.structure)
