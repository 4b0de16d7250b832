"""Masks as other programs write them give the volume that was drawn."""

import json

import numpy as np
import pytest
from scipy import ndimage

from SegmentationUncertaintyLib import InputError, analyse_mask
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from Testing.builders import HEART_GRID, heart_labels
from Testing.inputs.drawings import GRID, outlines_mm, radius_mm, write_scan, write_seg, write_structure_set

BALL = radius_mm() < 12


def volumes_ml(image, mask, **arguments):
    summary = analyse_mask(image=image, mask=mask, samples=4, **arguments).summary
    return {each.structure: each.value for each in summary.measurements if each.quantity == "volume"}


def ml(mask, grid=GRID):
    return pytest.approx(mask.sum() * grid.voxel_ml)


@pytest.fixture
def scan(tmp_path):
    return write_scan(BALL, tmp_path / "scan")


@pytest.mark.parametrize("step_mm", [2, 3])
def test_contours_of_a_thicker_series_fill_the_slices_between(tmp_path, step_mm):
    thin, thick = Grid.axial((48, 40, 40)), Grid.axial((48 // step_mm, 40, 40), (step_mm, 1, 1))
    scan = write_scan(radius_mm(thin) < 12, tmp_path / "scan", thin)
    drawn = write_structure_set(tmp_path / "rs", {"GTV": outlines_mm(radius_mm(thick) < 12, thick)})
    assert volumes_ml(scan, drawn) == {"GTV": ml(radius_mm(thick) < 12, thick)}


def test_contours_of_two_points_are_lines(scan, tmp_path):
    lines = [[[10, 20, z], [24, 20, z]] for z in range(10, 30, 2)]
    drawn = write_structure_set(tmp_path / "rs", {"sheet": lines})
    assert volumes_ml(scan, drawn) == {"sheet": pytest.approx(15 * 10 * 0.002)}


@pytest.mark.parametrize("labels", [None, {"GTV": [1]}])
def test_a_couch_beyond_the_image_does_not_stop_the_rest(scan, tmp_path, labels):
    couch = [[[-30, 70, z], [90, 70, z], [90, 80, z], [-30, 80, z]] for z in range(0, 48, 2)]
    drawn = write_structure_set(tmp_path / "rs", {"GTV": outlines_mm(BALL), "Couch": couch})
    assert volumes_ml(scan, drawn, labels=labels)["GTV"] == ml(BALL)


def test_contours_are_found_beside_their_images(scan):
    with pytest.raises(InputError, match=r"SEG|contours|RTSTRUCT"):
        volumes_ml(scan, scan)
    write_structure_set(scan / "RS.dcm", {"GTV": outlines_mm(BALL)})
    assert volumes_ml(scan, scan) == {"GTV": ml(BALL)}


@pytest.mark.parametrize("measures", [None, {"SliceThickness": 1.6}, {"SliceThickness": 2}])
def test_a_sparse_seg_has_the_slices_of_its_image(tmp_path, measures):
    discs = np.zeros(GRID.shape, bool)
    discs[[5, 15]] = BALL[7]
    drawn = write_seg(tmp_path / "seg", discs, measures=measures)
    assert volumes_ml(write_scan(discs, tmp_path / "scan"), drawn) == {"lesion": ml(discs)}


@pytest.mark.parametrize(("level", "codec"), [(1, None), (255, "RLE"), (255, "JPEG"), (1, "JPEG2000")])
def test_a_binary_mask_in_a_fractional_seg_is_that_mask_however_compressed(scan, tmp_path, level, codec):
    write_image(Image(BALL.astype(np.uint8), GRID), tmp_path / "ball.nrrd")
    seg = write_seg(tmp_path / "seg", BALL, level=level, codec=codec)
    read, plain = (
        analyse_mask(image=scan, mask=mask, samples=4, labels=labels).summary.measurements[0]
        # A segment's name seeds its samples.
        for mask, labels in ((seg, None), (tmp_path / "ball.nrrd", {"lesion": [1]}))
    )
    assert read.value == ml(BALL)
    assert (read.lower, read.upper) == pytest.approx((plain.lower, plain.upper))


def test_probabilities_with_a_hole_are_refused_but_not_for_a_blank_background(scan, tmp_path):
    shares = np.float32(1 / (1 + np.exp(radius_mm() - 11.999)))
    write_image(Image(np.where(radius_mm() < 5, np.nan, shares), GRID), tmp_path / "hole.nrrd")
    with pytest.raises(InputError, match="NaN"):
        volumes_ml(scan, tmp_path / "hole.nrrd")
    write_image(Image(np.where(radius_mm() > 19, np.nan, shares), GRID), tmp_path / "blank.nrrd")
    assert list(volumes_ml(scan, tmp_path / "blank.nrrd").values()) == [ml(BALL)]


@pytest.fixture
def heart(tmp_path):
    labels = heart_labels(25)
    write_image(Image(np.int16([10, 200, 90, 400])[labels], HEART_GRID), tmp_path / "image.nrrd")
    expected = {name: ml(labels == value, HEART_GRID) for value, name in enumerate(("rv", "myo", "lv"), 1)}
    return tmp_path / "image.nrrd", labels, expected


def test_probabilities_that_are_all_zero_outside_a_crop_keep_their_names(heart, tmp_path):
    image, labels, expected = heart
    shares = np.array([0.04 + 0.84 * (labels == value) for value in range(4)], np.float32)
    shares[:, :, :4] = 0
    np.savez(tmp_path / "case.npz", probabilities=shares)
    (tmp_path / "dataset.json").write_text(
        json.dumps({"labels": {"background": 0, "rv": 1, "myo": 2, "lv": 3}})
    )
    assert volumes_ml(image, tmp_path / "case.npz") == expected


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("LabelValue;Name\n1;rv\n2;myo\n3;lv\n", "utf-8"),
        ("Our labels\r\n\r\nlabel value\tNAME\r\n1\trv\r\n\t\r\n2\tmyo\r\n3\tlv\r\n", "utf-8"),
        ('"Name","LabelValue"\n"rv",1.0\n myo , 2\nlv,3\n', "utf-8-sig"),
    ],
)
def test_a_table_of_labels_is_read_as_other_tables_are(heart, tmp_path, text, encoding):
    image, labels, expected = heart
    write_image(Image(labels, HEART_GRID), tmp_path / "mask.nrrd")
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    assert volumes_ml(image, tmp_path / "mask.nrrd") == expected


def test_a_cut_organ_is_measured_within_the_scan():
    box = (slice(0, 13), slice(0, 40), slice(0, 40))
    image = Image(ndimage.gaussian_filter(100.0 * BALL, 0.6), GRID).cropped(box)
    summary = analyse_mask(image=image, mask=Image(BALL.astype(np.uint8), GRID).cropped(box)).summary
    (found,) = summary.measurements
    assert found.within_scan and found.value == ml(BALL[box]) and found.upper < 1.5 * found.value
    assert summary.qc.verdict == "review"
