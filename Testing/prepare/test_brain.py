"""Aligned, stripped scans: their arrays, the refusals and the flags."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from scipy import ndimage

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.studies.brain.prepare import sequence_checks
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain
from Testing.prepare.simulation import on_grid, padded, study


@pytest.fixture(scope="module")
def scans(real_data):
    return study(real_data / "brain" / "Brats18_CBICA_ASG_1")


@pytest.fixture(scope="module")
def prepared(scans):
    return prepare_brain(scans)


def codes(images, severity=None):
    return {flag.code for flag in prepare_brain(images).flags if severity in (None, flag.severity)}


def test_prepared_scans_keep_their_voxels_and_raise_no_flag(scans, prepared):
    assert (prepared.steps, prepared.flags) == ([], [])
    assert prepared.reference is scans["t1c"]
    flair = scans["flair"]
    inside = flair.voxels > 0
    lower, median, upper = np.percentile(flair.voxels[inside], [25, 50, 75])
    back = Image(prepared.sequences["flair"], prepared.grid).resampled(flair.grid).voxels
    expected = (flair.voxels[inside] - median) / (upper - lower) * 1.349
    np.testing.assert_allclose(back[inside], expected, atol=1e-3)
    assert not prepared.sequences["flair"][~prepared.brain].any()


def reoriented(image):
    affine = image.grid.index_to_lps[:, [2, 0, 1, 3]]
    voxels = image.voxels.transpose(2, 0, 1)[::-1]
    affine[:, 3] += affine[:, 0] * (len(voxels) - 1)
    affine[:, 0] *= -1
    return Image(voxels, Grid(voxels.shape, affine))


def with_background(image, value):
    return replace(image, voxels=np.where(ndimage.binary_fill_holes(image.voxels), image.voxels, value))


STORAGE = {
    "reoriented": reoriented,
    "padded": lambda image: padded(image, [[3, 20], [11, 0], [40, 7]]),
    "rescaled": lambda image: replace(image, voxels=image.voxels * 1e-6 - 3),
    "int16": lambda image: replace(image, voxels=(image.voxels.astype(int) * 250 - 32000).astype(np.int16)),
    "NaN outside": lambda image: with_background(image, np.nan),
    "grey outside": lambda image: with_background(image, 12.5),
}


@pytest.mark.parametrize("change", STORAGE.values(), ids=STORAGE)
def test_storage_does_not_change_the_arrays(scans, prepared, change):
    result = prepare_brain({**scans, "t1c": change(scans["t1c"]), "t2": change(scans["t2"])})
    assert result.grid.matches(prepared.grid)
    assert result.steps == []
    np.testing.assert_array_equal(result.brain, prepared.brain)
    for name, voxels in prepared.sequences.items():
        np.testing.assert_allclose(result.sequences[name], voxels, atol=1e-3)


def test_a_few_invalid_voxels_are_noted_and_change_little(scans, prepared):
    voxels = scans["flair"].voxels.astype(np.float32)
    voxels.ravel()[np.random.default_rng(0).choice(voxels.size, 40)] = [np.nan, np.inf] * 20
    result = prepare_brain({**scans, "flair": replace(scans["flair"], voxels=voxels)})
    assert [(flag.code, flag.severity) for flag in result.flags] == [("invalid_voxels", Severity.NOTE)]
    assert np.count_nonzero(np.abs(result.sequences["flair"] - prepared.sequences["flair"]) > 0.01) <= 40


def test_half_millimetre_scans_keep_their_volume(scans, prepared):
    flair = scans["flair"]
    voxels = flair.voxels.repeat(2, axis=1).repeat(2, axis=2)
    result = prepare_brain({"flair": Image(voxels, flair.grid.resized(voxels.shape))})
    np.testing.assert_allclose(result.grid.spacing_mm, [2, 1, 1])
    assert result.brain.sum() == pytest.approx(prepared.brain.sum(), rel=0.002)


@pytest.mark.parametrize("name", ["t1c", "flair"])
def test_a_partial_sequence_is_flagged_and_neutral_where_it_is_missing(scans, prepared, name):
    gap = np.indices(scans[name].grid.shape)[0] > 45
    result = prepare_brain({**scans, name: replace(scans[name], voxels=scans[name].voxels * ~gap)})
    assert [flag.code for flag in result.flags] == ["partial_sequence"]
    assert result.brain.sum() == pytest.approx(prepared.brain.sum(), rel=0.002)
    assert not result.sequences[name][on_grid(gap, scans[name].grid, result.grid)].any()


def test_a_brain_without_its_top_is_flagged(scans):
    flair = scans["flair"]
    [flag] = prepare_brain(
        {"flair": flair.cropped((slice(0, 58), *map(slice, (0, 0), flair.grid.shape[1:])))}
    ).flags
    assert "cut short at the top" in flag.message


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"flair": "t2", "t2": "flair"}, "wrong_sequence"),
        ({"t1c": "t1", "t1": "t1c"}, "wrong_sequence"),
        ({"t1c": "flair", "flair": "t1c"}, "wrong_sequence"),
        ({"flair": "t1"}, "wrong_sequence"),
        ({"flair": "flair", "t1": "t1c"}, "wrong_sequence"),
        ({"t1c": "t1"}, "no_contrast"),
        ({"t1c": "t1c", "t1": "t1c"}, "repeated_sequence"),
    ],
)
def test_mislabelled_sequences_are_flagged(scans, given, code):
    assert code in codes({name: scans[actual] for name, actual in given.items()})


def test_a_t2_with_little_bright_fluid_is_told_by_the_t1(real_data):
    faint = study(real_data / "brain" / "BraTS2021_01478", ("t2", "t1", "flair"))
    assert not codes(faint)
    assert "wrong_sequence" in codes({"t2": faint["flair"], "t1": faint["t1"]})


def test_a_t1_with_little_contrast_is_no_flair_beside_the_contrast_t1(real_data):
    scans = study(real_data / "brain" / "Brats18_CBICA_AQR_1", ("t1c", "t1"))
    with mock.patch.object(sequence_checks, "GRAY_DARK", -1):
        assert "wrong_sequence" in codes({"t1c": scans["t1c"], "flair": scans["t1"]}, Severity.REVIEW)


def test_another_patients_scan_fails(scans, real_data):
    other = read_image(real_data / "brain" / "Brats18_CBICA_AQR_1" / "flair.nii.gz")
    assert "registration_failed" in codes({"t1c": scans["t1c"], "flair": other}, Severity.FAIL)


@pytest.mark.parametrize("file", ["cardiac/patient002/ed.nii.gz", "formats/nrrd/CTChest4.nrrd"])
def test_other_anatomy_fails(real_data, file):
    assert codes({"t1c": read_image(real_data / file)}, Severity.FAIL) == {"not_a_brain"}


@pytest.mark.parametrize(("sigma", "brain_shaped"), [(0, False), (0, True), (2, True)])
def test_noise_fails(scans, sigma, brain_shaped):
    flair = scans["flair"]
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(100, 10, flair.grid.shape), sigma)
    voxels = noise * (flair.voxels > 0) if brain_shaped else noise
    assert codes({"flair": replace(flair, voxels=voxels)}, Severity.FAIL) & {"noise", "not_a_brain"}


def noise_image(spacing_mm=5, shape=(30, 30, 30)):
    return Image(np.random.default_rng(0).random(shape), Grid.axial(shape, spacing_mm), "scan.nii")


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ({}, "No scan"),
        ({"dwi": noise_image()}, "Unknown sequence dwi"),
        ({"t1": noise_image()}, "scan.nii is a plain T1"),
        ({"flair": replace(noise_image(), voxels=np.full((30, 30, 30), 7))}, "scan.nii is blank"),
        ({"flair": replace(noise_image(), voxels=np.full((30, 30, 30), np.nan))}, "scan.nii is blank"),
        (
            {"flair": replace(noise_image(), voxels=np.pad(np.ones((20,) * 3), 5))},
            "scan.nii is blank, or a mask",
        ),
        ({"flair": noise_image(0.005)}, "scan.nii spans"),
        ({"flair": noise_image(5000)}, "scan.nii spans"),
        ({"flair": noise_image(shape=(1, 40, 40))}, "scan.nii has too few slices"),
    ],
)
def test_what_cannot_be_analysed_is_refused(images, message):
    with pytest.raises(InputError, match=message):
        prepare_brain(images)


def test_unrelated_scans_in_different_places_are_refused(scans):
    far = noise_image()
    far.grid.index_to_lps[:3, 3] = 900
    with pytest.raises(InputError, match=r"scan\.nii and .* cannot be of one head"):
        prepare_brain({"t1c": scans["t1c"], "flair": far})
