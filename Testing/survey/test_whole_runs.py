"""From a folder to its report, with a real brain in the place of the stand-ins that are chosen."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from SegmentationUncertaintyLib import export_dicom, read_change, read_image, reject_case, run_cohort
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.workflows.cohort.follow_ups import read_follow_ups
from Testing.images.dicom_series import PATIENT_ID
from Testing.survey.protocols import CANON, PHILIPS, write_export


@pytest.fixture
def images(real_data):
    case = real_data / "brain/Brats18_CBICA_ARZ_1"
    read = {role: read_image(case / f"{role}.nii.gz") for role in ("t1c", "flair")}
    return {role: replace(image, voxels=image.voxels.astype(np.int16)) for role, image in read.items()}


def assert_quotes_no_header(folder, *secrets):
    for path in folder.rglob("*"):
        content = str(path.relative_to(folder)).encode() + (path.read_bytes() if path.is_file() else b"")
        for secret in (PATIENT_ID, "Secret", *secrets):
            assert path.name == "sources.json" or secret.encode() not in content, (path, secret)


def test_a_zipped_study_goes_to_its_report_and_back_to_dicom(images, tmp_path, capsys):
    archive = shutil.make_archive(tmp_path / "a", "zip", write_export(PHILIPS, tmp_path / "a", images=images))
    out = tmp_path / "out"
    assert (
        main(
            ["brain", "--scans", archive, "--t1", "none", "--t2", "none", "--samples", "4", "--out", str(out)]
        )
        == 0
    )
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines() if "<-" in line] == [
        "301",
        "701",
    ]
    assert (
        json.loads((out / "result.json").read_text())["provenance"]["details"]["series"]
        == "T1c 701; FLAIR 301"
    )
    assert_quotes_no_header(out, "sT1W_3D_TFE", "20200304")

    export_dicom(out, out=tmp_path / "dicom")
    (referenced,) = pydicom.dcmread(tmp_path / "dicom/segmentation.dcm").ReferencedSeriesSequence
    headers = (pydicom.dcmread(path, stop_before_pixels=True) for path in (tmp_path / "a").iterdir())
    assert {
        header.SeriesNumber for header in headers if header.SeriesInstanceUID == referenced.SeriesInstanceUID
    } == {701}


def test_a_patient_with_two_dates_gets_a_follow_up_that_a_rejection_withdraws(images, tmp_path):
    scans = [scan for scan in CANON if scan.role in (None, "flair")]
    for name, date in (("again", "20210607"), ("start", "20200304")):
        write_export(scans, tmp_path / "all/p1" / name, images=images, StudyDate=date)
    out = tmp_path / "all/out"
    assert not run_cohort("brain", tmp_path / "all", out=out, samples=4).failed
    (followed,) = read_follow_ups(out)
    assert (followed.patient, followed.cases, followed.problem) == ("p1", ["p1_start", "p1_again"], None)
    (series,) = (each for each in read_change(out / "follow-up/p1").series if each.quantity == "volume")
    assert series.structure == "whole_tumor"
    assert_quotes_no_header(out, "20210607", "2021-06-07", "AX FLAIR")

    reject_case(out, "p1_again")
    due = []
    run_cohort(
        "brain", tmp_path / "all", out=out, samples=4, on_matched=lambda matched: due.extend(matched.due)
    )
    assert not due and not read_follow_ups(out) and not (out / "follow-up/p1").exists()
