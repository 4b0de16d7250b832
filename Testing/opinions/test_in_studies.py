import csv

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib import (
    analyse_brain,
    analyse_cardiac,
    calibrate,
    read_image,
    read_summary,
    update_result,
)
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.image import Image

PHASES = ("ed", "es")
IN_PLANE = np.ones((1, 3, 3))


def opinions_of(labels):
    """The reader's own, one with smaller structures and one with larger ones."""
    voxels = labels.voxels.astype(np.uint8)
    changed = (
        ndimage.grey_erosion(voxels, footprint=IN_PLANE),
        ndimage.grey_dilation(voxels, footprint=IN_PLANE),
    )
    return [Image(own, labels.grid) for own in (changed[0], voxels, changed[1])]


def found(summary, structure, quantity, phase=None):
    return next(own for own in summary.measurements if own.key == (structure, phase, quantity))


@pytest.fixture(scope="module")
def heart(real_data):
    case = real_data / "cardiac" / "patient042"
    scans = {phase: case / f"{phase}.nii.gz" for phase in PHASES}
    return scans, {f"{phase}_mask": opinions_of(read_image(case / f"{phase}_seg.nii.gz")) for phase in PHASES}


def test_the_masks_of_a_heart_are_its_samples_paired_in_order(tmp_path, heart):
    scans, masks = heart
    words = [word for phase in PHASES for word in (f"--{phase}", str(scans[phase]))]
    for name, own in masks.items():
        for number, mask in enumerate(own):
            sitk.WriteImage(mask.to_itk(), tmp_path / f"{name}{number}.nii.gz")
        words += [f"--{name.replace('_', '-')}", *map(str, sorted(tmp_path.glob(f"{name}*")))]
    assert main(["cardiac", *words, "--out", str(tmp_path / "result")]) == 0
    summary = read_summary(tmp_path / "result")
    diastole, systole = (np.array([(mask.voxels == 3).sum() for mask in own]) for own in masks.values())
    by_hand = 100 * (1 - systole / diastole)
    before = found(summary, "lv", "ejection_fraction")
    assert before.value == pytest.approx(by_hand[1], abs=0.01)
    assert (before.sample_lower, before.sample_upper) == pytest.approx(np.quantile(by_hand, [0.05, 0.95]))
    assert before.below and not before.calibrated
    assert (summary.provenance.conditions.method, summary.provenance.conditions.model) == ("opinions", None)
    assert not summary.provenance.is_given
    checked = [own.address for own in summary.slices_to_check]
    updated = update_result(tmp_path / "result", checked=checked, out=tmp_path / "checked").summary
    after = found(updated, "lv", "ejection_fraction")
    assert after.upper - after.lower < before.upper - before.lower


def test_each_opinion_may_have_its_own_numbering_and_what_none_draws_is_left_out(heart):
    scans, masks = heart
    usual = analyse_cardiac(**scans, **masks).summary
    exchanged = {
        name: [own[0], Image(np.uint8([0, 3, 2, 1])[own[1].voxels], own[1].grid), own[2]]
        for name, own in masks.items()
    }
    assert analyse_cardiac(**scans, **exchanged).summary.measurements == usual.measurements
    cavities = {
        name: [Image(np.uint8(mask.voxels == 3), mask.grid) for mask in own] for name, own in masks.items()
    }
    summary = analyse_cardiac(**scans, **cavities).summary
    assert [structure.name for structure in summary.structures] == ["lv"]
    assert {"not_drawn", "structure_guessed"} <= {flag.code for flag in summary.qc.flags}
    diastole, systole = (own[1].voxels.sum() for own in cavities.values())
    assert found(summary, "lv", "ejection_fraction").value == pytest.approx(100 * (1 - systole / diastole))


def test_a_fold_that_finds_no_right_ventricle_votes_against_it(heart):
    scans, masks = heart
    first, *others = masks["es_mask"]
    lacking = Image(np.where(first.voxels == 1, 0, first.voxels), first.grid)
    result = analyse_cardiac(**scans, ed_mask=masks["ed_mask"], es_mask=[lacking, *others])
    counts = result.prediction.phases["es"].structures["rv"].voxel_counts()
    assert counts.tolist() == [0, *((mask.voxels == 1).sum() for mask in others)]


def test_masks_that_cannot_be_paired_or_pooled_are_refused(heart):
    scans, masks = heart
    with pytest.raises(InputError, match="3 of ed_mask but 2 of es_mask"):
        analyse_cardiac(**scans, ed_mask=masks["ed_mask"], es_mask=masks["es_mask"][:2])
    with pytest.raises(InputError, match="unet needs one mask"):
        analyse_cardiac(**scans, **masks, method="unet")
    with pytest.raises(InputError, match="opinions needs several masks"):
        analyse_cardiac(**scans, method="opinions")


def test_the_masks_of_a_brain_give_all_structures_and_its_lesions_whatever_the_sequences():
    phantom = study_named("brain").phantom()
    flair = phantom.scans["flair"]
    numbered = np.uint8([0, 2, 1, 3])[sum(map(np.uint8, phantom.truth.values()))]
    masks = [Image(np.roll(numbered, shift, axis=2), flair.grid) for shift in (-1, 0, 1)]
    result = analyse_brain(flair=flair, mask=masks)
    parts = result.prediction.phases[None].structures
    assert {name: part.voxel_counts().tolist() for name, part in parts.items()} == {
        name: [truth.sum()] * 3 for name, truth in phantom.truth.items()
    }
    assert {lesion.structure for lesion in result.summary.lesions} == {"whole_tumor", "enhancing_tumor"}


def test_a_table_of_opinions_calibrates_them(tmp_path, real_data):
    rows = []
    for number in range(11, 101, 9):
        case = real_data / "cardiac" / f"patient{number:03}"
        row = {"case": case.name} | {name: case / f"{name}.nii.gz" for name in (*PHASES, "ed_seg", "es_seg")}
        for phase in PHASES:
            smaller = opinions_of(read_image(row[f"{phase}_seg"]))[0]
            for fold in range(2):
                moved = Image(np.roll(smaller.voxels, 1, axis=1 + fold), smaller.grid)
                sitk.WriteImage(moved.to_itk(), tmp_path / f"{case.name}-{phase}-{fold}.nii.gz")
            row[f"{phase}_mask"] = f"{case.name}-{phase}-*.nii.gz"
        rows.append(row)
    with (tmp_path / "cases.csv").open("w", newline="") as table:
        writer = csv.DictWriter(table, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows[:-1])
    calibrate("cardiac", tmp_path / "cases.csv", out=tmp_path / "site")
    masks = {f"{phase}_mask": sorted(tmp_path.glob(row[f"{phase}_mask"])) for phase in PHASES}
    summary = analyse_cardiac(ed=row["ed"], es=row["es"], **masks, calibration=tmp_path / "site").summary
    volume = found(summary, "lv", "volume", "ed")
    assert volume.calibrated
    # It has learnt that these masks are too small.
    assert volume.adjusted > 1.05 * volume.value
