import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from SegmentationUncertaintyLib.assess.measures.findings import measure
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.boxes import bounding_box, placed
from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Flag, Subject
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.images.segmentation import Segment, Segmentation
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintyLib.workflows.correction.constraints import REACH_MM
from SegmentationUncertaintyLib.workflows.correction.regions import uncertain_regions
from SegmentationUncertaintyLib.workflows.correction.update import update_result
from SegmentationUncertaintyLib.workflows.correction.views import read_phases
from Testing.correction import scenes
from Testing.correction.scenes import (
    GRID,
    WHOLE,
    all_samples,
    distance_mm,
    same,
    save,
    save_masks,
    saved_masks,
)
from Testing.flags.raised import codes

BUMP = distance_mm((10, 20, 31)) < 4
FAR = distance_mm((1, 2, 46)) < 3


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture(scope="module")
def updated(tumor_result, tmp_path_factory):
    folder, masks = tmp_path_factory.mktemp("updated"), saved_masks(tumor_result)
    masks["whole_tumor"] |= BUMP | FAR
    result = update_result(tumor_result, edited=save_masks(masks, folder / "e.seg.nrrd"), out=folder / "out")
    return folder / "out", masks, result


def test_the_saved_segmentation_is_the_edited_one_and_the_original_is_kept(tumor_result, updated):
    out, masks, _ = updated
    assert same(saved_masks(out), masks)
    assert (out / "original.seg.nrrd").read_bytes() == (tumor_result / "segmentation.seg.nrrd").read_bytes()
    assert read_summary(out).measurement("whole_tumor").value == pytest.approx(
        masks["whole_tumor"].sum() * GRID.voxel_ml
    )


def test_every_sample_obeys_the_edit_and_changes_only_near_it(tumor_result, updated):
    before, after = (all_samples(read_phases(one)[None]) for one in (tumor_result, updated[0]))
    added = (BUMP | FAR) & ~saved_masks(tumor_result)["whole_tumor"]
    near = ndimage.distance_transform_edt(~added, GRID.spacing_mm) < REACH_MM
    assert after["whole_tumor"][:, added].all()
    assert (after["whole_tumor"] != before["whole_tumor"])[:, near & ~added].any()
    for name in before:
        assert np.array_equal(after[name][:, ~near], before[name][:, ~near])
    assert not (after["tumor_core"] & ~after["whole_tumor"]).any()
    old, new = (read_image(one / "uncertainty.nrrd").voxels for one in (tumor_result, updated[0]))
    assert np.array_equal(old[~near], new[~near])
    stated = read_image(updated[0] / "whole_tumor.probability.nrrd").voxels
    assert np.allclose(stated, after["whole_tumor"].mean(axis=0), atol=1e-3)


def test_reused_measures_equal_fresh_ones(updated):
    result = updated[2]
    for part, fresh in measure(result.prediction).agreements.items():
        reused = result.findings.agreements[part]
        assert np.array_equal(reused.indices, fresh.indices)
        assert np.allclose(reused.pairwise_dice, fresh.pairwise_dice)
        assert reused.assd_mm[-1] == pytest.approx(fresh.assd_mm[-1], rel=0.1)


def test_the_result_says_that_it_was_edited(tumor_result, updated):
    summary = read_summary(updated[0])
    (edit,) = summary.edits
    added = (BUMP | FAR) & ~saved_masks(tumor_result)["whole_tumor"]
    assert (edit.structure, edit.removed_ml) == ("whole_tumor", 0)
    assert edit.added_ml == pytest.approx(added.sum() * GRID.voxel_ml)
    assert "edited" in summary.intervals.reason
    assert "Whole tumour: " in (updated[0] / "report.html").read_text(encoding="utf-8")


