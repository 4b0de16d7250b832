"""No result keeps a face. The head is Colin27, whose arrays run upwards, forwards and to the right."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from SegmentationUncertaintyLib import (
    InputError,
    analyse_brain,
    analyse_cardiac,
    analyse_mask,
    measure_change,
    read_image,
    read_sampled,
    update_result,
)
from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.core.filters import shrunk
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.io.images.segmentation import Segment
from SegmentationUncertaintyLib.io.images.segmentation_files import write_segmentation
from SegmentationUncertaintyLib.io.images.skin import without_skin
from Testing.flags.raised import only


@pytest.fixture(scope="module")
def head(colin_folder):
    scan = read_image(colin_folder / "ch2.nii.gz")
    return shrunk(Image(scan.voxels.astype(np.float32), scan.grid), 2)


@pytest.fixture(scope="module")
def brain(colin_folder, head):
    return read_image(colin_folder / "ch2bet.nii.gz").resampled(head.grid).voxels > 0


@pytest.fixture(scope="module")
def face(head):
    """The first 4 mm of tissue that are seen from the front, from the brow down."""
    behind = np.cumsum(np.maximum.accumulate(head.voxels[:, ::-1] > 30, axis=1), axis=1)[:, ::-1]
    face = (behind > 0) & (behind <= 2)
    face[45:] = face[:, :82] = False
    assert face.sum() > 5000
    return face


def ball(head, centre, radius_mm):
    offsets = np.moveaxis(np.indices(head.grid.shape), 0, -1) - centre
    return np.linalg.norm(offsets, axis=-1) * 2 < radius_mm


def kept(shown, grid):
    return shown.resampled(grid, interpolator=sitk.sitkNearestNeighbor).voxels > 0


def stored(prediction, grid):
    images = [image for named in prediction.backdrops.values() for image in named.values()]
    return np.any([kept(image, grid) for image in images], axis=0)


def analysed(image, mask, **arguments):
    return analyse_mask(image=image, mask=Image(mask.astype(np.uint8), image.grid), samples=4, **arguments)


@pytest.mark.parametrize("form", ["noisy", "offset", "shaded", "CT", "padded CT", "MP2RAGE", "inverted"])
def test_the_skin_is_found_in_any_contrast(head, face, brain, form):
    random = np.random.default_rng(0)
    voxels, noise = head.voxels, random.normal(0, 6, (2, *head.grid.shape))
    body = np.array([ndimage.binary_fill_holes(plane > 20) for plane in voxels])
    hounsfield = np.where(body, np.where((voxels < 35) & ~brain, 900, 30), -1000) + noise[0]
    scan = {
        "noisy": np.hypot(voxels + noise[0], noise[1]),
        "offset": voxels + 1000 + noise[0],
        "shaded": (voxels + noise[0] / 3) * np.linspace(1.2, 0.3, voxels.shape[1])[:, None],
        "CT": hounsfield,
        "padded CT": np.where(ball(head, np.divide(voxels.shape, 2), 145), hounsfield, -3024),
        "MP2RAGE": np.where(body, 25 * voxels, random.uniform(0, 4095, voxels.shape)),
        "inverted": 255 - voxels + noise[0] / 2,
    }[form]
    left = without_skin(Image(np.ones(voxels.shape), head.grid), Image(scan, head.grid)).voxels > 0
    assert not left[face].any()
    assert left[brain].mean() > 0.85


@pytest.mark.parametrize("outlined", ["head", "skull", "brain", "frontal lesion", "half the face"])
def test_no_mask_keeps_the_face(head, brain, face, outlined):
    mask = {
        "head": ndimage.binary_fill_holes(head.voxels > 20),
        "skull": ndimage.binary_dilation(brain, iterations=4) & ~brain,
        "brain": brain,
        "frontal lesion": ball(head, (42, 88, 50), 14),
        "half the face": ball(head, (15, 97, 45), 40),
    }[outlined]
    asked = {"labels": {"head": [1]}} if outlined == "head" else {}
    left = stored(analysed(head, mask, **asked).prediction, head.grid)
    assert not left[face].any()
    assert left[mask & brain].sum() >= 0.9 * (mask & brain).sum()


def test_a_small_lesion_of_the_skin_keeps_only_its_own_patch(head, face):
    lesion = ball(head, (12, 96, 65), 8)
    left = stored(analysed(head, lesion).prediction, head.grid)
    assert (lesion & face).any() and left[lesion & (head.voxels > 60)].mean() > 0.9
    assert not (left & face & ~ball(head, (12, 96, 65), 24)).any()


def test_a_stripped_brain_is_kept_up_to_its_surface(head, brain):
    stripped = Image(head.voxels * brain, head.grid)
    assert stored(analysed(stripped, brain).prediction, head.grid)[brain].mean() > 0.97


def test_what_is_left_of_a_head_serves_change_and_update(head, tmp_path):
    lesion = ball(head, (50, 80, 58), 12)
    turned = [
        ndimage.rotate(voxels, 8, (1, 2), reshape=False, order=1) for voxels in (head.voxels, lesion * 1.0)
    ]
    moved = Grid(head.grid.shape, head.grid.index_to_lps + np.outer([9, -14, 20, 0], [0, 0, 0, 1]))
    analysed(head, lesion, out=tmp_path / "first")
    analysed(Image(turned[0], moved), turned[1] > 0.5, out=tmp_path / "same")
    analysed(Image(head.voxels[:, ::-1].copy(), head.grid), lesion, out=tmp_path / "other")
    for later, is_other in (("same", False), ("other", True)):
        flags = measure_change([tmp_path / "first", tmp_path / later]).qc.flags
        assert ("different_patients" in [flag.code for flag in flags]) == is_other
    grown = ball(head, (50, 80, 58), 15)
    write_image(Image(grown.astype(np.uint8), head.grid), tmp_path / "grown.nrrd")
    update_result(tmp_path / "first", edited=tmp_path / "grown.nrrd", out=tmp_path / "updated")
    (structure,) = read_sampled(tmp_path / "updated").phases[None].structures.values()
    assert structure.estimate.sum() == grown.sum()


@pytest.mark.parametrize("noise_sd", [0, 3])
def test_a_face_that_is_taken_for_a_brain_is_not_kept(head, face, noise_sd):
    """Without noise it passes for stripped. With noise, the extraction finds a brain in it."""
    box = np.s_[0:55, 60:108, 0:90]
    scan = head.cropped(box)
    noise = np.abs(np.random.default_rng(0).normal(0, noise_sd, scan.grid.shape))
    prediction = analyse_brain(
        flair=Image(scan.voxels + noise, scan.grid), method="crf", samples=4
    ).prediction
    assert not stored(prediction, scan.grid)[face[box]].any()


def test_a_sequence_whose_face_may_lie_over_the_brain_is_not_kept(head, brain):
    front = np.roll(np.where(np.arange(108)[:, None] >= 70, head.voxels, 0), (22, -40), (0, 1))
    scans = {"t1c": Image(head.voxels * brain, head.grid), "flair": Image(front, head.grid)}
    assert list(analyse_brain(**scans, method="crf", samples=4).prediction.backdrops[None]) == ["t1c"]


def test_a_head_given_as_a_heart_leaves_no_face(head, face):
    thick = Grid((30, *head.grid.shape[1:]), head.grid.index_to_lps @ np.diag([3, 1, 1, 1]))
    scan = Image(head.voxels[::3], thick)
    prediction = analyse_cardiac(ed=scan, es=Image(np.roll(scan.voxels, 1, 2), thick), samples=6).prediction
    assert not stored(prediction, thick)[face[::3]].any()


def test_a_head_given_as_a_cine_leaves_no_face_in_any_frame(head, face):
    thick = Grid((30, *head.grid.shape[1:]), head.grid.index_to_lps @ np.diag([3, 1, 1, 1]))
    frames = np.array([np.roll(head.voxels[::3], shift, 2) for shift in (0, 1, 2)])
    movie = analyse_cardiac(
        cine=Cine(frames, thick, None), ed_frame=0, es_frame=2, samples=6
    ).prediction.movie
    for shift, frame in enumerate(movie.frames):
        assert frame.any() and not kept(Image(frame, movie.grid), thick)[np.roll(face[::3], shift, 2)].any()


def test_a_contour_of_the_body_is_not_kept_unless_it_is_asked_for(head, brain, face, tmp_path):
    body = np.array([ndimage.binary_fill_holes(plane > 20) for plane in head.voxels])
    whole = tuple(slice(0, size) for size in body.shape)
    path = tmp_path / "drawn.seg.nrrd"
    write_segmentation([Segment("brain", brain, whole), Segment("BODY", body, whole)], head.grid, path)
    result = analyse_mask(image=head, mask=path, samples=2)
    assert [structure.name for structure in result.summary.structures] == ["brain"]
    assert "BODY" in only(result.summary.qc.flags, "face_left_out").message
    assert not stored(result.prediction, head.grid)[face].any()
    with pytest.raises(InputError, match="face"):
        analysed(head, body)
    assert analysed(head, body, labels={"body": [1]}).summary.structures[0].name == "body"
