import json
import shutil
import sys
from dataclasses import replace

import highdicom as hd
import numpy as np
import pydicom
import pytest

from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.core.errors import InputError, MissingPackageError
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.files import read_cine
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.io.results.summary import bounds_label, read_summary
from SegmentationUncertaintyLib.report.dicom.export import export_dicom
from Testing.change.small_results import small_result, structure_samples
from Testing.export.exports import (
    BRIGHT,
    GRID,
    assert_every_measurement_is_in_its_column,
    assert_overlays,
    curve,
    heart_of,
    overlaid,
    result_of,
    scan,
    table_of,
    validation_errors,
)
from Testing.images import dicom_series
from Testing.images.dicom_series import cine_series, enhanced, save, series
from Testing.images.volumes import oblique_grid, stored_as


@pytest.fixture(scope="module")
def brain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("brain")
    datasets = series(scan(), SpecificCharacterSet="ISO_IR 100", PatientName="Sécret^Name")
    sources = {"t2": folder / "gone", "t1c": save(datasets, folder / "t1c")}
    result = result_of(folder / "result", {None: scan()}, sources=sources, calibrated_share=0.25)
    return result, datasets, export_dicom(result, out=folder / "out", probabilities=True)


@pytest.fixture(scope="module")
def cine():
    return Cine(np.array([scan(seed).voxels for seed in range(0, 8, 2)]), GRID, np.arange(4) * 50.0)


def test_a_brain_reads_back_onto_its_source_images(brain):
    _, datasets, exported = brain
    binary, fractional, *_ = exported.files
    assert_overlays(binary, datasets, scan(), list(BRIGHT.values()))
    assert pydicom.dcmread(binary).SegmentsOverlap == "YES"
    assert not exported.notes

    uids = [image.SOPInstanceUID for image in datasets]
    read = hd.seg.segread(fractional).get_pixels_by_source_instance(
        uids, assert_missing_frames_are_empty=True
    )
    for index, least in enumerate(BRIGHT.values()):
        drawn = structure_samples(scan().voxels > least)
        np.testing.assert_allclose(read[..., index], drawn.on_grid(drawn.probability, GRID), atol=0.51 / 255)


def test_every_file_is_valid_and_filed_under_the_source_study(brain):
    files = brain[2].files
    for dataset in map(pydicom.dcmread, files):
        assert (dataset.PatientName, dataset.PatientID) == ("Sécret^Name", dicom_series.PATIENT_ID)
        assert (dataset.StudyInstanceUID, dataset.StudyDate) == (dicom_series.STUDY_UID, "20200304")
    assert pydicom.dcmread(files[0]).FrameOfReferenceUID == dicom_series.FRAME_OF_REFERENCE_UID
    assert validation_errors(files) == []


def test_a_report_holds_the_volume_and_the_axes_of_each_lesion(brain):
    result, _, exported = brain
    groups = hd.sr.srread(exported.files[3]).content.get_image_measurement_groups()
    for group, lesion in zip(groups, read_summary(result).lesions, strict=True):
        assert group.tracking_identifier.startswith(f"Lesion {lesion.id}: ")
        cells = group.get_measurements()
        assert [cell.name.meaning for cell in cells] == ["Volume", "Long axis", "Short axis"]
        assert [cell.value for cell in cells] == pytest.approx([bounds.value for bounds in lesion.measures])
        assert cells[1][0].ContentSequence[-1].value.startswith("90% estimated range")


def test_the_report_holds_each_volume_with_its_distances_and_its_segment(brain):
    result, _, exported = brain
    seg = hd.seg.segread(exported.files[0])
    groups = hd.sr.srread(exported.files[2]).content.get_volumetric_roi_measurement_groups()
    for number, (group, expected) in enumerate(
        zip(groups, read_summary(result).measurements, strict=True), 1
    ):
        assert group.referenced_segment.referenced_sop_instance_uid == seg.SOPInstanceUID
        assert group.referenced_segment.referenced_segment_numbers == [number]
        assert group.tracking_uid == seg.get_segment_description(number).tracking_uid
        (volume,) = group.get_measurements()
        assert (volume.value, volume.unit.value) == (pytest.approx(expected.value), "ml")
        properties = {item.name.value: item for item in volume[0].ContentSequence}
        for code in ("371886008", "371885007"):
            assert properties[code].value == pytest.approx(0.25 * expected.value)
            assert properties[code].unit.value == "ml"
        assert properties["121106"].value.startswith("90% confidence interval")


