import gzip
from dataclasses import replace

import numpy as np
import pytest

from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_block, write_image, write_voxels
from SegmentationUncertaintyLib.io.images.segmentation import Segment, Segmentation
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintyLib.studies.mask import STUDY as MASK
from SegmentationUncertaintyLib.studies.mask import sampling as mask_sampling
from SegmentationUncertaintyLib.studies.mask.evidence import REACH, signed_depth
from SegmentationUncertaintyLib.studies.mask.stack import image_stack
from SegmentationUncertaintyLib.workflows.analysis import predict
from SegmentationUncertaintyLib.workflows.by_study import analyse_mask
from SegmentationUncertaintyLib.workflows.correction.update import update_result
from Testing.correction.scenes import GRID, WHOLE, all_samples, distance_mm, save, saved_segments

BALL = distance_mm() < 13
NOISE = np.random.default_rng(0).normal(size=GRID.shape)
SCAN = Image(3 * BALL + NOISE, GRID)


def prediction(image=SCAN, mask=None):
    return predict(MASK, {"image": image, "mask": mask or Image(BALL, GRID)}, Options(samples=20))


def on_grid(result, field, name="label_1"):
    one = result.phases[None].structures[name]
    return one.on_grid(getattr(one, field), GRID)


def codes(result):
    return {flag.code for flag in [*result.flags, *result.study.check(result)]}


def turned(image):
    return Image(np.flip(image.voxels.transpose(2, 0, 1), 1), image.grid.reordered((2, 0, 1), [1]))


def test_depth_is_the_distance_to_the_nearest_voxel_of_the_other_side():
    mask, steps = np.zeros((5, 9, 8), bool), np.array([2.0, 1.0, 1.3])
    mask[:3, 1:5, :3] = mask[1, 5, 2] = True
    indices = np.argwhere(np.ones_like(mask))
    gaps = np.linalg.norm(np.maximum(np.abs(indices[:, None] - indices) - 0.5, 0) * steps, axis=2)
    expected = np.where(mask.ravel()[:, None] != mask.ravel(), gaps, REACH).min(axis=1)
    assert np.allclose(signed_depth(mask, steps).ravel(), np.where(mask.ravel(), 1, -1) * expected, atol=0.01)


def test_the_crisp_side_of_a_ball_is_sure_and_the_faint_side_is_not():
    column = np.indices(GRID.shape)[2]
    result = prediction(Image(BALL * np.where(column < 20, 12, 0.5) + NOISE, GRID))
    doubtful = np.abs(on_grid(result, "probability") - BALL) >= 0.1
    assert np.array_equal(on_grid(result, "estimate"), BALL)
    assert doubtful[column > 24].sum() > max(200, 5 * doubtful[column < 16].sum())


def test_a_mask_that_overshoots_a_crisp_edge_stays_the_estimate_but_is_flagged():
    wide = distance_mm() < 15
    result = prediction(Image(12 * BALL + NOISE, GRID), Image(wide, GRID))
    assert np.array_equal(on_grid(result, "estimate"), wide)
    assert on_grid(result, "probability")[wide & ~BALL].mean() < 0.3
    assert "outline_off_edge" in codes(result)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (-300, 1e12)])
def test_the_scale_of_the_image_makes_no_difference(scale, offset):
    scaled = prediction(Image(SCAN.voxels * scale + offset, GRID))
    assert np.abs(on_grid(scaled, "probability") - on_grid(prediction(), "probability")).max() < 0.11


def test_missing_values_and_pure_noise_are_flagged():
    holed = SCAN.voxels.copy()
    holed[10, 20, 27:30] = np.nan, np.inf, -np.inf
    assert codes(prediction(Image(holed, GRID))) == {"invalid_voxels"}
    assert "outline_not_seen" in codes(prediction(Image(NOISE, GRID)))


def test_a_mask_on_another_grid_lands_where_it_lies():
    stored = prediction(mask=turned(Image(BALL, GRID).cropped((slice(2, 19), slice(5, 35), slice(8, 40)))))
    assert np.array_equal(on_grid(stored, "estimate"), BALL)
    assert not codes(stored)
    doubled = Image(BALL.repeat(3, axis=2), GRID.resized((20, 40, 144)))
    assert np.array_equal(on_grid(prediction(mask=doubled), "estimate"), BALL)
    assert codes(prediction(mask=doubled)) == {"resampled_mask"}
    assert "outside_image" in codes(prediction(SCAN.cropped((slice(0, 10), *WHOLE[1:]))))


def test_probability_maps_of_one_class_and_of_several_are_taken(tmp_path):
    chance = (1 / (1 + np.exp(distance_mm() - 13))).astype(np.float32)
    write_voxels(np.stack([1 - chance, chance], axis=-1), GRID, tmp_path / "softmax.nrrd", {})
    for mask in (Image(chance, GRID), tmp_path / "softmax.nrrd"):
        result = prediction(mask=mask)
        assert [structure.name for structure in result.structures] == ["label_1"]
        assert np.array_equal(on_grid(result, "estimate"), chance >= 0.5)
        assert np.ptp(result.phases[None].structures["label_1"].voxel_counts()) > 100


