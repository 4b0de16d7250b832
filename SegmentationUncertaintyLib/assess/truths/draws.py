"""Seeded draws of what a careful reader would measure. Every range and every chance is read off them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import stdtrit

from SegmentationUncertaintyLib.assess.calibration.calibration import Calibration
from SegmentationUncertaintyLib.assess.measures.evidence import Doubts
from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.assess.truths.after_checks import after_checks
from SegmentationUncertaintyLib.assess.truths.basis import basis_of
from SegmentationUncertaintyLib.assess.truths.difficulty import Extent, difficulty, extent_of, values_at
from SegmentationUncertaintyLib.assess.truths.fallback import Fallback
from SegmentationUncertaintyLib.assess.truths.hidden import scale_factors, with_hidden
from SegmentationUncertaintyLib.core.quantities import VOLUME, Key

DRAWS = 4001
TAIL_DEGREES = 5


@dataclass(frozen=True, eq=False)
class Truth:
    """Draws of one true number, beside the `value` that was measured.

    One that `is_adjusted` follows a site's readers, even where that leaves the value out of its bounds. One
    that is `partly_hidden` allows for what the image does not show.
    """

    value: float
    draws: np.ndarray
    is_adjusted: bool = False
    partly_hidden: bool = False

    def bounds(self, level: float) -> tuple[float, float]:
        lower, upper = np.quantile(self.draws, [(1 - level) / 2, (1 + level) / 2]).tolist()
        return (lower, upper) if self.is_adjusted else (min(lower, self.value), max(upper, self.value))

    def chance_below(self, cutoff: float) -> float:
        return float(np.mean(self.draws < cutoff))


NOTHING = Truth(0.0, np.zeros(DRAWS))


class Truths:
    """Draw n of all `quantities` is what one reader would report. They hold at one `level`."""

    def __init__(
        self, findings: Findings, calibrations: Sequence[Calibration], level: float, fallback: Fallback
    ) -> None:
        self.findings, self.calibrations, self.level = findings, calibrations, level
        self.bases = {
            key: after_checks(basis_of(key, findings, calibrations, level, fallback), key, findings, level)
            for key in findings.values
        }
        self._features = difficulty(findings)
        centres = values_at(findings, {part: np.array(ml) for part, ml in findings.centres_ml.items()})

        def drawn(key: Key, errors: np.ndarray) -> np.ndarray:
            return self.bases[key].true_values(float(centres[key]), self._features[key], level, errors)

        self._errors = {
            part: np.random.default_rng(10 + number).permutation(standard_errors(level))
            for number, part in enumerate(findings.agreements)
        }
        self._seen_ml = {part: drawn(Key(*part, VOLUME.name), own) for part, own in self._errors.items()}
        largest_ml = {
            name: most for known in calibrations[::-1] for name, (_, most) in known.size_limits_ml.items()
        }
        self._whole_ml = with_hidden(findings, self._seen_ml, self._errors, largest_ml)
        seen, whole = values_at(findings, self._seen_ml), values_at(findings, self._whole_ml)
        self.quantities: dict[Key, Truth] = {}
        for key, basis in self.bases.items():
            draws, hidden = seen[key], whole[key] - seen[key]
            if key.quantity != VOLUME.name and basis.models:
                # The volumes' errors partly cancel in a formula, by as much as its own calibration has seen.
                draws = drawn(key, standard_errors(level)[draws.argsort(kind="stable").argsort()])
            value, limits = float(findings.values[key][0]), findings.study.quantity(key).limits
            # A site's offset is known only for the contours that its calibration was made with.
            applies = not (basis.reasons or hidden.any()) and np.isclose(centres[key], value)
            is_adjusted = bool(applies and basis.calibration and basis.calibration.removes_offset)
            self.quantities[key] = Truth(
                value, np.clip(draws + hidden, *limits), is_adjusted, bool(hidden.any())
            )

    def of_lesion(self, structure: str, lesion: Extent, chance: float) -> Truth:
        """A lesion is real with this `chance`. Its smallest draws are those in which it is false."""
        truth = self.of_real_lesion(structure, lesion)
        is_false = truth.draws.argsort(kind="stable").argsort() < (1 - chance) * DRAWS
        return replace(truth, draws=np.where(is_false, 0, truth.draws))

    def of_real_lesion(self, structure: str, lesion: Extent) -> Truth:
        """A lesion takes its share of its structure's error, and a sole one takes all of it."""
        findings, part, key = self.findings, (structure, None), Key(structure, None, VOLUME.name)
        whole, truth = extent_of(findings, part), self.quantities[key]
        share = min(lesion.area_mm2 / whole.area_mm2, 1) if whole.area_mm2 else 1
        own = lesion._replace(
            volume_ml=max(lesion.volume_ml + share * (whole.volume_ml - truth.value), 0),
            disputed_ml=max(lesion.disputed_ml, share * whole.disputed_ml),
            hesitant_ml=share * whole.hesitant_ml,
            # The checked slices may have missed it, so that its errors need not cancel as the whole's do.
            after_checks_ml=Doubts(*np.sqrt(share) * np.array(whole.after_checks_ml)),
        )
        features = {"constant": share, **own.features(findings.finest_spacing_mm)}
        seen_ml = self.bases[key].true_values(own.volume_ml, features, self.level, self._errors[part])
        scale = scale_factors(findings, next(iter(self._errors.values())))
        draws = scale * seen_ml.clip(min=0) + share * (self._whole_ml[part] - scale * self._seen_ml[part])
        return Truth(lesion.volume_ml, draws.clip(min=0), truth.is_adjusted, truth.partly_hidden)


@cache
def standard_errors(level: float) -> np.ndarray:
    """Return evenly likely errors, ascending, of which a share `level` lies between -1 and 1."""
    errors = stdtrit(TAIL_DEGREES, (np.arange(DRAWS) + 0.5) / DRAWS)
    return np.asarray(errors / np.quantile(errors, (1 + level) / 2))
