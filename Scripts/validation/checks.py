"""The bounds after checked slices: fitted and tested with references that stand in for the reader."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from Scripts.validation.hospitals import LEVEL
from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.assess.calibration.sites import SiteOffset
from SegmentationUncertaintyLib.assess.measures.evidence import evidence_of
from SegmentationUncertaintyLib.assess.measures.findings import Findings, with_derived
from SegmentationUncertaintyLib.assess.measures.profiles import fine_changes, near_outline
from SegmentationUncertaintyLib.assess.quality.proposals import checks_of
from SegmentationUncertaintyLib.assess.truths.check_fits import COUNTS, CheckFit, kind_of
from SegmentationUncertaintyLib.assess.truths.difficulty import difficulty, values_at
from SegmentationUncertaintyLib.assess.truths.slices import SliceErrors, most_telling
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.quantities import VOLUME, Key
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row
from SegmentationUncertaintyLib.workflows.evaluation.fitting import FOLDS

# A reader's own repeatability, as a standard deviation: all outlines this share of a voxel further out or in.
REPEATABILITY = SiteOffset("shell", 0.0, 0.08)
MOST_SLICES = max(COUNTS)
# So few patients may fall short of the level by chance, so a hospital need only come near it.
LEAST_OF_A_HOSPITAL, HOSPITAL_LEVEL = 15, 0.87
EXACT = "draws as the reference"
READERS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    EXACT: lambda shown, true: true,
    "leaves thin pieces": lambda shown, true: np.where(fine_changes(shown, true), shown, true),
    "leaves all within a voxel": lambda shown, true: np.where(near_outline(shown), shown, true),
}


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

    def bounds(self, fit: CheckFit) -> np.ndarray:
        known = fit.errors[kind_of(self.count, is_fine=self.is_fine)]
        model = known.get(str(self.key)) or known[self.key.quantity]
        return model.true_values(self.value, self.features, LEVEL, np.array([-1, 1])).clip(min=0)


def outcomes_of(
    prediction: Prediction, findings: Findings, references: Mapping[Part, np.ndarray], patient: str, site: str
) -> Iterator[Outcome]:
    """Each reader checks the proposed slices. The value is the volume that the segmentation is then given."""
    evidence: dict[tuple[str, int], dict] = defaultdict(dict)
    for phase, samples in prediction.phases.items():
        checks, grid = checks_of(prediction, phase), samples.grid
        order = most_telling(map(SliceErrors, checks.profiles.values()), MOST_SLICES)
        planes = {
            name: _cropped(part.on_grid(part.estimate, grid)[order], references[name, phase][order])
            for name, part in samples.structures.items()
            if (name, phase) in references
        }
        for reader, draw in READERS.items():
            drawn_ml, fine = (
                {name: np.zeros(grid.shape[0]) for name in planes},
                defaultdict[str, list[int]](list),
            )
            for count, index in enumerate(order, 1):
                for name, (shown, true) in planes.items():
                    drawn = draw(shown[count - 1], true[count - 1])
                    drawn_ml[name][index] = drawn.sum() * grid.voxel_ml
                    fine[name] += [index + 1] * bool(fine_changes(shown[count - 1], drawn).any())
                so_far = replace(checks, slices=[each + 1 for each in order[:count]], fine=fine)
                evidence[reader, count] |= {
                    (name, phase): own for name, own in evidence_of(so_far, drawn_ml).items()
                }

    voxel_ml = next(iter(prediction.phases.values())).grid.voxel_ml
    true_ml = {Key(*part, VOLUME.name): np.array(mask.sum() * voxel_ml) for part, mask in references.items()}
    for (reader, count), found in (item for item in evidence.items() if item[0][1] in COUNTS):
        centres_ml = findings.centres_ml | {part: own.learnt.volumes_ml.sum() for part, own in found.items()}
        checked = replace(findings, centres_ml=centres_ml, evidence=found)
        features, values = (
            difficulty(checked),
            values_at(checked, {part: np.array(ml) for part, ml in centres_ml.items()}),
        )
        for key, true in with_derived(findings.study, true_ml).items():
            is_fine = all(own.is_fine for part, own in found.items() if key.phase in (None, part[1]))
            yield Outcome(
                patient, site, key, reader, count, is_fine, float(values[key]), features[key], float(true)
            )


def _cropped(shown: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    box = (slice(None), *bounding_box(shown | true, 2)[1:])
    return shown[box], true[box]


def fit_checks(outcomes: Sequence[Outcome], population: str, *, for_any_structure: bool = False) -> CheckFit:
    """A reader who corrects nothing small gets the bounds of the kind of such reader that errs most."""
    groups = defaultdict(list)
    for own in outcomes:
        # Slices that can show nothing of a structure give no confidence interval.
        if (
            own.count in COUNTS
            and own.features["unchecked"]
            and (own.key.quantity == VOLUME.name or not for_any_structure)
        ):
            groups[own.count, own.key.quantity if for_any_structure else str(own.key), own.reader].append(own)
    errors: dict[str, dict[str, ErrorModel]] = defaultdict(dict)
    for (count, name, reader), group in groups.items():
        differences = np.array([own.true - own.value for own in group])
        scores = np.abs(differences) / [own.features["unchecked"] for own in group]
        scores = np.sort(scores * _for_any_hospital(scores, np.array([own.site for own in group])))
        model = ErrorModel({"unchecked": 1.0}, 0.0, scores.round(2).tolist(), offset=REPEATABILITY)
        known = errors[kind_of(count, is_fine=reader == EXACT)]
        known[name] = max(known.get(name, model), model, key=lambda each: np.quantile(each.scores, LEVEL))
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


def tested(outcomes: Sequence[Outcome], fit_for: Callable[[Outcome], CheckFit]) -> tuple[float, float]:
    """Return the coverage and the median width, in points or in percent of the true volume."""
    lower, upper = np.transpose([own.bounds(fit_for(own)) for own in outcomes])
    true = np.array([own.true for own in outcomes])
    widths = (
        upper - lower
        if outcomes[0].key.quantity != VOLUME.name
        else 100 * (upper - lower)[true > 0] / true[true > 0]
    )
    return float(np.mean((lower <= true) & (true <= upper))), float(np.median(widths))


def check_row(label: str, outcomes: Sequence[Outcome], fit_for: Callable[[Outcome], CheckFit]) -> Row:
    def of(reader: str, count: int) -> tuple[float, float]:
        return tested([own for own in outcomes if (own.reader, own.count) == (reader, count)], fit_for)

    row: Row = {"quantity": label, "coverage": of(EXACT, 3)[0], "width after 3": of(EXACT, 3)[1]}
    coarse = [of(reader, 3) for reader in READERS if reader != EXACT]
    return row | {
        "after 6": of(EXACT, 6)[1],
        "coverage after 6": of(EXACT, 6)[0],
        "coarse readers: lowest coverage": min(held for held, _ in coarse),
        "their width": max(width for _, width in coarse),
    }
