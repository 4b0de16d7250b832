"""The bounds after checked slices: fitted and tested with references that stand in for the reader."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from Scripts.validation.hospitals import LEVEL
from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.assess.calibration.sites import SiteOffset
from SegmentationUncertaintyLib.assess.measures.evidence import Doubts, SliceEvidence, evidence_of
from SegmentationUncertaintyLib.assess.measures.findings import Findings, with_derived
from SegmentationUncertaintyLib.assess.measures.profiles import fine_changes, near_outline
from SegmentationUncertaintyLib.assess.quality.proposals import checks_of
from SegmentationUncertaintyLib.assess.truths.after_checks import parts_of
from SegmentationUncertaintyLib.assess.truths.check_fits import COUNTS, CheckFit, kind_of
from SegmentationUncertaintyLib.assess.truths.difficulty import difficulty, values_at
from SegmentationUncertaintyLib.assess.truths.slices import SliceErrors, most_telling
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import Part, Phase
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.quantities import VOLUME, Key
from SegmentationUncertaintyLib.workflows.correction.learning import Learner
from SegmentationUncertaintyLib.workflows.evaluation.fitting import FOLDS

# A reader's own repeatability, as a standard deviation: all outlines this share of a voxel further out or in.
REPEATABILITY = SiteOffset("shell", 0.0, 0.08)
# A reader who corrects nothing small also lets their hospital's offset stand, which a few others cannot tell.
UNSEEN_OFFSET = SiteOffset("shell", 0.0, 0.25)
MOST_SLICES = max(COUNTS)
# So few patients may fall short of the level by chance, so a hospital need only come near it.
LEAST_OF_A_HOSPITAL, HOSPITAL_LEVEL = 15, 0.87
EXACT = "draws as the reference"
READERS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    EXACT: lambda shown, true: true,
    "leaves thin pieces": lambda shown, true: np.where(fine_changes(shown, true), shown, true),
    "leaves all within a voxel": lambda shown, true: np.where(near_outline(shown), shown, true),
}


class Range(NamedTuple):
    patient: str
    key: Key
    lower: float
    upper: float
    true: float


@dataclass(frozen=True)
class Outcome:
    """One quantity of one patient, after a reader has checked `count` slices in each phase."""

    patient: str
    site: str
    key: Key
    reader: str
    count: int
    is_fine: bool
    value: float
    features: dict[str, float]
    true: float

    def bounded(self, fit: CheckFit) -> Range:
        known = fit.errors[kind_of(self.count, is_fine=self.is_fine)]
        model = known.get(str(self.key)) or known[self.key.quantity]
        lower, upper = model.true_values(self.value, self.features, LEVEL, np.array([-1, 1])).clip(min=0)
        return Range(self.patient, self.key, lower, upper, self.true)


def outcomes_of(
    prediction: Prediction, findings: Findings, references: Mapping[Part, np.ndarray], patient: str, site: str
) -> Iterator[Outcome]:
    """Each reader checks the proposed slices. The value is the volume that the segmentation is then given."""
    evidence: dict[tuple[str, int], dict[Part, SliceEvidence]] = defaultdict(dict)
    for phase in prediction.phases:
        for reader, count, name, own in _evidence(prediction, phase, references):
            evidence[reader, count][name, phase] = own

    voxel_ml = next(iter(prediction.phases.values())).grid.voxel_ml
    true_ml = {Key(*part, VOLUME.name): np.array(mask.sum() * voxel_ml) for part, mask in references.items()}
    for (reader, count), found in evidence.items():
        centres_ml = findings.centres_ml | {part: own.volumes_ml.sum() for part, own in found.items()}
        checked = replace(findings, centres_ml=centres_ml, evidence=found)
        features, values = (
            difficulty(checked),
            values_at(checked, {part: np.array(ml) for part, ml in centres_ml.items()}),
        )
        for key, true in with_derived(findings.study, true_ml).items():
            is_fine = all(found[part].is_fine for part in parts_of(key, findings.study))
            doubts = {name: features[key][name] for name in Doubts._fields}
            yield Outcome(patient, site, key, reader, count, is_fine, float(values[key]), doubts, float(true))


def _evidence(
    prediction: Prediction, phase: Phase, references: Mapping[Part, np.ndarray]
) -> Iterator[tuple[str, int, str, SliceEvidence]]:
    checks, samples = checks_of(prediction, phase), prediction.phases[phase]
    order, grid = most_telling(map(SliceErrors, checks.profiles.values()), MOST_SLICES), samples.grid
    for name, part in samples.structures.items():
        if (true := references.get((name, phase))) is None:
            continue
        learner, shown = (
            Learner(part, grid, prediction.backdrops[phase].values()),
            part.on_grid(part.estimate, grid),
        )
        _, rows, columns = bounding_box(shown | true, 2)
        for reader, draw in READERS.items():
            drawn, fine = shown.copy(), list[int]()
            for count, index in enumerate(order, 1):
                plane = index, rows, columns
                drawn[plane] = draw(shown[plane], true[plane])
                fine += [index + 1] * bool(fine_changes(shown[plane], drawn[plane]).any())
                if count in COUNTS:
                    learnt = learner.learn(drawn[learner.box], order[:count])
                    so_far = replace(
                        checks,
                        slices=[each + 1 for each in order[:count]],
                        fine={name: fine},
                        lessons={name: learnt[0]} if learnt else {},
                    )
                    drawn_ml = np.count_nonzero(drawn, axis=(1, 2)) * grid.voxel_ml
                    yield reader, count, name, evidence_of(so_far, {name: drawn_ml})[name]


def fit_checks(outcomes: Sequence[Outcome], population: str, *, for_any_structure: bool = False) -> CheckFit:
    """The bounds for a reader who corrects nothing small suit the kind of such reader that errs most."""
    groups = defaultdict(list)
    for own in outcomes:
        # Slices that can show nothing of a structure give no confidence interval.
        is_telling = own.features["by_area"] and own.is_fine == (own.reader == EXACT)
        if is_telling and (own.key.quantity == VOLUME.name or not for_any_structure):
            name = own.key.quantity if for_any_structure else str(own.key)
            groups[kind_of(own.count, is_fine=own.is_fine), name].append(own)
    errors: dict[str, dict[str, ErrorModel]] = defaultdict(dict)
    for (kind, name), group in groups.items():
        features, differences = (
            [own.features for own in group],
            np.array([own.true - own.value for own in group]),
        )
        # Each error counts in both directions, since the segmentation itself is moved to the centre.
        weights = ErrorModel.fit(features * 2, np.r_[differences, -differences]).weights
        scores = np.abs(differences) / [np.dot([*own.values()], [*weights.values()]) for own in features]
        scores *= _for_any_hospital(scores, np.array([f"{own.site} {own.reader}" for own in group]))
        rounded = {feature: float(f"{weight:.3g}") for feature, weight in weights.items()}
        offset = REPEATABILITY if group[0].is_fine else UNSEEN_OFFSET
        errors[kind][name] = ErrorModel(rounded, 0.0, np.sort(scores).round(2).tolist(), offset=offset)
    return CheckFit(population.format(len({own.patient for own in outcomes})), dict(errors))


def _for_any_hospital(scores: np.ndarray, sites: np.ndarray) -> float:
    """Return the factor by which the scores of all patients suit the hospital that errs most."""
    large = [site for site in set(sites.tolist()) if np.sum(sites == site) >= LEAST_OF_A_HOSPITAL]
    radii = [
        np.quantile(scores, LEVEL),
        *(np.quantile(scores[sites == site], HOSPITAL_LEVEL) for site in large),
    ]
    return float(max(radii) / radii[0])


def by_patient(outcomes: Sequence[Outcome]) -> Callable[[Outcome], CheckFit]:
    """Give each outcome a fit that was made without its patient."""
    patients, fits = sorted({own.patient for own in outcomes}), dict[str, CheckFit]()
    for fold in range(FOLDS):
        left_out = set(patients[fold::FOLDS])
        fits |= dict.fromkeys(
            left_out, fit_checks([own for own in outcomes if own.patient not in left_out], "")
        )
    return lambda own: fits[own.patient]


def tested(ranges: Sequence[Range]) -> tuple[float, float]:
    """Return the coverage and the median width, in points or in percent of the true volume."""
    lower, upper, true = np.transpose([(own.lower, own.upper, own.true) for own in ranges])
    is_volume = ranges[0].key.quantity == VOLUME.name
    widths = 100 * (upper - lower)[true > 0] / true[true > 0] if is_volume else upper - lower
    return float(np.mean((lower <= true) & (true <= upper))), float(np.median(widths))
