"""Who trains which member, and how often each kind of example is met."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from Scripts.brain_model.data import SLICES_PATIENT
from Scripts.brain_model.simulation.lesions import donor_from, random_lesion, with_lesions
from Scripts.brain_model.simulation.mimics import with_mimics
from Scripts.brain_model.simulation.painting import NON_ENHANCING, T1C
from Scripts.brain_model.simulation.surgery import resected, with_clots
from SegmentationUncertaintyLib.methods.unet.settings import Fold
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput

SHARES = {
    "brain": 0.33,
    "lgg": 0.19,
    "treated": 0.05,
    "slices": 0.06,
    "healthy": 0.03,
    "brain with lesions": 0.16,
    "lgg with lesions": 0.05,
    "healthy with lesions": 0.05,
    "treated with lesions": 0.01,
    "brain with a cavity": 0.035,
    "brain with blood": 0.035,
}
VALIDATING = {"lgg": 3, "healthy": 1}
LESIONS_PER_BRAIN = 40
LESION_ML = (0.08, 1.5)
VESSELS_PER_BRAIN = 60
GHOSTS_PER_BRAIN = 14
CLOTS_PER_BRAIN = 10
LEAST_RESECTED_ML = 3.0

Kinded = tuple[str, LabelledInput]


def extended(folds: Sequence[Fold], groups: Mapping[str, str]) -> tuple[Fold, ...]:
    """Deal the patients that `folds` lack to the same pairs of members, each group evenly."""
    rng = np.random.default_rng(0)
    new = sorted(groups.keys() - folds[0].patients - {SLICES_PATIENT})
    dealt = sorted(map(str, rng.permutation(new)), key=groups.__getitem__)
    grown = []
    for member, fold in enumerate(folds):
        unseen = {*dealt[member :: len(folds)], *dealt[(member + 1) % len(folds) :: len(folds)]}
        others = [patient for patient in map(str, rng.permutation(new)) if patient not in unseen]
        validation = {
            patient
            for kind, count in VALIDATING.items()
            for patient in [patient for patient in others if groups[patient].startswith(kind)][:count]
        }
        added = ({*others, SLICES_PATIENT} - validation, validation, unseen)
        kept = (fold.training, fold.validation, fold.unseen)
        grown.append(Fold(*(tuple(sorted({*old, *more})) for old, more in zip(kept, added, strict=True))))
    return tuple(grown)


def simulated(real: Sequence[Kinded], folds: Sequence[Fold]) -> Iterator[Kinded]:
    """Paint findings into the real examples. A member meets a donor only if it trains on that patient."""

    def trained(patient: str) -> set[int]:
        return {member for member, fold in enumerate(folds) if patient in fold.training}

    validating = {patient for fold in folds for patient in fold.validation}
    donors = [(trained(example.patient), donor) for _, example in real if (donor := donor_from(example))]
    for number, (kind, host) in enumerate(real):
        has_contrast = host.stack.channels[T1C].any()
        if host.patient in validating or f"{kind} with lesions" not in SHARES or not has_contrast:
            continue
        rng, grid = np.random.default_rng(number), host.stack.grid
        allowed = [donor for members, donor in donors if trained(host.patient) <= members]
        volumes_ml = [np.exp(rng.uniform(*np.log(LESION_ML))) for _ in range(LESIONS_PER_BRAIN)]
        lesions = [random_lesion(allowed, volume_ml, grid, rng) for volume_ml in volumes_ml]
        # Side by side, so that only their looks tell them apart.
        mimicking = with_mimics(host, VESSELS_PER_BRAIN, GHOSTS_PER_BRAIN, rng)
        yield f"{kind} with lesions", with_lesions(mimicking, lesions, rng)[0]
        if kind == "brain":
            yield "brain with blood", with_clots(host, CLOTS_PER_BRAIN, rng)
            if np.count_nonzero(host.classes >= NON_ENHANCING) * grid.voxel_ml >= LEAST_RESECTED_ML:
                yield "brain with a cavity", resected(host, rng)


def weighted(examples: Sequence[Kinded], shares: Mapping[str, float] = SHARES) -> list[LabelledInput]:
    """Give each kind its share. All members train on all slices, and on about 60% of the rest."""
    counts = Counter(kind for kind, _ in examples)
    return [
        replace(example, weight=shares[kind] / counts[kind] * (0.6 if kind == "slices" else 1))
        for kind, example in examples
    ]
