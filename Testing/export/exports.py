"""Small results to export, and independent readers of the files."""

import shutil
import subprocess

import highdicom as hd
import numpy as np
import pytest

from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.results.summary import read_summary
from Testing.change.small_results import small_result
from Testing.images.volumes import oblique_grid

# Pixels of 0.7 by 1.3 mm, in a matrix whose bits do not end on a byte.
GRID = oblique_grid((6, 11, 15))
BRIGHT = {"whole_tumor": 150, "tumor_core": 200, "enhancing_tumor": 230}
AT_PHASE = {None: "", "ed": " at end diastole", "es": " at end systole"}
COLUMNS = {
    "volume": "Volume [ml]",
    "volume_index": "Volume [ml/m2]",
    "stroke_volume": "Stroke Volume [ml]",
    "stroke_volume_index": "Stroke Volume [ml/m2]",
    "ejection_fraction": "{side} ventricular ejection fraction by MR [%]",
    "mass": "Left Ventricle Mass [g]",
    "mass_index": "Left Ventricle Mass [g/m2]",
}


def scan(seed=0):
    """Return noise, in which the structures are what is brighter than a threshold."""
    voxels = np.random.default_rng(seed).integers(1, 140, GRID.shape, np.int16)
    voxels[1:4, 2:7, 3:13] += np.random.default_rng(seed + 1).integers(0, 115, (3, 5, 10), np.int16)
    return Image(voxels, GRID)


def result_of(out, images, study="brain", thresholds=BRIGHT, **others):
    masks = {
        phase: {name: image.voxels > least for name, least in thresholds.items()}
        for phase, image in images.items()
    }
    return small_result(out, study, masks, images, **others)


def heart_of(out, ed, es, **others):
    return result_of(
        out,
        {"ed": ed, "es": es},
        "cardiac",
        {"lv": 150, "myocardium": 200, "rv": 220},
        method="unet",
        **others,
    )


def curve(count, ed_frame, es_frame):
    volumes_ml = {"lv": [[1.0, 1.0, 1.0]] * count}
    return VolumeCurve(times_ms=None, volumes_ml=volumes_ml, ed_frame=ed_frame, es_frame=es_frame)


def overlaid(path, datasets):
    """Yield each frame's segment number and pixels, with the pixels of the source image that it refers to."""
    by_uid = {image.SOPInstanceUID: image for image in datasets}
    seg = hd.seg.segread(path)
    shared = seg.SharedFunctionalGroupsSequence[0]
    frames = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    for group, pixels in zip(seg.PerFrameFunctionalGroupsSequence, frames, strict=True):
        (reference,) = group.DerivationImageSequence[0].SourceImageSequence
        source = plane = measures = place = by_uid[reference.ReferencedSOPInstanceUID]
        under = source.pixel_array
        if number := reference.get("ReferencedFrameNumber"):
            under = under[number - 1]
            place = source.PerFrameFunctionalGroupsSequence[number - 1].PlanePositionSequence[0]
            plane = source.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0]
            measures = source.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        for ours, theirs, keyword in (
            (group.PlanePositionSequence[0], place, "ImagePositionPatient"),
            (shared.PlaneOrientationSequence[0], plane, "ImageOrientationPatient"),
            (shared.PixelMeasuresSequence[0], measures, "PixelSpacing"),
        ):
            np.testing.assert_allclose(list(ours[keyword].value), list(theirs[keyword].value), atol=1e-5)
        yield group.SegmentIdentificationSequence[0].ReferencedSegmentNumber, pixels, under


def assert_overlays(path, datasets, image, thresholds):
    found = dict.fromkeys(range(1, len(thresholds) + 1), 0)
    for number, pixels, under in overlaid(path, datasets):
        np.testing.assert_array_equal(pixels, under > thresholds[number - 1])
        found[number] += int(pixels.sum())
    assert list(found.values()) == [np.count_nonzero(image.voxels > least) for least in thresholds]


def validation_errors(files):
    if not shutil.which("dciodvfy"):
        pytest.skip("dciodvfy, of Debian's dicom3tools, is absent")
    runs = [
        subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace") for path in files
    ]
    assert all("Segmentation" in run.stderr or "ComprehensiveSR" in run.stderr for run in runs)
    return [line for run in runs for line in run.stderr.splitlines() if line.startswith("Error")]


def table_of(path):
    """Fill a table as Slicer's importer does: the first group names the columns, and all go by position."""
    (imaging,) = (
        item for item in hd.sr.srread(path).content[0].ContentSequence if item.name.value == "126010"
    )
    table, columns = {}, None
    for group in imaging.ContentSequence:
        numbers = [item for item in group.ContentSequence if item.ValueType == "NUM"]
        columns = columns or [f"{item.name.meaning} [{item.unit.value}]" for item in numbers]
        name = next(item.value for item in group.ContentSequence if item.name.value == "112039")
        assert name not in table
        table[name] = {column: item.value for column, item in zip(columns, numbers, strict=True)}
    return table


def expected_cells(result):
    summary = read_summary(result)
    return {
        (
            summary.label_of(cell.structure) + AT_PHASE[cell.phase],
            COLUMNS[cell.quantity].format(side="Left" if cell.structure == "lv" else "Right"),
        ): cell.value
        for cell in summary.measurements
    }


def assert_every_measurement_is_in_its_column(result, files):
    expected = expected_cells(result)
    tables = [table_of(path) for path in files if path.name.startswith("measurements")]
    cells = [
        ((name, column), value)
        for table in tables
        for name, row in table.items()
        for column, value in row.items()
    ]
    assert len(cells) == len(expected) and dict(cells) == pytest.approx(expected)
