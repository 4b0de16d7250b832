import csv
import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk

from SegmentationUncertaintyLib import analyse_mask, calibrate, run_cohort
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.workflows.evaluation.commands import unseen_cases
from SegmentationUncertaintyLib.workflows.evaluation.trial import sample_unseen
from Testing.nnunet.trained import HEART, painted, write_trained

GRID = Grid.axial((14, 30, 30), (2.0, 1.0, 1.0))
RADIUS_MM = np.linalg.norm((np.indices(GRID.shape).T - (7, 15, 15)) * GRID.spacing_mm, axis=-1).T
BALL = {"background": 0, "ball": 1}
MASK = study_named("mask")


def scan_and_reference(number, seed=None):
    """The reader draws a little more than the scan shows."""
    radius_mm = 6 + 0.3 * number
    scan = painted(radius_mm > RADIUS_MM, GRID, 0.2, number if seed is None else seed)
    return scan, np.uint8(radius_mm + 0.7 > RADIUS_MM)


def write_raw(root, labels, cases):
    raw = root / "nnUNet_raw" / "Dataset001_test"
    for folder in ("imagesTr", "labelsTr"):
        (raw / folder).mkdir(parents=True)
    (raw / "dataset.json").write_text(json.dumps({"channel_names": {"0": "MRI"}, "labels": labels}))
    for name, (scan, reference) in cases.items():
        sitk.WriteImage(scan.to_itk(), raw / "imagesTr" / f"{name}_0000.nii.gz")
        sitk.WriteImage(Image(reference, GRID).to_itk(), raw / "labelsTr" / f"{name}.nii.gz")
    return raw


def write_splits(root, held_out):
    (folder := root / "nnUNet_preprocessed" / "Dataset001_test").mkdir(parents=True)
    (folder / "splits_final.json").write_text(json.dumps([{"train": [], "val": own} for own in held_out]))


@pytest.fixture
def trained(tmp_path):
    cases = {f"case_{number:02}": scan_and_reference(number) for number in range(12)}
    model = write_trained(
        tmp_path / "nnUNet_results" / "Dataset001_test" / "own", BALL, (2.0, 1.0, 1.0), mirrored=None
    )
    return write_raw(tmp_path, BALL, cases), model, cases


def test_its_own_training_cases_calibrate_the_whole_ensemble(tmp_path, trained):
    raw, model, cases = trained
    with pytest.raises(InputError, match="does not say which fold held out each case"):
        calibrate("mask", raw, model=model, out=tmp_path / "site")
    write_splits(tmp_path, [list(cases)[fold::3] for fold in range(3)])
    calibrate("mask", raw, model=model, out=tmp_path / "site")
    # New patients, of sizes between those of the calibration.
    for number in range(0, 11, 2):
        scan, reference = scan_and_reference(number + 0.5, seed=100 + number)
        (volume,) = analyse_mask(image=scan, model=model, calibration=tmp_path / "site").summary.measurements
        assert volume.calibrated
        assert volume.value < volume.lower < reference.sum() * GRID.voxel_ml < volume.upper


def test_the_bounds_hold_for_a_structure_larger_than_any_of_the_calibration(tmp_path, trained):
    raw, model, cases = trained
    write_splits(tmp_path, [list(cases)[fold::3] for fold in range(3)])
    calibrate("mask", raw, model=model, out=tmp_path / "site")
    scan, reference = scan_and_reference(13)
    (volume,) = analyse_mask(image=scan, model=model, calibration=tmp_path / "site").summary.measurements
    assert volume.value < volume.lower < reference.sum() * GRID.voxel_ml < volume.upper


def test_a_training_case_under_another_name_is_still_run_by_the_fold_that_never_saw_it(tmp_path, trained):
    raw, model, cases = trained
    for fold in range(3):
        validated = [
            {
                "reference_file": f"C:\\gt\\{name}.nii.gz",
                "metrics": {"1": {"n_ref": int(cases[name][1].sum())}},
            }
            for name in list(cases)[fold::3]
        ]
        (model / f"fold_{fold}" / "validation").mkdir()
        (model / f"fold_{fold}" / "validation" / "summary.json").write_text(
            json.dumps({"metric_per_case": validated})
        )
    for name in ("known", "new"):
        (tmp_path / "mine" / name).mkdir(parents=True)
        shutil.copy(raw / "imagesTr" / "case_04_0000.nii.gz", tmp_path / "mine" / name / "image.nii.gz")
    shutil.copy(raw / "labelsTr" / "case_04.nii.gz", tmp_path / "mine" / "known" / "seg.nii.gz")
    sitk.WriteImage(Image(scan_and_reference(20)[1], GRID).to_itk(), tmp_path / "mine" / "new" / "seg.nii.gz")
    listed, _, options = unseen_cases(MASK, tmp_path / "mine", Options(model=model))
    known, new = (sample_unseen(MASK, case, options).phases[None] for case in listed)
    alone = analyse_mask(image=listed[0].inputs["image"], model=model / "fold_1").prediction.phases[None]
    np.testing.assert_array_equal(
        known.structures["ball"].voxel_counts(), alone.structures["ball"].voxel_counts()
    )
    assert (set(known.members), set(new.members)) == ({0}, {0, 1, 2})


def test_a_heart_is_paired_by_name_and_left_out_if_every_fold_saw_one_of_its_phases(tmp_path):
    small, large = scan_and_reference(0), scan_and_reference(9)
    cases = {
        "a_frame01": large,
        "a_frame12": small,
        "b_frame02": small,
        "b_frame24": large,
        "c_ed": large,
        "c_es": small,
    }
    raw, model = (
        write_raw(tmp_path, HEART, cases),
        write_trained(tmp_path / "r" / "d" / "own", HEART, (1.0, 1.0)),
    )
    write_splits(tmp_path, [["a_frame01", "a_frame12", "c_ed"], ["b_frame02", "b_frame24"], ["c_es"]])
    listed, *_ = unseen_cases(study_named("cardiac"), raw, Options(model=model))
    assert [(case.name, case.inputs["ed"].name, case.references["es"].name) for case in listed] == [
        ("a", "a_frame01_0000.nii.gz", "a_frame12.nii.gz"),
        ("b", "b_frame24_0000.nii.gz", "b_frame02.nii.gz"),
    ]


def test_a_cohort_runs_it_and_cites_it(tmp_path, trained):
    raw, model, _ = trained
    with (tmp_path / "cases.csv").open("w", newline="") as table:
        csv.writer(table).writerows([("case", "image"), ("one", raw / "imagesTr" / "case_03_0000.nii.gz")])
    run_cohort("mask", tmp_path / "cases.csv", model=model, out=tmp_path / "cohort", workers=1)
    text = (tmp_path / "cohort" / "methods.txt").read_text("utf-8")
    assert "Isensee F" in text
    assert "We analysed 1 case" in text
