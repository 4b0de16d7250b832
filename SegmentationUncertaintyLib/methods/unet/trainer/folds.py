"""Splitting patients among the members of an ensemble."""

from collections.abc import Mapping

import numpy as np

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.methods.unet.settings import Fold

VALIDATION_SHARE = 0.05
MIN_MEMBERS_FOR_PAIRS = 4


def plan_folds(groups: Mapping[str, str], members: int, seed: int) -> tuple[Fold, ...]:
    """Split the patients, the keys of `groups`, so that each group spreads evenly over the folds.

    With four members or more, every patient is unseen by exactly two, so that their disagreement can be
    measured on it. A smaller ensemble holds out one common fifth of the patients.
    """
    rng = np.random.default_rng(seed)
    patients = sorted((str(name) for name in rng.permutation(sorted(groups))), key=groups.__getitem__)
    part_count = members if members >= MIN_MEMBERS_FOR_PAIRS else 5
    if len(patients) < part_count:
        raise InputError(
            f"Training needs at least {part_count} patients to hold some out, and there are {len(patients)}."
        )
    folds = []
    for member in range(members):
        parts = (member, (member + 1) % members) if members >= MIN_MEMBERS_FOR_PAIRS else (0,)
        unseen = [patient for index, patient in enumerate(patients) if index % part_count in parts]
        others = sorted(set(patients) - set(unseen))
        validation = rng.choice(others, max(round(VALIDATION_SHARE * len(others)), 1), replace=False)
        training = tuple(patient for patient in others if patient not in validation)
        folds.append(Fold(training, tuple(sorted(validation.tolist())), tuple(sorted(unseen))))
    return tuple(folds)
