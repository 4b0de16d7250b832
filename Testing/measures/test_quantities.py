import numpy as np
import pytest

from SegmentationUncertaintyLib.assess.measures.findings import measure
from SegmentationUncertaintyLib.assess.measures.uncertainty import uncertainty_map
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.core.samples import Samples
from Testing.builders import sampled_balls, structure_of

MILLILITRE_GRID = Grid.axial((1, 1, 200), (10, 10, 10))


def rods(*lengths):
    """The first length is the estimate's."""
    estimate, *masks = (np.arange(200).reshape(1, 1, -1) < length for length in lengths)
    return structure_of(masks, estimate)


def heart_values(phases):
    conditions = Conditions(study="cardiac", method="unet", model=None, inputs=[], settings={})
    backdrops = {
        phase: {"cine": Image(np.ones(MILLILITRE_GRID.shape, np.uint8), MILLILITRE_GRID)} for phase in phases
    }
    return measure(sampled_balls([5], phases=phases, conditions=conditions, backdrops=backdrops)).values


def test_derived_quantities_are_computed_within_each_sample():
    found = heart_values(
        {
            "ed": Samples(MILLILITRE_GRID, {"lv": rods(150, 100, 200), "myocardium": rods(100, 80, 120)}),
            "es": Samples(MILLILITRE_GRID, {"lv": rods(60, 50, 50), "myocardium": rods(90, 90, 90)}),
        }
    )
    fraction, stroke = found[Key("lv", None, "ejection_fraction")], found[Key("lv", None, "stroke_volume")]
    assert fraction == pytest.approx([60, 50, 75])
    assert stroke == pytest.approx([90, 50, 150])
    assert found[Key("myocardium", "ed", "mass")][1:] == pytest.approx([84, 126])


def test_an_absent_ventricle_has_a_finite_ejection_fraction():
    empty = Samples(MILLILITRE_GRID, {"rv": rods(0, 0, 0)})
    assert heart_values({"ed": empty, "es": empty})[Key("rv", None, "ejection_fraction")][0] == 0


def test_uncertainty_is_the_highest_entropy_and_finite_at_certainty():
    samples = Samples(MILLILITRE_GRID, {"a": rods(1, 1, 1, 2, 2), "b": rods(1, 1, 1, 1, 3)})
    assert uncertainty_map(samples).voxels.ravel()[:4] == pytest.approx([0, 1, 0.811278, 0], abs=1e-5)
