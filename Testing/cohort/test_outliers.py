"""Which structures stand out among a cohort's, and the traits that they are compared by."""

from types import SimpleNamespace

import numpy as np
import pytest

from SegmentationUncertaintyLib.assess.cohort.outliers import TRAITS, compare_cases
from SegmentationUncertaintyLib.assess.cohort.traits import traits_of
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image

CASES = 100


def structures(count=2, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, (count, CASES, len(TRAITS)))


def unusual_cases(traits, groups=("",) * CASES):
    return {case: own for case, own in enumerate(compare_cases(traits, groups)[1]) if own}


def test_a_fifth_of_bad_cases_cannot_hide_each_other():
    traits = structures()
    traits[1, :20, 0] = np.log(0.3)
    traits[1, :20, TRAITS.index("flat side")] += 1
    unusual = unusual_cases(traits)
    assert set(range(20)) <= unusual.keys() and len(unusual) <= 24
    assert unusual[0][0].structure == 1
    assert unusual[0][0].words.startswith("31% of the usual volume, with a flat side")


@pytest.mark.parametrize("count", [1, 100])
def test_false_alarms_stay_rare_and_a_fault_comes_first_however_many_structures_there_are(count):
    traits = structures(count)
    traits[-1, 7, 0] = np.log(2.5)
    assert len(unusual_cases(traits)) <= 8
    assert compare_cases(traits, [""] * CASES)[0].argmax() == 7


@pytest.mark.parametrize("disease", [lambda own: own + 1, lambda own: own * 5])
def test_a_disease_is_no_fault_once_it_has_its_group(disease):
    traits = structures()
    traits[:, :15] = disease(traits[:, :15])
    assert set(range(15)) <= unusual_cases(traits).keys()
    assert len(unusual_cases(traits, ["ill"] * 15 + ["well"] * 85)) <= 8


def test_a_structure_is_missed_only_where_its_group_usually_has_it():
    traits = structures()
    traits[0, :10] = traits[0, 50] = np.nan
    unusual = unusual_cases(traits, ["resected"] * 10 + ["whole"] * 90)
    assert [case for case, own in unusual.items() if "missing" in own[0].words] == [50]


def test_cases_that_are_all_alike_are_all_usual():
    assert not unusual_cases(np.zeros((2, CASES, len(TRAITS))))


def measured(masks, voxels, grid):
    parts = {
        name: SimpleNamespace(box=(box := bounding_box(own)), estimate=own[box])
        for name, own in masks.items()
    }
    found = traits_of(SimpleNamespace(grid=grid, structures=parts), Image(voxels, grid))
    return {name: traits for name, _, traits in found}


def test_the_traits_of_two_blocks_are_as_by_hand_whatever_the_intensity_scale():
    grid = Grid.axial((12, 30, 40), (2.0, 1.0, 1.0))
    bar, cube = np.zeros((2, *grid.shape), bool)
    bar[3:8, 10:20, 5:25], cube[3:8, 10:20, 25:35] = True, True
    voxels = 100.0 * bar + np.random.default_rng(0).normal(0, 5, grid.shape)
    found = measured({"bar": bar, "cube": cube}, voxels, grid)
    by_hand = {"volume": np.log(2), "length": np.log(2), "thickness": 0, "pieces": 0, "share": np.log(2)}
    by_hand |= {"contact": 0.1, "flat side": np.log(200 / 2000 ** (2 / 3)), "distance": 15 / 3000 ** (1 / 3)}
    assert {name: found["bar"][name] for name in by_hand} == pytest.approx(by_hand, abs=1e-3)
    assert found["bar"]["brightness"] > 1 > 0 > found["cube"]["brightness"]
    assert measured({"bar": bar, "cube": cube}, voxels / 1000 - 3, grid)["bar"] == pytest.approx(
        found["bar"], abs=1e-3
    )
