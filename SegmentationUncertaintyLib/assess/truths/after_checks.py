"""The error model of a quantity once a reader has checked slices."""

from SegmentationUncertaintyLib.assess.calibration.conformal import patients_needed
from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.assess.truths.basis import Basis, too_few
from SegmentationUncertaintyLib.assess.truths.check_fits import ANY_STUDY, COUNTS, kind_of, shipped_check_fits
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.quantities import Derived, Key
from SegmentationUncertaintyLib.core.study import Study

TELLS_NOTHING = 0.99


def parts_of(key: Key, study: Study) -> list[Part]:
    quantity = study.quantity(key)
    return [source[:2] for source in (quantity.sources if isinstance(quantity, Derived) else [key])]


def after_checks(unchecked: Basis, key: Key, findings: Findings, level: float) -> Basis:
    parts = parts_of(key, findings.study)
    if not (evidence := [findings.evidence[part] for part in parts if part in findings.evidence]):
        return unchecked
    if len(evidence) < len(parts):
        return Basis(None, [], ["slices were checked in only one phase"])

    fits, count = shipped_check_fits(), min(own.count for own in evidence)
    fit = fits.get(findings.study.name, fits[ANY_STUDY])
    kind = kind_of(count, is_fine=all(own.is_fine for own in evidence))
    if str(key) not in fit.errors[kind]:
        fit = fits[ANY_STUDY]
    if not (model := fit.errors[kind].get(str(key), fit.errors[kind].get(key.quantity))):
        return Basis(None, [], ["no calibration covers this quantity after checks"])
    checked = {(checks.phase, number) for checks in findings.checks for number in checks.slices}
    edits = (edit for edit in findings.edits if not edit.is_answer)
    remaining = max(own.remaining_share for own in evidence)
    untested = {
        "the checked slices are not the proposed ones": not all(own.is_as_proposed for own in evidence),
        f"fewer than {COUNTS[0]} slices were checked": count < COUNTS[0],
        "the checked slices show nothing of a structure": remaining > TELLS_NOTHING,
        "the checked slices do not lie as the scan's own do": findings.slice_axis != 0,
    }
    voiding = {
        f"the calibration ends at {COUNTS[-1]} checked slices": count > COUNTS[-1],
        "slices were edited that were not checked": any(
            not checked >= {(edit.phase, number) for number in edit.slices or [0]} for edit in edits
        ),
        "the calibration has no post-operative scans": findings.post_operative,
        "the input failed its checks": findings.has_failed,
        too_few(level): len(model.scores) < patients_needed(level),
    }
    models = [(model, 1.0)]
    if any(untested.values()):
        # Then the bounds narrow only by the share of the doubt that these slices could have settled.
        models += [(own, times * remaining) for own, times in unchecked.models]
    reasons = [reason for reason, applies in (untested | voiding).items() if applies]
    return Basis(None, models, reasons, fit.population)
