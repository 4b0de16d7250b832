import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from SegmentationUncertaintyLib.assess.lesions.diameters import LONG_AXIS, SHORT_AXIS, diameters
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.samples import StructureSamples


def measured(mask, grid):
    box = bounding_box(mask)
    return [axis.measure(mask[box], grid.cropped(box)) for axis in (LONG_AXIS, SHORT_AXIS)]


def ellipsoid_errors(random):
    """Return the errors in pixels against the widest section that a slice of the grid cuts."""
    pixel_mm, thickness_mm = random.uniform(0.5, 2), random.choice([1, 2, 3, 5])
    radii_mm = random.uniform(5, 25, 3)
    turn = Rotation.from_quat(random.normal(size=4)).as_matrix()
    form = turn @ np.diag(radii_mm**-2) @ turn.T
    spacing_mm = np.array([thickness_mm, pixel_mm, pixel_mm])
    shape = np.ceil(2 * radii_mm.max() / spacing_mm).astype(int) + 3
    points_mm = (np.moveaxis(np.indices(shape), 0, -1) - shape / 2 + random.random(3)) * spacing_mm
    mask = ((points_mm @ form) * points_mm).sum(axis=-1) <= 1
    shrink = np.sqrt(1 - np.abs(points_mm[..., 0]).min() ** 2 / np.linalg.inv(form)[0, 0])
    true_mm = 2 * shrink / np.sqrt(np.linalg.eigvalsh(form[1:, 1:]))
    order = random.permutation(3)
    grid = Grid.axial(tuple(shape), spacing_mm).reordered(order, [])
    return (measured(mask.transpose(order), grid) - true_mm) / pixel_mm


def test_ellipsoids_at_any_angle_and_spacing_are_measured_within_a_pixel():
    random = np.random.default_rng(0)
    assert np.abs([ellipsoid_errors(random) for _ in range(25)]).max() <= 1


def test_no_axis_crosses_a_cavity_but_a_pinhole_is_none():
    radii = np.hypot(*np.indices((51, 51)) - 25)[None]
    grid = Grid.axial(radii.shape)
    # The longest chord of a ring touches its inner circle.
    assert measured((radii <= 20) & (radii > 16), grid)[0] == pytest.approx(2 * np.sqrt(20**2 - 16**2), abs=2)
    speckled = (radii <= 20) & ((np.indices(radii.shape) % 3).any(axis=0) | (radii > 17))
    assert measured(speckled, grid) == pytest.approx([40, 40], abs=1)


def test_samples_measured_together_are_as_measured_alone_and_the_ends_lie_on_the_outline():
    grid = Grid.axial((20, 40, 40), (2, 1, 1))
    offsets_mm = grid.to_lps_mm(np.moveaxis(np.indices(grid.shape), 0, -1)) - 20
    masks = np.array([np.linalg.norm(offsets_mm / (1, 0.6, 1), axis=-1) < radius for radius in range(19)])
    found = diameters(StructureSamples.from_masks(masks, masks[15], masks[15]), grid)
    assert found.lengths_mm[1].tolist() == [0, 0]
    assert found.lengths_mm[6::6] == pytest.approx(np.array([measured(m, grid) for m in masks[5::6]]), abs=1)
    assert np.linalg.norm((found.ends_lps_mm - 20) / (1, 0.6, 1), axis=-1) == pytest.approx(15, abs=1.2)
    long, short = np.diff(found.ends_lps_mm, axis=1)[:, 0]
    assert (np.linalg.norm(long), long @ short) == pytest.approx((found.lengths_mm[0, 0], 0), abs=1e-4)