def test_a_large_segment_is_sampled_coarsely_to_much_the_same_effect(monkeypatch):
    fine = prediction(Image(BALL + NOISE, GRID))
    monkeypatch.setattr(mask_sampling, "MOST_BAND_VOXELS", 2000)
    coarse = prediction(Image(BALL + NOISE, GRID))
    assert np.array_equal(on_grid(coarse, "estimate"), BALL)
    sizes = [all_samples(one.phases[None])["label_1"].sum(axis=(1, 2, 3)) for one in (fine, coarse)]
    assert sizes[1].mean() == pytest.approx(sizes[0].mean(), rel=0.2)
    assert sizes[1].std() == pytest.approx(sizes[0].std(), rel=0.6)
    assert on_grid(coarse, "certain")[distance_mm() < 5].all()


def test_segments_keep_their_names_colours_and_voxels_through_mask_and_update(tmp_path):
    segments = [
        Segment("<b>=liver/..", BALL, WHOLE, (0.1, 0.2, 0.3), "a~b", 7, "id 1"),
        Segment("lesion", distance_mm((10, 20, 27)) < 5, WHOLE, (1.0, 0.0, 0.0), None, 3, "id 2"),
        Segment("nothing", np.zeros_like(BALL), WHOLE, (0.0, 1.0, 0.0), None, 9, "id 3"),
    ]
    write_image(SCAN, tmp_path / "scan.nrrd")
    files = ["--image", tmp_path / "scan.nrrd", "--mask", save(segments, tmp_path / "m.seg.nrrd")]
    assert main(list(map(str, ["mask", *files, "--samples", 10, "--out", tmp_path / "out"]))) == 0
    for given, saved in zip(segments, saved_segments(tmp_path / "out").values(), strict=True):
        assert np.array_equal(saved.mask, given.mask)
        assert vars(saved) | {"mask": None} == vars(given) | {"mask": None}
    assert "<b>=liver" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "empty_segment" in {flag.code for flag in read_summary(tmp_path / "out").qc.flags}

    segments[2] = replace(segments[2], name="found", mask=distance_mm((3, 3, 44)) < 4)
    summary = update_result(
        tmp_path / "out", edited=Segmentation(GRID, segments), out=tmp_path / "new"
    ).summary
    assert summary.measurement("nothing").value == pytest.approx(segments[2].mask.sum() * GRID.voxel_ml)
    assert "empty_segment" not in {flag.code for flag in summary.qc.flags}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"image": Image(np.full(GRID.shape, 5), GRID)}, "blank"),
        ({"image": Image(np.full(GRID.shape, np.nan), GRID)}, "blank"),
        ({"mask": Image(np.zeros_like(BALL), GRID)}, "empty"),
        ({"mask": Image(BALL, GRID.cropped((slice(50, 70), *WHOLE[1:])))}, "wholly outside"),
        ({"mask": SCAN}, "no label map"),
        ({"mask": None}, "either its mask or a model"),
        ({"method": "unet"}, "a model made by"),
    ],
)
def test_input_that_cannot_be_judged_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        analyse_mask(**{"image": SCAN, "mask": Image(BALL, GRID)} | arguments)


def test_a_real_label_map_keeps_its_volumes(real_data):
    case = real_data / "cardiac" / "patient001"
    result = analyse_mask(image=case / "ed.nii.gz", mask=case / "ed_seg.nii.gz", samples=10)
    counts = np.bincount(read_image(case / "ed_seg.nii.gz").voxels.astype(int).ravel())[1:]
    assert [measurement.value for measurement in result.summary.measurements] == pytest.approx(
        counts * 1.5625**2 / 100
    )


def test_a_stack_has_air_at_0_and_tissue_at_1_however_it_is_stored():
    hounsfield = np.where(BALL, 40, -1000) + NOISE
    hounsfield[:, :4] = -3024
    stack, other = image_stack(Image(hounsfield, GRID)), image_stack(turned(Image(hounsfield, GRID)))
    assert np.allclose(stack.channels[0], BALL, atol=0.05)
    assert np.array_equal(stack.channels, other.channels)
    assert stack.grid.matches(other.grid)


def test_a_block_is_written_as_the_whole_volume_would_be(tmp_path):
    grid, box = Grid.axial((40, 300, 201)), (slice(20, 25), slice(3, 9), slice(100, 107))
    whole = np.zeros(grid.shape, "<f4")
    whole[box] = NOISE[:5, :6, :7]
    whole[22] = 0
    write_block(whole[box], box, grid, tmp_path / "block.nrrd")
    assert gzip.decompress((tmp_path / "block.nrrd").read_bytes().split(b"\n\n", 1)[1]) == whole.tobytes()
