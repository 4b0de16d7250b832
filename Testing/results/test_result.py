import csv
import json
import re

import numpy as np
import pytest
import SimpleITK as sitk

from SegmentationUncertaintyLib import InputError, read_sampled, read_summary, update_result
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.report.result import write_result
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from Testing.builders import sampled_balls


def written(folder, prediction):
    result = conclude(prediction, Options(), [])
    write_result(result, folder)
    return result


def test_the_folder_keeps_the_contract(tmp_path):
    written(tmp_path, sampled_balls([10, 11, 12, 13, 14]))
    stored = json.loads((tmp_path / "result.json").read_text())
    (measurement,) = stored["measurements"]
    segmentation, probability, uncertainty = (
        sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / name))
        for name in ("segmentation.seg.nrrd", "whole_tumor.probability.nrrd", "uncertainty.nrrd")
    )
    assert stored["format_version"] == 3 and stored["qc"].keys() >= {"verdict", "risk", "flags"}
    assert measurement["value"] == pytest.approx(segmentation.sum() * 0.008)
    assert measurement["value"] == pytest.approx(4 / 3 * np.pi * 1.2**3, rel=0.03)
    assert measurement["lower"] < measurement["value"] < measurement["upper"]
    assert np.unique(probability) == pytest.approx([0, 0.2, 0.4, 0.6, 0.8, 1], abs=1e-3)
    assert np.unique(uncertainty) == pytest.approx([0, 0.722, 0.971], abs=1e-3)
    (row,) = csv.DictReader((tmp_path / "measurements.csv").read_text("utf-8-sig").splitlines())
    assert [*row, "below"] == list(measurement) and row["calibrated"] == "false"


def test_a_result_reads_back_whole(tmp_path):
    result = written(tmp_path, sampled_balls([10, 11, 12, 13, 14]))
    assert read_summary(tmp_path) == result.summary
    before, after = (
        one.phases[None].structures["whole_tumor"] for one in (result.prediction, read_sampled(tmp_path))
    )
    assert all(np.array_equal(before.mask(sample), after.mask(sample)) for sample in range(5))
    np.testing.assert_allclose(after.probability, before.probability, atol=1e-4)


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "result.json").write_text('{"format_version": 9}')
    with pytest.raises(InputError, match="version 9"):
        read_summary(tmp_path)


def test_users_text_stays_text_and_paths_stay_out_of_the_report(tmp_path):
    name = "=1+1<script>alert(1)</script>"
    written(tmp_path, sampled_balls([10, 12, 14], name, sources={"flair": tmp_path / "Jane Doe.nii"}))
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in report and "&lt;script&gt;" in report
    assert "Jane" not in report + (tmp_path / "result.json").read_text()
    assert "confidence interval" not in report
    assert set(re.findall(r'(?:src|href)="(\w+)', report)) == {"data"}
    assert f"\n'{name}," in (tmp_path / "measurements.csv").read_text()


def test_analysing_again_over_a_corrected_result_keeps_the_correction(tmp_path):
    first = written(tmp_path / "first", sampled_balls([10, 12, 14]))
    update_result(tmp_path / "first", accept=[1], out=tmp_path / "corrected")
    correction = (tmp_path / "corrected" / "segmentation.seg.nrrd").read_bytes()
    write_result(first, tmp_path / "corrected", overwrite=True)
    assert (tmp_path / "corrected" / "earlier1/segmentation.seg.nrrd").read_bytes() == correction
    assert read_sampled(tmp_path / "corrected" / "earlier1").edits
