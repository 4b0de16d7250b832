from collections import Counter

import pytest

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.methods.unet.trainer.folds import plan_folds


@pytest.mark.parametrize(("patients", "members"), [(6, 6), (23, 4), (69, 6), (100, 10)])
def test_every_patient_is_unseen_by_two_members_and_has_one_role_in_each(patients, members):
    groups = {f"p{number}": f"group{number * 3 // patients}" for number in range(patients)}
    folds = plan_folds(groups, members, seed=patients)
    assert Counter(patient for fold in folds for patient in fold.unseen) == dict.fromkeys(groups, 2)
    for fold in folds:
        assert fold.training and fold.validation
        assert sorted(fold.training + fold.validation + fold.unseen) == sorted(groups)


def test_groups_spread_evenly():
    groups = {f"p{number}": "ab"[number // 30] for number in range(60)}
    for fold in plan_folds(groups, 6, seed=0):
        assert Counter(groups[patient] for patient in fold.unseen) == {"a": 10, "b": 10}


def test_too_few_patients_are_refused():
    with pytest.raises(InputError, match="at least 6 patients"):
        plan_folds(dict.fromkeys("abc", ""), 6, seed=0)
