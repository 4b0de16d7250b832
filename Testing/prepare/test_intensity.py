import numpy as np
import pytest

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.intensity import repaired, standardised


def ramp():
    return Image(np.indices((20, 20, 20))[2].astype(np.float32), Grid.axial((20, 20, 20)), "ramp.nii")


def test_standardising_uses_the_median_and_quartiles_inside_the_mask():
    voxels = np.array([10, 20, 30, 40, 250, 99], np.uint8)
    result = standardised(voxels, np.arange(6) < 5)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, np.array([-1, -0.5, 0, 0.5, 11, 0]) * 1.349, rtol=1e-6)


def test_coinciding_quartiles_give_finite_values():
    result = standardised(np.array([5.0] * 9 + [15.0]), np.ones(10, bool))
    np.testing.assert_allclose(result, [0] * 9 + [10 / 3], rtol=1e-6)


def test_invalid_voxels_take_their_neighbours_values_with_a_note():
    image = ramp()
    image.voxels[3, 4, 5], image.voxels[9, 9, 9], image.voxels[0, 0, 17] = np.nan, np.inf, -np.inf
    result, [flag] = repaired(image, "T2")
    np.testing.assert_array_equal(result.voxels, ramp().voxels)
    assert flag.severity == Severity.NOTE
    assert np.isnan(image.voxels[3, 4, 5])


def test_a_large_invalid_block_is_filled_and_calls_for_review():
    image = ramp()
    image.voxels[5:15, 5:15, 5:15] = np.nan
    result, [flag] = repaired(image, "T2")
    assert np.isfinite(result.voxels).all()
    assert flag.severity == Severity.REVIEW


def test_an_image_without_any_number_is_refused():
    image = ramp()
    image.voxels[:] = np.nan
    with pytest.raises(InputError, match=r"ramp\.nii"):
        repaired(image, "T2")
