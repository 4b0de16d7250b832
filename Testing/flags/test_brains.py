"""Flags of a brain. The head is Colin27, whose arrays run upwards, forwards and to the right."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from SegmentationUncertaintyLib import analyse_brain, read_image, read_sampled
from SegmentationUncertaintyLib.core.filters import shrunk
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from Testing.flags.raised import only, severities
from Testing.prepare.simulation import ball, on_grid, study
from Testing.prepare.test_after_surgery import with_pool
from Testing.quality.drawn import drawn
from Testing.studies.test_faces import stored


def coarse(image):
    return shrunk(replace(image, voxels=image.voxels.astype(np.float32)), 2)


@pytest.fixture(scope="module")
def head(colin_folder):
    return coarse(read_image(colin_folder / "ch2.nii.gz"))


def misshapen(head, brain):
    """Pull the frontal lobes into the face, so that an outline of the brain holds skin, and bend the head."""
    up, forwards, right = np.indices(head.grid.shape).astype(float)
    pull = 18 * np.exp(-(((right - 45) / 20) ** 2 + ((up - 35) / 18) ** 2) / 2)
    pull *= np.clip((forwards - 55) / 40, 0, 1)
    pulled, is_brain = (
        ndimage.map_coordinates(voxels, [up + pull, forwards - pull, right], order=1)
        for voxels in (head.voxels, np.float32(brain))
    )
    body = np.array([ndimage.binary_fill_holes(plane > 20) for plane in head.voxels])
    bent = [up, forwards, right + 15 * (((up - 45) / 35) ** 2 - 0.3)]
    voxels = np.where((is_brain > 0.5) & body, pulled, head.voxels)
    return Image(ndimage.map_coordinates(voxels, bent, order=1), head.grid)


def face_of(head):
    """The first 4 mm of tissue that are seen from the front, from the brow down."""
    behind = np.cumsum(np.maximum.accumulate(head.voxels[:, ::-1] > 30, axis=1), axis=1)[:, ::-1]
    face = (behind > 0) & (behind <= 2)
    face[45:] = face[:, :82] = False
    return face


def test_an_outline_of_unusual_shape_asks_for_review_and_keeps_no_face(head, colin_folder, tmp_path):
    brain = read_image(colin_folder / "ch2bet.nii.gz").resampled(head.grid).voxels > 0
    scan = misshapen(head, brain)
    prepared, face = prepare_brain({"t1c": scan}), face_of(scan)
    outline = on_grid(prepared.brain, prepared.grid, scan.grid)
    assert outline[face].sum() > 300

    flags = analyse_brain(t1c=scan, method="crf", samples=4, out=tmp_path).summary.qc.flags
    assert severities(flags, "extraction_failed") == ["review"] and not severities(flags, "not_a_brain")
    kept = stored(read_sampled(tmp_path), scan.grid)
    assert not kept[face].any() and kept[outline].mean() > 0.7


def test_an_ordinary_head_has_an_ordinary_outline(head):
    assert not {"extraction_failed", "not_a_brain"} & {
        flag.code for flag in prepare_brain({"t1c": head}).flags
    }


@pytest.fixture(scope="module")
def glioma(real_data):
    return study(real_data / "brain/Brats18_CBICA_ASG_1", ("t1c", "flair", "t1", "t2", "seg"))


@pytest.mark.parametrize(("offset_mm", "expected"), [(0, []), (5, ["note"]), (7, ["review"])])
def test_prepared_scans_that_lie_apart_are_flagged_by_how_far(glioma, offset_mm, expected):
    """As it comes, this FLAIR lies about 1 mm the other way."""
    t1c, flair = glioma["t1c"], glioma["flair"]
    shifted = ndimage.shift(flair.voxels, [0, offset_mm / flair.grid.spacing_mm[1], 0], order=1)
    # Both were stripped with one mask, after a registration that left this offset.
    flair = replace(flair, voxels=np.maximum(shifted, 1) * (t1c.voxels > 0))
    prepared = prepare_brain({"t1c": t1c, "flair": flair})
    assert severities(prepared.flags, "registration_imprecise") == expected and not prepared.transforms


@pytest.mark.parametrize(
    ("name", "method", "expected"), [("t2", "crf", ["review"]), ("flair", "crf", []), ("t2", "unet-crf", [])]
)
def test_only_the_crf_on_its_own_needs_a_flair(glioma, name, method, expected):
    flags = analyse_brain(**{name: coarse(glioma[name])}, method=method, samples=4).summary.qc.flags
    assert severities(flags, "weak_inputs") == expected


@pytest.mark.parametrize("is_cavity", [True, False])
def test_a_cavity_is_a_sign_of_surgery_and_a_cyst_is_none(glioma, is_cavity):
    scans, wall = with_pool((glioma, glioma["seg"]), 8 if is_cavity else 28)
    flags = analyse_brain(flair=scans["flair"], t1c=scans["t1c"], samples=4).summary.qc.flags
    assert severities(flags, "signs_of_surgery") == ["note"] * is_cavity
    assert severities(flags, "post_operative") == ["review"] * is_cavity
    if is_cavity:
        index = np.rint(glioma["seg"].grid.to_index(only(flags, "signs_of_surgery").position_lps_mm))
        assert wall[tuple(index.astype(int))]


def flags_of(tumor):
    return conclude(drawn("brain", {None: {"whole_tumor": tumor}}, (2, 2, 2)), Options(), []).summary.qc.flags


@pytest.mark.parametrize(("fifth_mm", "expected"), [(7, ["review"]), (5, [])])
def test_five_lesions_of_a_millilitre_are_scattered(fifth_mm, expected):
    grid = Grid.axial((16, 16, 60), 2)
    balls = [ball(grid, (15 + 22 * n, 15, 15), radius) for n, radius in enumerate([7, 7, 7, 7, fifth_mm])]
    assert severities(flags_of(np.any(balls, axis=0)), "scattered_tumor") == expected


@pytest.mark.parametrize(("count", "expected"), [(201, ["note"]), (200, [])])
def test_lesions_beyond_the_list_are_noted_and_still_counted(count, expected):
    tumor = np.zeros((20, 20, 20), bool)
    tumor[2:-2:3, 2:-2:3, 2:-2:3].flat[:count] = True
    prediction = drawn("brain", {None: {"whole_tumor": tumor}}, (3, 2, 2))
    summary = conclude(prediction, Options(), []).summary
    assert severities(summary.qc.flags, "many_lesions") == expected and len(summary.lesions) == 200
    assert summary.measurement("whole_tumor").value == pytest.approx(count * 0.012)


@pytest.mark.parametrize(("sequence", "is_unfamiliar"), [("t1c", True), ("flair", False)])
def test_a_skull_is_unfamiliar_to_a_calibration_on_stripped_brains(head, sequence, is_unfamiliar):
    flags = analyse_brain(**{sequence: head}, samples=2).summary.qc.flags
    assert severities(flags, "unusual_skull") == ["review"] * is_unfamiliar
