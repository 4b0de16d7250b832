"""The shipped heart models on real scans. They trained on patient001, so this measures no accuracy."""

from dataclasses import replace

import numpy as np
import pytest

from SegmentationUncertaintyLib import InputError, analyse_cardiac, read_image
from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from Testing.images.volumes import oblique_grid, stored_as

FEW = 6


@pytest.fixture(scope="module")
def frames(real_data):
    return {
        phase: read_image(real_data / "cardiac" / "patient001" / f"{phase}.nii.gz") for phase in ("ed", "es")
    }


@pytest.fixture(scope="module")
def plain(frames):
    return analyse_cardiac(**frames, samples=FEW).summary


def changed(frames, change):
    return analyse_cardiac(**{phase: change(image) for phase, image in frames.items()}, samples=FEW).summary


def values(summary):
    return [measurement.value for measurement in summary.measurements]


@pytest.mark.parametrize("method", ["unet", "bbb"])
def test_a_default_run_gives_calibrated_intervals_around_the_true_volumes(frames, method):
    summary = analyse_cardiac(**frames, method=method).summary
    assert (
        all(measurement.calibrated for measurement in summary.measurements)
        and "ACDC" in summary.intervals.population
    )
    for phase, true_ml in (("ed", 295.5), ("es", 225.6)):
        volume = summary.measurement("lv", phase=phase)
        assert volume.lower < true_ml < volume.upper and volume.value == pytest.approx(true_ml, rel=0.07)


def test_no_change_of_storage_changes_the_numbers_or_the_risk(frames, plain):
    def stored_otherwise(image):
        padded = image.resampled(image.grid.cropped((slice(0, 10), slice(-90, 260), slice(-3, 250))))
        tilted = Image(padded.voxels * 0.37 - 50, oblique_grid(padded.grid.shape, padded.grid.spacing_mm))
        return stored_as(tilted, (2, 0, 1), flipped=(0, 1))

    summary = changed(frames, stored_otherwise)
    assert values(summary) == pytest.approx(values(plain), rel=0.002)
    assert summary.qc.risk == pytest.approx(plain.qc.risk, abs=0.005)


def test_a_heart_in_the_corner_of_a_cropped_view_is_found(frames, plain):
    summary = changed(frames, lambda image: image.cropped((slice(0, 10), slice(70, 256), slice(0, 160))))
    assert summary.measurement("lv", phase="ed").value == pytest.approx(
        plain.measurement("lv", phase="ed").value, rel=0.02
    )
    assert summary.qc.risk == pytest.approx(plain.qc.risk, abs=0.05)


def test_exchanged_phases_fail(frames):
    assert analyse_cardiac(ed=frames["es"], es=frames["ed"], samples=FEW).summary.qc.verdict == "fail"


def test_noise_fails(frames):
    rng = np.random.default_rng(0)
    assert (
        changed(frames, lambda image: replace(image, voxels=rng.random(image.grid.shape))).qc.verdict
        == "fail"
    )


def test_a_brain_fails(real_data):
    case = real_data / "brain" / "BraTS-SSA-00002-000"
    scans = {"ed": read_image(case / "t2.nii.gz"), "es": read_image(case / "flair.nii.gz")}
    thick = changed(
        scans, lambda image: Image(image.voxels[10:60:5], Grid.axial((10, *image.grid.shape[1:]), (10, 1, 1)))
    )
    assert thick.qc.verdict == "fail"


def test_a_stack_without_its_apex_does_not_pass(frames):
    summary = changed(
        frames, lambda image: image.cropped((slice(0, 6), *(slice(0, size) for size in image.grid.shape[1:])))
    )
    assert "stack_cut_short" in {flag.code for flag in summary.qc.flags}


def test_a_cine_from_the_scanner_gives_a_curve_and_its_extreme_phases(real_data):
    summary = analyse_cardiac(cine=real_data / "cine-dicom").summary
    value, lower, upper = np.transpose(summary.curve.volumes_ml["lv"])
    assert len(value) == 20 and (lower <= value).all() and (value <= upper).all()
    assert summary.curve.ed_frame in (18, 19, 0) and summary.curve.es_frame in (5, 6, 7)
    assert summary.measurement("lv", phase="ed").value == pytest.approx(value.max(), rel=0.05)
    # Muscle keeps its volume as it contracts.
    muscle_ml = [summary.measurement("myocardium", phase=phase).value for phase in ("ed", "es")]
    assert muscle_ml[0] == pytest.approx(muscle_ml[1], rel=0.15)
    # Both ventricles eject alike, once the right atrium is left out.
    left_ml, right_ml = (summary.measurement(name, "stroke_volume").value for name in ("lv", "rv"))
    assert right_ml == pytest.approx(left_ml, rel=0.12)
    assert [flag.structure for flag in summary.qc.flags if flag.code == "atrium_left_out"] == ["rv"]
    assert summary.provenance.cycles_per_minute == pytest.approx(58, abs=1)


def test_the_user_can_choose_the_frames_of_a_cine(frames, plain):
    cine = Cine(np.stack([frames[phase].voxels for phase in ("es", "ed", "ed")]), frames["ed"].grid)
    summary = analyse_cardiac(cine=cine, ed_frame=2, samples=FEW).summary
    assert (summary.curve.ed_frame, summary.curve.es_frame) == (2, 0)
    assert values(summary) == pytest.approx(values(plain), rel=0.01)
    with pytest.raises(InputError, match="no frame 3"):
        analyse_cardiac(cine=cine, es_frame=3)


def test_an_infants_heart_is_found_on_every_slice(real_data):
    case = real_data / "children" / "chla54"
    result = analyse_cardiac(ed=case / "ed.nii.gz", es=case / "es.nii.gz", samples=FEW)
    samples, reference = result.prediction.phases["ed"], read_image(case / "ed_seg.nii.gz")
    assert samples.grid.matches(reference.grid)
    assert all(
        image.grid.spacing_mm == pytest.approx(samples.grid.spacing_mm[[0, 1, 1]])
        for image in samples.maps.values()
    )
    for name, value, least_dice in (("lv", 3, 0.88), ("rv", 1, 0.8)):
        part, drawn = samples.structures[name], reference.voxels == value
        found = part.on_grid(part.estimate, samples.grid)
        assert 2 * (found & drawn).sum() / (found.sum() + drawn.sum()) > least_dice
