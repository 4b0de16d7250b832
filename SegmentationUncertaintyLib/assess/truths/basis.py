"""Which error model a quantity's truths are drawn from, and whether a calibration vouches for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from SegmentationUncertaintyLib.assess.calibration.calibration import Calibration, Origin
from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel, Features, patients_needed
from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.assess.truths.fallback import Fallback
from SegmentationUncertaintyLib.core.quantities import VOLUME, Key


class Unknown(NamedTuple):
    """`reason` follows "because". A case that `is_unfamiliar` may err more than the calibration's did."""

    reason: str
    is_unfamiliar: bool = True


@dataclass(frozen=True, eq=False)
class Basis:
    """`models` come with their inflations. `reasons` tell why the `calibration` cannot vouch for them.

    After checks, the models are those of a `readers` population instead.
    """

    calibration: Calibration | None
    models: list[tuple[ErrorModel, float]]
    reasons: list[str]
    readers: str | None = None

    @property
    def population(self) -> str | None:
        return self.readers or (self.calibration.population if self.calibration else None)

    def true_values(self, value: float, features: Features, level: float, errors: np.ndarray) -> np.ndarray:
        drawn = [model.true_values(value, features, level, times * errors) for model, times in self.models]
        return furthest(drawn, errors)


def furthest(drawn: Sequence[np.ndarray], errors: np.ndarray) -> np.ndarray:
    """Of several draws for the same errors, take the one that reaches furthest on each side."""
    return np.where(errors < 0, np.min(drawn, axis=0), np.max(drawn, axis=0))


def too_few(level: float) -> str:
    return f"a level of {100 * level:g}% needs a calibration on {patients_needed(level)} patients or more"


def basis_of(
    key: Key, findings: Findings, calibrations: Sequence[Calibration], level: float, fallback: Fallback
) -> Basis:
    """Take the first of `calibrations` that has the quantity. Without one, only a volume has a model."""
    knowing = [calibration for calibration in calibrations if str(key) in calibration.errors]
    if not knowing:
        models = [(fallback.errors[findings.method.errs_like], 1.0)] if key.quantity == VOLUME.name else []
        return Basis(None, models, ["no calibration covers this structure and method"])

    def model_of(calibration: Calibration) -> tuple[ErrorModel, float]:
        is_unfamiliar = any(unknown.is_unfamiliar for unknown in unknowns(findings, calibration, key, level))
        return calibration.errors[str(key)], fallback.inflation if is_unfamiliar else 1.0

    first, found = knowing[0], list(unknowns(findings, knowing[0], key, level))
    models = [model_of(first)]
    if first.origin == Origin.SITE and found:
        # A site's calibration that does not apply must not undercut the one that is used without it.
        models += [model_of(other) for other in knowing if other.origin != Origin.SITE][:1]
    return Basis(first, models, [unknown.reason for unknown in found])


def unknowns(findings: Findings, calibration: Calibration, key: Key, level: float) -> Iterator[Unknown]:
    ours, theirs = findings.conditions, calibration.conditions
    # An answer leaves the contours ours, and the intervals hold no less often after it.
    if not all(edit.is_answer for edit in findings.edits):
        yield Unknown("the segmentation was edited", is_unfamiliar=False)
    if findings.post_operative != calibration.post_operative:
        yield Unknown(
            f"the calibration has {'no' if findings.post_operative else 'only'} post-operative scans"
        )
    if ours.same_model(theirs):
        # The samples' disagreement is a mean over pairs, and so has the same expectation for any number.
        for name in (name for name, value in ours.settings.items() if value != theirs.settings[name]):
            yield Unknown(f"the setting {name} is not the calibrated one", is_unfamiliar=name != "samples")
        if calibration.exceeded(findings.image_quality):
            yield Unknown("the image is unlike those of the calibration")
    elif calibration.origin == Origin.SITE:
        yield Unknown(f"the calibration is for another {ours.differing(theirs)}, so calibrate again")
    else:
        yield Unknown("this method and model have not been calibrated")
    if set(ours.inputs) != set(theirs.inputs):
        yield Unknown(f"there is no calibration for {', '.join(ours.inputs)} as the inputs")
    sizes_ml = findings.first_volumes_ml
    if any(
        not least <= sizes_ml.get(name, least) <= most
        for name, (least, most) in calibration.size_limits_ml.items()
    ):
        yield Unknown("a structure is smaller or larger than any of the calibration's")
    if findings.has_failed:
        yield Unknown("the input failed its checks")
    if len(calibration.errors[str(key)].scores) < patients_needed(level):
        yield Unknown(too_few(level))
