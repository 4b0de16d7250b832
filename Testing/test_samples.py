import numpy as np
import pytest
from scipy import ndimage

from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from Testing.images.volumes import oblique_grid, stored_as

SOURCE = oblique_grid((12, 16, 20), (2.0, 1.0, 1.5))
BOX = np.s_[0:8, 3:14, 5:20]
EMPTY = Image(np.zeros(SOURCE.shape), SOURCE)
LOSSLESS = {
    "flipped": stored_as(EMPTY, flipped=(0, 2)).grid,
    "permuted": stored_as(EMPTY, (2, 0, 1), flipped=(1,)).grid,
    "padded": SOURCE.cropped(np.s_[-3:14, -1:16, 0:25]),
    "finer": SOURCE.resized((24, 48, 40)),
}
LOSSY = {
    "coarser": SOURCE.resized((4, 16, 4)),
    "halved": SOURCE.resized((6, 8, 10)),
    "uneven": SOURCE.resized((20, 48, 12)),
    "cropped": SOURCE.cropped(np.s_[2:5, 0:9, 8:20]),
    "oblique": oblique_grid((24, 30, 30), (1.7, 1.3, 1.4), (40, -10, 65), (-28, -4, 56)),
}
TARGETS = LOSSLESS | LOSSY


def on_source(voxels):
    whole = np.zeros(SOURCE.shape, voxels.dtype)
    whole[BOX] = voxels
    return whole


@pytest.fixture
def masks():
    rng = np.random.default_rng(0)
    field = ndimage.gaussian_filter(rng.normal(size=(8, 11, 15)), 1.5)
    return field + rng.normal(0, 0.03, (7, *field.shape)) > 0


@pytest.fixture
def structure(masks):
    probability = masks.mean(axis=0)
    return StructureSamples.from_masks(masks, probability > 0.5, probability, BOX)


def looked_up(voxels, target, order):
    """Interpolate an array over the box at each centre of `target`, by brute force."""
    indices = SOURCE.to_index(target.to_lps_mm(np.moveaxis(np.indices(target.shape), 0, -1)))
    if order == 0:
        indices += 1e-3  # A tie goes to the higher index.
    whole = on_source(voxels).astype(float)
    return ndimage.map_coordinates(whole, np.moveaxis(indices, -1, 0), order=order, mode="grid-constant")


def test_compacting_keeps_every_sample(masks, structure):
    np.testing.assert_array_equal([structure.mask(n) for n in range(7)], masks)
    np.testing.assert_array_equal(structure.voxel_counts(), masks.sum(axis=(1, 2, 3)))
    np.testing.assert_array_equal(structure.on_grid(structure.mask(3), SOURCE), on_source(masks[3]))
    assert len(structure.varying) == np.count_nonzero(masks.min(axis=0) != masks.max(axis=0))


def test_masks_in_any_memory_layout_cover_the_whole_grid_by_default(masks):
    turned = masks.transpose(0, 3, 1, 2)
    structure = StructureSamples.from_masks(turned, turned[0], turned.mean(axis=0))
    assert structure.box == np.s_[0:15, 0:8, 0:11]
    np.testing.assert_array_equal([structure.mask(n) for n in range(7)], turned)


@pytest.mark.parametrize("name", TARGETS)
def test_each_resampled_sample_is_its_nearest_voxels(masks, structure, name):
    target = TARGETS[name]
    moved = structure.resampled(SOURCE, target)
    expected = np.array([looked_up(mask, target, order=0) for mask in masks])
    assert expected.any()
    np.testing.assert_array_equal([moved.on_grid(moved.mask(n), target) for n in range(7)], expected)
    np.testing.assert_array_equal(moved.voxel_counts(), expected.sum(axis=(1, 2, 3)))
    assert (np.diff(moved.varying) > 0).all()


@pytest.mark.parametrize("name", TARGETS)
def test_probability_and_estimate_are_interpolated_linearly(structure, name):
    target = TARGETS[name]
    moved = structure.resampled(SOURCE, target)
    expected = looked_up(structure.probability, target, order=1)
    np.testing.assert_allclose(moved.on_grid(moved.probability, target), expected, atol=1e-5)
    share = looked_up(structure.estimate, target, order=1)
    clear = np.abs(share - 0.5) > 2e-3
    np.testing.assert_array_equal(moved.on_grid(moved.estimate, target)[clear], share[clear] > 0.5)


@pytest.mark.parametrize("name", LOSSLESS)
def test_a_lossless_grid_keeps_every_sampled_volume(structure, name):
    volumes_ml = structure.resampled(SOURCE, LOSSLESS[name]).voxel_counts() * LOSSLESS[name].voxel_ml
    np.testing.assert_allclose(volumes_ml, structure.voxel_counts() * SOURCE.voxel_ml)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (20, -35, 50)])
@pytest.mark.parametrize("shape", [(20, 20, 20), (20, 40, 40), (10, 40, 40)])
def test_centres_exactly_between_voxels_favour_neither_side(degrees, shape):
    source = oblique_grid((40, 40, 40), (1, 1, 1), degrees)
    radii = np.linalg.norm(np.moveaxis(np.indices(source.shape), 0, -1) - [19.3, 20.1, 18.8], axis=-1)
    ball = radii < 15
    target = source.resized(shape)
    moved = StructureSamples.from_masks(ball[None], ball, ball).resampled(source, target)
    for count in (moved.estimate.sum(), moved.voxel_counts()[0]):
        assert count * target.voxel_ml == pytest.approx(ball.sum() / 1000, rel=0.01)


def test_a_structure_outside_the_target_is_empty(structure):
    moved = structure.resampled(SOURCE, oblique_grid(origin_mm=(500, 0, 0)))
    assert moved.voxel_counts().tolist() == [0] * 7
    assert not moved.estimate.any() and not moved.probability.any()


@pytest.mark.parametrize("name", TARGETS)
def test_nested_structures_stay_nested(masks, structure, name):
    inner = masks[:, 2:6, 1:8, 3:9]
    core = StructureSamples.from_masks(
        inner, structure.estimate[2:6, 1:8, 3:9], inner.mean(axis=0), np.s_[2:6, 4:11, 8:14]
    )
    samples = Samples(SOURCE, {"whole": structure, "core": core}, members=np.arange(7))
    moved = samples.resampled(TARGETS[name])
    assert moved.grid is TARGETS[name] and moved.count == 7 and moved.members is samples.members
    whole, core = (
        np.array([part.on_grid(mask, moved.grid) for mask in [part.estimate, *map(part.mask, range(7))]])
        for part in moved.structures.values()
    )
    assert core.any() and not (core & ~whole).any()
