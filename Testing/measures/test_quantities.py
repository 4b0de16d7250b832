import numpy as np
import pytest

from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.measures.quantities import Key, body_surface_m2, sampled_quantities
from SegmentationUncertaintyLib.measures.uncertainty import uncertainty_map
from SegmentationUncertaintyLib.samples import Samples
from Testing.builders import structure_of

MILLILITRE_GRID = Grid.axial((1, 1, 200), (10, 10, 10))


def rods(*lengths):
    """The first length is the estimate's."""
    estimate, *masks = (np.arange(200).reshape(1, 1, -1) < length for length in lengths)
    return structure_of(masks, estimate)


def test_derived_quantities_are_computed_within_each_sample():
    found = sampled_quantities(
        {
            "ed": Samples(MILLILITRE_GRID, {"lv": rods(150, 100, 200), "myocardium": rods(100, 80, 120)}),
            "es": Samples(MILLILITRE_GRID, {"lv": rods(60, 50, 50), "myocardium": rods(90, 90, 90)}),
        }
    )
    fraction, stroke = found[Key("lv", None, "ejection_fraction")], found[Key("lv", None, "stroke_volume")]
    assert [fraction.value, *fraction.draws] == pytest.approx([60, 50, 75])
    assert [stroke.value, *stroke.draws] == pytest.approx([90, 50, 150])
    assert found[Key("myocardium", "ed", "mass")].draws == pytest.approx([84, 126])


def test_an_absent_ventricle_has_a_finite_ejection_fraction():
    empty = Samples(MILLILITRE_GRID, {"rv": rods(0, 0, 0)})
    assert sampled_quantities({"ed": empty, "es": empty})[Key("rv", None, "ejection_fraction")].value == 0


def test_body_surface_is_mostellers():
    assert body_surface_m2(180, 80) == pytest.approx(2.0)


def test_uncertainty_is_the_highest_entropy_and_finite_at_certainty():
    samples = Samples(MILLILITRE_GRID, {"a": rods(1, 1, 1, 2, 2), "b": rods(1, 1, 1, 1, 3)})
    assert uncertainty_map(samples).voxels.ravel()[:4] == pytest.approx([0, 1, 0.811278, 0], abs=1e-5)