@pytest.mark.parametrize("multi_frame", [False, True])
def test_a_result_stored_flipped_and_permuted_overlays_a_named_source(tmp_path, multi_frame):
    result = result_of(tmp_path / "result", {None: stored_as(scan(), (2, 0, 1), (0, 2))})
    datasets = series(scan())[::-1]
    datasets = [enhanced(datasets)] if multi_frame else datasets
    source, out = save(datasets, tmp_path / "source"), tmp_path / "out"
    assert main(["export", str(result), "--dicom", "--source", str(source), "--out", str(out)]) == 0
    assert_overlays(out / "segmentation.dcm", datasets, scan(), list(BRIGHT.values()))
    assert {path.stem for path in out.glob("*.dcm")} == {"segmentation", "measurements", "lesions"}
    report = (out / "measurements.dcm").read_bytes()
    assert bounds_label(read_summary(result).measurements[0]).encode() in report
    assert b"confidence" not in report
    assert validation_errors(out.glob("*.dcm")) == []


@pytest.mark.parametrize("layout", ["one series", "series per slice", "multi-frame"])
@pytest.mark.parametrize("frames_known", [True, False])
def test_each_phase_refers_to_its_own_frames_of_a_cine(tmp_path, cine, layout, frames_known):
    datasets = cine_series(cine, series_per_slice=layout == "series per slice")
    datasets = [enhanced(datasets)] if layout == "multi-frame" else datasets
    known = {"curve": curve(4, 3, 1)} if frames_known else {}
    result = heart_of(tmp_path / "result", cine.frame(3), cine.frame(1), body_surface_m2=2.0, **known)
    exported = export_dicom(result, source=save(datasets, tmp_path / "cine"), out=tmp_path / "out")
    for phase, frame in (("ed", 3), ("es", 1)):
        assert_overlays(
            tmp_path / "out" / f"segmentation.{phase}.dcm", datasets, cine.frame(frame), [150, 200, 220]
        )

    assert_every_measurement_is_in_its_column(result, exported.files)
    assert validation_errors(exported.files) == []


def test_separate_ed_and_es_series_are_found_in_either_order(tmp_path, cine):
    datasets = {"ed": series(cine.frame(0)), "es": series(cine.frame(2), 2)}
    sources = {phase: save(images, tmp_path / phase) for phase, images in datasets.items()}
    result = heart_of(tmp_path / "result", cine.frame(0), cine.frame(2), sources=sources)
    for name, source in (("stored", None), ("exchanged", [sources["es"], sources["ed"]])):
        export_dicom(result, source=source, out=tmp_path / name)
        assert_overlays(
            tmp_path / name / "segmentation.es.dcm", datasets["es"], cine.frame(2), [150, 200, 220]
        )


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
def test_a_real_cine_has_no_fault_but_the_uids_that_it_came_with(tmp_path, real_data, caplog):
    source = real_data / "cine-dicom"
    real = read_cine(source)
    # Below 256, the stored image and the thresholds see the scanner's own values.
    ed, es = (replace(real.frame(index), voxels=np.minimum(real.frames[index], 255)) for index in (19, 7))
    block = np.zeros(real.grid.shape, bool)
    block[3:6, 100:130, 110:150] = True
    masks = {"ed": {"lv": block & (ed.voxels > 100)}, "es": {"lv": block & (es.voxels > 100)}}
    result = small_result(tmp_path / "result", "cardiac", masks, {"ed": ed, "es": es}, method="unet")
    exported = export_dicom(result, source=source, out=tmp_path / "out")
    assert not caplog.records

    datasets = [pydicom.dcmread(path) for path in source.glob("*.dcm")]
    for phase in masks:
        frames = list(overlaid(tmp_path / "out" / f"segmentation.{phase}.dcm", datasets))
        assert len(frames) == 3
        for _, pixels, under in frames:
            np.testing.assert_array_equal(pixels, block[3] & (under > 100))
    assert len(exported.notes) == 2
    errors = validation_errors(exported.files)
    assert [
        line for line in errors if "Referenced SOP Instance UID" not in line and "invalid data" not in line
    ] == []


