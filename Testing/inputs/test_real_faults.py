"""Real scans with a fault that only their content shows."""

from dataclasses import replace

import numpy as np
import pytest

from SegmentationUncertaintyLib import analyse_brain, analyse_cardiac, read_image
from SegmentationUncertaintyLib.core.grid import Grid
from Testing.flags.raised import only, severities


@pytest.mark.parametrize("patient", ["patient003", "patient020"])
def test_a_heart_without_a_middle_slice_does_not_pass(real_data, patient):
    whole = {phase: read_image(real_data / f"cardiac/{patient}/{phase}.nii.gz") for phase in ("ed", "es")}
    lacking = {}
    for phase, image in whole.items():
        voxels = np.delete(image.voxels, len(image.voxels) // 2 - 1, 0)
        lacking[phase] = replace(image, voxels=voxels, grid=Grid(voxels.shape, image.grid.index_to_lps))
    flags = [analyse_cardiac(**images, samples=6).summary.qc.flags for images in (whole, lacking)]
    assert [severities(own, "slice_missing") for own in flags] == [[], ["review"]]


def test_a_bare_array_names_no_side_and_fails_if_it_lies_back_to_front(real_data):
    image = read_image(real_data / "brain/Brats18_CBICA_ARZ_1/t1c.nii.gz")
    spacing_mm = tuple(image.grid.spacing_mm)
    stated, bare, turned = (
        analyse_brain(t1c=source, samples=4).summary
        for source in (image, (image.voxels, spacing_mm), (image.voxels[:, ::-1, ::-1], spacing_mm))
    )
    assert all(lesion.side and lesion.lobe for lesion in stated.lesions)
    assert bare.lesions and not any(lesion.side or lesion.lobe for lesion in bare.lesions)
    assert bare.measurements[0].value == pytest.approx(stated.measurements[0].value, rel=0.02)
    assert turned.qc.verdict == "fail" and "back to front" in only(turned.qc.flags, "not_a_brain").message