def test_a_second_update_builds_on_the_first(tumor_result, updated, tmp_path):
    out, masks, _ = updated
    erased = (distance_mm((10, 23, 29)) < 3) & ~BUMP & ~masks["tumor_core"] & masks["whole_tumor"]
    edited = save_masks(masks | {"whole_tumor": masks["whole_tumor"] & ~erased}, tmp_path / "e.seg.nrrd")
    result = update_result(out, edited=edited, out=tmp_path / "out")
    draws = all_samples(result.prediction.phases[None])["whole_tumor"]
    assert draws[:, BUMP & ~saved_masks(tumor_result)["whole_tumor"]].all()
    assert not draws[:, erased].any()
    assert [edit.revision for edit in result.summary.edits] == [1, 2]
    assert [flag.code for flag in result.summary.qc.flags].count("edited") == 1
    assert contents(tmp_path / "out")["original.seg.nrrd"] == contents(out)["original.seg.nrrd"]


def test_reordered_renamed_recreated_new_and_cropped_segments_keep_their_identity(tumor_result, tmp_path):
    segments, masks = scenes.saved_segments(tumor_result), saved_masks(tumor_result)
    masks |= {"whole_tumor": masks["whole_tumor"] | BUMP, "cyst": distance_mm((10, 5, 20)) < 4}
    box = bounding_box(masks["whole_tumor"] | masks["cyst"])
    given = [
        Segment("cyst", masks["cyst"], WHOLE),
        replace(segments["enhancing_tumor"], name="Enhancing tumour", identifier="Segment_2"),
        replace(segments["whole_tumor"], name="everything", mask=masks["whole_tumor"]),
        replace(segments["tumor_core"], identifier="Segment_1"),
    ]
    cropped = [
        replace(one, mask=one.mask[box], box=bounding_box(np.ones_like(one.mask[box]))) for one in given
    ]
    update_result(tumor_result, edited=Segmentation(GRID.cropped(box), cropped), out=tmp_path / "out")
    assert same(saved_masks(tmp_path / "out"), masks)


@pytest.mark.parametrize("values", [(2, 1, 4), (1, 2, 3)], ids=["BraTS", "Slicer's export"])
def test_a_label_map_is_read_in_either_numbering(tumor_result, tmp_path, values):
    masks, labels = saved_masks(tumor_result), np.zeros(GRID.shape, np.uint8)
    masks["whole_tumor"] |= BUMP
    for value, mask in zip(values, masks.values(), strict=True):
        labels[mask] = value
    update_result(tumor_result, edited=Image(labels, GRID), out=tmp_path / "out")
    assert same(saved_masks(tmp_path / "out"), masks)


def test_a_deleted_segment_is_absent_from_every_sample_and_flagged(tumor_result, tmp_path):
    edited = save(list(scenes.saved_segments(tumor_result).values())[:2], tmp_path / "e.seg.nrrd")
    summary = update_result(tumor_result, edited=edited, out=tmp_path / "out").summary
    assert summary.measurement("enhancing_tumor").sample_upper == 0
    assert "segment_left_out" in codes(summary)


def test_one_phase_is_told_by_its_content_and_the_other_stays_bit_for_bit(heart_result, tmp_path):
    masks, stroke = saved_masks(heart_result, "es"), distance_mm((10, 20, 25)) < 3
    masks = {"lv": masks["lv"] | stroke, "myocardium": masks["myocardium"] & ~stroke}
    result = update_result(
        heart_result, edited=save_masks(masks, tmp_path / "x.seg.nrrd"), out=tmp_path / "out"
    )
    assert same(saved_masks(tmp_path / "out", "es"), masks)
    after = contents(tmp_path / "out")
    assert all(after[name] == content for name, content in contents(heart_result).items() if ".ed." in name)
    fraction = 100 * (1 - masks["lv"].sum() / saved_masks(heart_result, "ed")["lv"].sum())
    assert result.summary.measurement("lv", "ejection_fraction").value == pytest.approx(fraction)
    draws = all_samples(result.prediction.phases["es"])
    assert not (draws["lv"] & draws["myocardium"]).any()


