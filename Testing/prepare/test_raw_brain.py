"""Scans that need work: registration, extraction and bias correction."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.filters import shrunk
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain
from SegmentationUncertaintyLib.studies.brain.prepare.scan import examined
from Testing.prepare import simulation
from Testing.prepare.simulation import dice, on_grid, registration_errors_mm

CASE = "brain/Brats18_CBICA_AQR_1"


@pytest.fixture(scope="module")
def scans(real_data):
    return simulation.study(real_data / CASE, ("t1c", "flair", "t2"))


@pytest.fixture(scope="module")
def heads(scans):
    """The scans with a simulated head, and their true brain mask."""
    random = np.random.default_rng(0)
    images, brain = simulation.with_head(scans, random)
    return simulation.raw(images, random), brain


@pytest.fixture(scope="module")
def colin(colin_folder):
    head, brain = (read_image(colin_folder / f"{name}.nii.gz") for name in ("ch2", "ch2bet"))
    return head, brain.voxels > 0


@pytest.mark.parametrize("thickness_mm", [5, None])
@pytest.mark.parametrize("skull", [True, False])
def test_motion_is_recovered_to_within_a_millimetre(scans, heads, skull, thickness_mm):
    images = heads[0] if skull else scans
    acquired = simulation.as_acquired(images, np.random.default_rng(1), thickness_mm=thickness_mm)
    assert max(registration_errors_mm(*acquired)) < 1


def correlation(first, second, name):
    theirs = Image(second.sequences[name], second.grid).resampled(first.grid).voxels
    return np.corrcoef(first.sequences[name][first.brain], theirs[first.brain])[0, 1]


def test_a_scan_in_other_coordinates_is_found(scans):
    affine = scans["flair"].grid.index_to_lps.copy()
    affine[:3, 3] += [200.3, -80.5, 55.1]
    far = replace(scans["flair"], grid=Grid(scans["flair"].grid.shape, affine))
    result = prepare_brain({"t1c": scans["t1c"], "flair": far})
    assert (result.steps, result.flags) == (["registered flair"], [])
    assert correlation(prepare_brain(scans), result, "flair") > 0.95


def test_motion_under_a_shared_mask_is_noticed(scans, heads):
    images, brain = heads
    flair = simulation.moved(images["flair"], sitk.TranslationTransform(3, (7, 0, 3)))
    masked = {"t1c": images["t1c"], "flair": flair}
    result = prepare_brain({name: replace(i, voxels=i.voxels * brain.voxels) for name, i in masked.items()})
    assert result.steps == ["registered flair"]


def test_registration_repeats_exactly_on_any_number_of_threads(scans):
    images = simulation.as_acquired({"t1c": scans["t1c"], "t2": scans["t2"]}, np.random.default_rng(2))[0]
    threads, results = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads(), []
    try:
        for count in (1, 4):
            sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(count)
            results.append(prepare_brain(images).sequences["t2"])
    finally:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("name", ["t1c", "flair", "t2"])
def test_any_sequence_alone_gives_the_brain_with_its_tumour(real_data, heads, name):
    images, brain = heads
    result = prepare_brain({name: images[name]})
    found = on_grid(result.brain, result.grid, brain.grid)
    labels = read_image(real_data / CASE / "seg.nii.gz")
    assert result.flags == []
    # The drawn fluid and our margin count as errors.
    assert dice(found, brain.voxels) > 0.91
    assert found[on_grid(labels.voxels > 0, labels.grid, brain.grid)].mean() > 0.99


def test_aligned_heads_are_not_registered(heads):
    steps = prepare_brain({name: heads[0][name] for name in ("t1c", "flair")}).steps
    assert steps == ["extracted brain", "corrected bias of t1c", "corrected bias of flair"]


def test_colin_keeps_a_surface_lesion_and_loses_its_fat(colin):
    head, brain = colin
    image, lesion = simulation.with_surface_lesion(head, brain, (1, 0.3, 0.6))
    result = prepare_brain({"t1c": image})
    found = on_grid(result.brain, result.grid, head.grid)
    # Its stripped twin leaves out the sulci and cisterns, which we keep.
    assert dice(found, brain) > 0.93
    assert found[brain].mean() > 0.985
    assert found[lesion].mean() > 0.99
    fat = (head.voxels > 1.5 * np.median(head.voxels[brain])) & ~brain
    assert np.count_nonzero(found & fat) * head.grid.voxel_ml < 0.2


def test_colin_is_extracted_when_tilted_noisy_and_thick(colin):
    random = np.random.default_rng(3)
    head, brain = (simulation.padded(replace(colin[0], voxels=v), 10) for v in (colin[0].voxels, colin[1]))
    tilt = simulation.random_motion(head, random, degrees=20)
    result = prepare_brain(
        {"t1c": simulation.noisy(simulation.thickened(simulation.moved(head, tilt)), random)}
    )
    assert (
        dice(on_grid(result.brain, result.grid, head.grid), simulation.moved(brain, tilt).voxels > 0.5) > 0.93
    )


def test_bias_correction_undoes_a_gradient(colin):
    head = colin[0]
    shaded = replace(head, voxels=head.voxels * np.exp(np.linspace(-0.4, 0.4, head.grid.shape[1]))[:, None])
    assert correlation(prepare_brain({"t1c": head}), prepare_brain({"t1c": shaded}), "t1c") > 0.97


def test_a_small_head_is_told_from_a_brain_by_its_skull(colin):
    head, brain = colin
    child = Grid(head.grid.shape, head.grid.index_to_lps @ np.diag([0.8, 0.8, 0.8, 1]))
    assert not examined(Image(head.voxels, child), "T1").stripped
    assert examined(Image(head.voxels * brain, child), "T1").stripped


def verdicts(image):
    return {(flag.code, flag.severity) for flag in prepare_brain({"t1c": image}).flags}


@pytest.fixture(scope="module")
def small_colin(colin):
    return shrunk(replace(colin[0], voxels=colin[0].voxels.astype(np.float32)), 2)


@pytest.mark.parametrize(
    ("order", "flipped"), [((0, 1, 2), 0), ((0, 1, 2), 1), ((1, 0, 2), ()), ((2, 1, 0), ()), ((0, 2, 1), ())]
)
def test_a_head_under_a_wrong_orientation_fails(small_colin, order, flipped):
    assert verdicts(simulation.turned(small_colin, order, flipped)) == {("not_a_brain", Severity.FAIL)}


@pytest.mark.parametrize(("zoom", "expected"), [(0.88, set()), (1.3, {("unusual_size", Severity.REVIEW)})])
def test_a_head_of_another_size_is_extracted_alike(small_colin, zoom, expected):
    grid = Grid(small_colin.grid.shape, small_colin.grid.index_to_lps @ np.diag([zoom] * 3 + [1]))
    usual, zoomed = (
        prepare_brain({"t1c": image}) for image in (small_colin, replace(small_colin, grid=grid))
    )
    assert {(flag.code, flag.severity) for flag in set(zoomed.flags) - set(usual.flags)} == expected
    ratio = zoomed.brain.sum() * zoomed.grid.voxel_ml / (usual.brain.sum() * usual.grid.voxel_ml)
    assert ratio == pytest.approx(zoom**3, rel=0.04)


@pytest.mark.parametrize(("lost_mm", "severity"), [(14, Severity.NOTE), (60, Severity.REVIEW)])
def test_only_a_large_loss_at_the_vertex_is_a_reason_for_review(colin, small_colin, lost_mm, severity):
    top = np.flatnonzero(colin[1].any(axis=(1, 2)))[-1]
    cut = small_colin.cropped(
        (slice(0, (top - lost_mm) // 2), *map(slice, (0, 0), small_colin.grid.shape[1:]))
    )
    [flag] = [flag for flag in prepare_brain({"t1c": cut}).flags if "at the top" in flag.message]
    assert (flag.code, flag.severity) == ("brain_cut_short", severity)
    assert flag.position_lps_mm[2] == pytest.approx(cut.grid.corners_lps_mm()[:, 2].max(), abs=3)


def test_a_slab_in_noisy_air_is_no_stripped_brain(small_colin):
    slab = small_colin.cropped((slice(40, 60), *map(slice, (0, 0), small_colin.grid.shape[1:])))
    slab = simulation.noisy(simulation.padded(slab, [[0], [10], [20]]), np.random.default_rng(0))
    within = simulation.ball(slab.grid, simulation.centre_mm(slab), 125)
    assert not examined(replace(slab, voxels=slab.voxels * within), "T1").stripped
