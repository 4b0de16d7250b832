"""Whether two results can be compared, and how much of their error is shared."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from SegmentationUncertaintyLib.change.matching import Anatomy, Match, match
from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.summary import Summary, Verdict

SAME_SCAN_LIKENESS = 0.999
VOXEL_SIZE_FACTOR = 1.5


@dataclass(frozen=True, eq=False)
class Visit:
    """One result. Scans are numbered from 1."""

    number: int
    summary: Summary
    sampled: Prediction


@dataclass(frozen=True, eq=False)
class Pairing:
    """An earlier result against the latest. `repeated` is the correlation of their errors."""

    match: Match | None
    same_patient: bool
    repeated: float
    flags: list[Flag]


def pairings(visits: list[Visit]) -> Iterator[Pairing]:
    """Set each earlier result against the latest."""
    *earlier_visits, latest = visits
    phase, rules = latest.summary.phases[0], latest.sampled.study.follow_up
    anatomy = lru_cache(maxsize=2)(lambda visit, name: Anatomy(visit.sampled.backdrops[phase][name]))
    for earlier in earlier_visits:
        scans = f"Scans {earlier.number} and {latest.number}"
        shared = [
            name for name in latest.sampled.backdrops[phase] if name in earlier.sampled.backdrops[phase]
        ]
        name = rules.matched_on if rules.matched_on in shared else next(iter(shared), None)
        found = match(anatomy(earlier, name), anatomy(latest, name)) if name else None
        same_patient = bool(found and found.likeness >= rules.same_patient_likeness)

        flags = []
        if not found:
            message = f"{scans} have no sequence in common, so check yourself that they are of one patient."
            flags.append(Flag("patient_unchecked", message))
        elif not same_patient:
            message = (
                f"{scans} may be of different patients: their anatomy does not match. Check which they are."
            )
            flags.append(Flag("different_patients", message))
        elif found.likeness > SAME_SCAN_LIKENESS:
            flags.append(Flag("same_scan", f"{scans} seem to be one and the same image.", Severity.NOTE))
        if rules.finds_lesions and not same_patient:
            message = f"{scans} could not be laid over each other, so look for new lesions yourself."
            flags.append(Flag("lesions_unchecked", message))
        if unlike := list(_method_differences(earlier, latest)):
            message = (
                f"{scans} differ in {' and '.join(unlike)}, which alone can change a volume. The ranges are "
                "wider for it. Analyse both alike if you can."
            )
            flags.append(Flag("different_methods", message))
        # What widens only one of the two bounds is no error that they share.
        shares_error = same_patient and not unlike and earlier.summary.intervals == latest.summary.intervals
        yield Pairing(found, same_patient, rules.error_correlation if shares_error else 0.0, flags)


def visit_flags(visit: Visit) -> Iterator[Flag]:
    """Carry a result's own verdict over."""
    verdict = visit.summary.qc.verdict
    if verdict == Verdict.FAIL:
        message = f"Scan {visit.number} failed its checks. See its report, then correct it or leave it out."
        yield Flag("scan_failed", message, Severity.FAIL)
    elif verdict == Verdict.REVIEW:
        yield Flag("scan_needs_review", f"The contours of scan {visit.number} need review. See its report.")


def _method_differences(earlier: Visit, later: Visit) -> Iterator[str]:
    first, second = earlier.sampled.conditions, later.sampled.conditions
    if first.method != second.method:
        yield "method"
    elif first.model != second.model:
        yield "model"
    elif first.settings | {"samples": 0} != second.settings | {"samples": 0}:
        yield "settings"
    if first.inputs != second.inputs:
        yield "input sequences"
    if bool(earlier.sampled.edits) != bool(later.sampled.edits):
        yield "being edited"
    if earlier.sampled.post_operative != later.sampled.post_operative:
        yield "being post-operative"
    sizes_mm = [next(iter(one.sampled.phases.values())).grid.spacing_mm.max() for one in (earlier, later)]
    if max(sizes_mm) > VOXEL_SIZE_FACTOR * min(sizes_mm):
        yield "slice thickness"