def test_named_phases_are_obeyed_and_the_anatomy_and_curve_follow(tmp_path):
    curve = VolumeCurve(times_ms=None, volumes_ml={"lv": [[1.0, 1.0, 1.0]] * 3}, ed_frame=0, es_frame=2)
    flags = [
        Flag("gap_in_stack", "Settled.", subject=Subject.SEGMENTATION),
        Flag("invalid_voxels", "Still so."),
    ]
    result = scenes.write_scene("cardiac", scenes.heart(), tmp_path / "in", flags=flags, curve=curve)
    swapped = ["--ed", result / "segmentation.es.seg.nrrd", "--es", result / "segmentation.ed.seg.nrrd"]
    assert main(list(map(str, ["update", result, *swapped, "--out", tmp_path / "out"]))) == 0
    summary = read_summary(tmp_path / "out")
    assert summary.qc.verdict == "fail"
    assert codes(summary) & {"phases_exchanged", "invalid_voxels", "gap_in_stack"} == {
        "phases_exchanged",
        "invalid_voxels",
    }
    assert summary.curve.volumes_ml["lv"][2][0] == summary.measurement("lv", phase="es").value


@pytest.mark.parametrize("decision", ["accept", "reject", "confirm"])
def test_a_decision_settles_its_region_and_keeps_the_nesting(tumor_result, tmp_path, decision):
    number, region = next(
        uncertain_region
        for uncertain_region in enumerate(uncertain_regions(tumor_result), 1)
        if uncertain_region[1].structure == "tumor_core"
    )
    assert (
        main(["update", str(tumor_result), f"--{decision}", str(number), "--out", str(tmp_path / "out")]) == 0
    )
    voxels, core = placed(region.mask, region.box, WHOLE), saved_masks(tumor_result)["tumor_core"]
    expected = {"accept": core | voxels, "reject": core & ~voxels, "confirm": core}[decision]
    assert np.array_equal(saved_masks(tmp_path / "out")["tumor_core"], expected)
    draws = all_samples(read_phases(tmp_path / "out")[None])
    assert (draws["tumor_core"][:, voxels] == expected[voxels]).all()
    assert not (draws["tumor_core"] & ~draws["whole_tumor"]).any()


def test_updating_in_place_sets_the_earlier_result_aside(tumor_result, updated, tmp_path):
    result = shutil.copytree(tumor_result, tmp_path / "result")
    edited = save_masks(updated[1], result / "segmentation.seg.nrrd")
    with pytest.raises(InputError, match="not empty"):
        update_result(result, edited=edited, out=result)
    update_result(result, edited=edited, out=result, overwrite=True)
    assert same(saved_masks(result), updated[1])
    assert contents(result / "earlier1") == contents(tumor_result)


def test_a_failed_write_costs_neither_the_edit_nor_the_result(tumor_result, updated, tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError("No space left on device")

    result = shutil.copytree(tumor_result, tmp_path / "result")
    edited = save_masks(updated[1], result / "segmentation.seg.nrrd")
    before = contents(result)
    monkeypatch.setattr("SegmentationUncertaintyLib.report.result.report_html", fail)
    with pytest.raises(OSError, match="space"):
        update_result(result, edited=edited, out=result, overwrite=True)
    assert contents(result) == before


def test_an_unchanged_segmentation_is_no_edit(tumor_result, tmp_path):
    update_result(tumor_result, edited=tumor_result / "segmentation.seg.nrrd", out=tmp_path / "out")
    assert read_summary(tmp_path / "out") == read_summary(tumor_result)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "Give an edited"),
        ({"accept": [99]}, "no region 99"),
        ({"accept": [1], "reject": [1]}, "twice"),
        ({"ed": Image(BUMP, GRID)}, "no phase ed"),
        ({"edited": Segmentation(GRID, [Segment("liver", BUMP, WHOLE)])}, "none of the result's"),
    ],
)
def test_senseless_requests_are_refused(tumor_result, tmp_path, arguments, cause):
    with pytest.raises(InputError, match=cause):
        update_result(tumor_result, out=tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()