def test_any_segment_name_gives_valid_files(tmp_path):
    names = ["左腎" * 40, "a\\b\n<i>", " ", "Ünïcode"]
    source = save(series(scan()), tmp_path / "source")
    thresholds = dict.fromkeys(names, 200)
    result = result_of(tmp_path / "result", {None: scan()}, "mask", thresholds, sources={"image": source})
    files = export_dicom(result, out=tmp_path / "out").files
    seg = pydicom.dcmread(files[0])
    assert [segment.SegmentLabel for segment in seg.SegmentSequence] == [
        "左腎" * 10 + "左",
        "a/b <i>",
        "Unnamed",
        "Ünïcode",
    ]
    assert seg.SegmentSequence[0].SegmentDescription == names[0]
    assert validation_errors(files) == []


@pytest.mark.parametrize("present", [(), ("kidney",), ("liver", "kidney")])
def test_an_empty_structure_is_measured_but_is_no_segment(tmp_path, present):
    datasets = series(scan())
    thresholds = {name: 200 if name in present else 999 for name in ("liver", "spleen", "kidney")}
    result = result_of(tmp_path / "result", {None: scan()}, "mask", thresholds)
    exported = export_dicom(result, source=save(datasets, tmp_path / "source"), out=tmp_path / "out")
    assert_every_measurement_is_in_its_column(result, exported.files)
    assert "spleen" in exported.notes[0] and validation_errors(exported.files) == []
    assert (tmp_path / "out/segmentation.dcm").exists() == bool(present)
    if present:
        segmentation, *reports = exported.files
        assert (
            tuple(segment.SegmentLabel for segment in pydicom.dcmread(segmentation).SegmentSequence)
            == present
        )
        assert_overlays(segmentation, datasets, scan(), [200] * len(present))
        # Slicer pairs each report's groups with the segments by position.
        assert tuple(table_of(reports[0])) == present
        assert max(len(table_of(report)) for report in reports) == len(present)


def test_segments_and_groups_are_in_the_order_of_their_layers(tmp_path):
    bright = scan().voxels > 150
    masks = {None: {"organ": bright, "lesion": scan().voxels > 200, "beside": ~bright}}
    result = small_result(tmp_path / "result", "mask", masks, {None: scan()})
    source = save(series(scan()), tmp_path / "source")
    segmentation, report = export_dicom(result, source=source, out=tmp_path / "out").files
    labels = [segment.SegmentLabel for segment in pydicom.dcmread(segmentation).SegmentSequence]
    assert labels == list(table_of(report)) == ["organ", "beside", "lesion"]
    counts = np.zeros(3)
    for number, pixels, _ in overlaid(segmentation, map(pydicom.dcmread, source.iterdir())):
        counts[number - 1] += pixels.sum()
    assert counts.tolist() == [masks[None][label].sum() for label in labels]


def test_a_source_that_cannot_be_used_is_refused_with_the_remedy(brain, tmp_path):
    result = shutil.copytree(brain[0], tmp_path / "result")
    write_image(scan(), tmp_path / "scan.nrrd")
    shifted = Image(scan().voxels, oblique_grid(GRID.shape, origin_mm=(-30, 12, 70)))
    for stored, source, words in (
        ({"t1c": str(tmp_path / "scan.nrrd")}, None, r"is not DICOM.*--source.*\.seg\.nrrd"),
        ({"t1c": str(tmp_path / "gone.nrrd")}, None, "no longer there.*--source"),
        ({}, None, "not known.*--source"),
        ({}, tmp_path / "nowhere", "no such file"),
        ({}, save(series(shifted), tmp_path / "shifted"), "shifted: its geometry"),
        ({}, save(series(scan())[1:], tmp_path / "short"), "15×11×5 voxels.*15×11×6"),
    ):
        (result / "sources.json").write_text(json.dumps(stored))
        with pytest.raises(InputError, match=words):
            export_dicom(result, source=source, out=tmp_path / "out")
        assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="is an input"):
        export_dicom(result, out=result, overwrite=True)


def test_contours_saved_over_the_result_are_pointed_out(brain, tmp_path):
    result = shutil.copytree(brain[0], tmp_path / "result")
    (result / "segmentation.seg.nrrd").write_bytes(b"changed")
    (note,) = export_dicom(result, out=tmp_path / "out").notes
    assert "`update`" in note


def test_without_highdicom_the_error_says_how_to_get_it(brain, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "highdicom", None)
    with pytest.raises(MissingPackageError, match="pip install"):
        export_dicom(brain[0], out=tmp_path / "out")


def test_another_patients_series_on_the_same_grid_is_refused_as_the_source(brain, tmp_path):
    other = save(series(scan(5)), tmp_path / "other")
    with pytest.raises(InputError, match="another patient's"):
        export_dicom(brain[0], source=other, out=tmp_path / "out")
