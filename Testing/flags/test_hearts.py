"""Flags of a heart's images, and of the demo."""

from dataclasses import replace

import numpy as np
import pytest

from SegmentationUncertaintyLib import analyse_cardiac, analyse_demo, read_image
from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.studies.cardiac.phantom import make_heart
from Testing.flags.raised import only, severities

FEW = 6


@pytest.fixture(scope="module")
def patient(real_data):
    names = ("ed", "es", "ed_seg", "es_seg")
    return {name: read_image(real_data / "cardiac/patient001" / f"{name}.nii.gz") for name in names}


def flags_of(**arguments):
    return analyse_cardiac(**arguments, samples=FEW).summary.qc.flags


@pytest.fixture(scope="module")
def plain(patient):
    """With another tool's masks, which change nothing about the images."""
    return flags_of(ed=patient["ed"], es=patient["es"], ed_mask=patient["ed_seg"], es_mask=patient["es_seg"])


def ghosted(image):
    return replace(image, voxels=image.voxels + 0.6 * np.roll(image.voxels, 40, axis=1))


def coarsened(image):
    slices, rows, columns = image.grid.shape
    return image.resampled(image.grid.resized((slices, rows // 2, columns // 2)))


@pytest.mark.parametrize(
    ("spoilt", "code"), [(ghosted, "unusual_ghosting"), (coarsened, "unusual_voxel_size")]
)
def test_an_image_beyond_the_shipped_calibration_asks_for_review(patient, plain, spoilt, code):
    assert severities(flags_of(ed=spoilt(patient["ed"]), es=spoilt(patient["es"])), code) == ["review"]
    assert not severities(plain, code)


def test_masks_given_with_a_cine_are_told_which_frames_they_are_taken_for(patient, plain):
    ed, es = patient["ed"], patient["es"]
    cine = Cine(np.array([ed.voxels, ed.voxels, es.voxels]), ed.grid, None)
    flags = flags_of(cine=cine, ed_frame=1, es_frame=2, ed_mask=patient["ed_seg"], es_mask=patient["es_seg"])
    note = only(flags, "frames_of_masks")
    assert note.severity == "note" and "frames 1 and 2" in note.message
    assert not severities(plain, "frames_of_masks")


def test_only_the_demo_is_called_a_phantom_and_it_gives_the_true_volumes(plain, tmp_path):
    note = only(analyse_demo(study="cardiac", samples=FEW, out=tmp_path).summary.qc.flags, "phantom")
    assert note.severity == "note" and not severities(plain, "phantom")
    assert all(f" {volume_ml:.1f} mL" in note.message for volume_ml in make_heart().volumes_ml.values())
