"""An update changes what the user touched, and nothing else."""

import numpy as np
import pytest

from SegmentationUncertaintyLib import analyse_cardiac, read_image, read_summary, update_result
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.workflows.correction.regions import rank_regions
from Testing.correction.scenes import GRID, compacted, distance_mm, save_masks, saved_masks, write_scene


def test_answers_leave_the_probabilities_of_other_slices_as_they_were(real_data, tmp_path):
    scans = {phase: real_data / f"cardiac/patient045/{phase}.nii.gz" for phase in ("ed", "es")}
    summary = analyse_cardiac(**scans, out=tmp_path / "0").summary
    assert summary.questions
    for step in (1, 2, 3):
        answers = {question.id: True for question in summary.questions[:1]}
        arguments = {"answers": answers} if answers else {"confirm": [1]}
        summary = update_result(tmp_path / str(step - 1), out=tmp_path / str(step), **arguments).summary
    for path in (tmp_path / "0").glob("*probability*"):
        before, after = (read_image(tmp_path / step / path.name).voxels for step in "03")
        doubtful = (before > 0.05) & (before < 0.95)
        assert doubtful.any() and np.median(np.abs(after - before)[doubtful]) == 0


def test_diffuse_doubt_that_no_sample_draws_is_no_region():
    core = distance_mm() < 5
    haze = np.where(core, 1, 0.2 * (distance_mm() < 20))
    part = StructureSamples.from_masks(np.array([core] * 4), core, haze)
    assert not rank_regions({None: Samples(GRID, {"a": part})})


def test_a_deep_piece_is_one_region_with_the_outline_that_the_samples_give_it():
    core, slab = distance_mm((10, 8, 8)) < 5, np.zeros(GRID.shape, bool)
    slab[4:16, 16:38, 4:44] = True
    masks = np.array([core | slab] * 2 + [core] * 3)
    (region,) = rank_regions({None: Samples(GRID, {"a": compacted(masks, core)})})
    assert region.outside_ml == pytest.approx(slab.sum() * GRID.voxel_ml)


def test_paint_in_one_place_does_not_dilute_the_risk_of_another(tmp_path):
    masks = np.array([distance_mm((10, 10, 10)) < radius_mm for radius_mm in (1, 3, 5, 7, 9)])
    result = write_scene(
        "brain", {None: Samples(GRID, {"tumor_core": compacted(masks, masks[2])})}, tmp_path / "a"
    )
    painted = {"tumor_core": saved_masks(result)["tumor_core"] | (distance_mm((10, 28, 34)) < 14)}
    updated = update_result(result, edited=save_masks(painted, tmp_path / "b.seg.nrrd"), out=tmp_path / "b")
    before, after = read_summary(result).qc, updated.summary.qc
    assert "pass" not in (before.verdict, after.verdict) and after.risk >= before.risk


def test_paint_does_not_lift_a_failure_where_no_volume_is_a_trifle(tmp_path):
    masks = np.array([distance_mm((10, 10, 10)) < radius_mm for radius_mm in (1, 3, 5, 7, 9)])
    result = write_scene("mask", {None: Samples(GRID, {"core": compacted(masks, masks[2])})}, tmp_path / "a")
    painted = {"core": saved_masks(result)["core"] | (distance_mm((10, 28, 34)) < 14)}
    updated = update_result(result, edited=save_masks(painted, tmp_path / "b.seg.nrrd"), out=tmp_path / "b")
    before, after = read_summary(result).qc, updated.summary.qc
    assert before.verdict == after.verdict == "fail" and after.risk == pytest.approx(before.risk, abs=0.02)
