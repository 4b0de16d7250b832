"""A small scan with a faint lesion and its outline, and the strokes of a user who corrects it."""

import numpy as np
import slicer
from scipy import ndimage

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from Testing.builders import ball
from Testing.extension.scenes import apply, load, shown_text
from Testing.images.dicom_series import save, series

GRID = Grid.axial((24, 32, 32), (2.0, 1.5, 1.5))


def lesion_scan(radius_mm, grid=GRID, patient=0):
    """The lesion's edge is crisp on one side, and fades out on the other. The tissue is the patient's."""
    tissue = 300 * ndimage.gaussian_filter(np.random.default_rng(patient).normal(size=grid.shape), 1.5)
    contrast = np.linspace(180, -60, grid.shape[2]).clip(0)
    noise = np.random.default_rng(round(radius_mm)).normal(0, 8, grid.shape)
    return Image((200 + tissue + contrast * ball(radius_mm, grid) + noise).astype(np.int16), grid)


def add_visit(folder, name, radius_mm, grid=GRID):
    """Load the scan, and outline its lesion. The scan's DICOM files are in `folder / name`."""
    image = lesion_scan(radius_mm, grid)
    save(series(image), folder / name)
    write_image(image, folder / f"{name}.nrrd")
    scan = load(folder / f"{name}.nrrd")
    return scan, add_segmentation(scan, Lesion=ball(radius_mm, grid))


def add_segmentation(scan, **masks):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", f"{scan.GetName()} outline")
    node.CreateDefaultDisplayNodes()
    node.SetReferenceImageGeometryParameterFromVolumeNode(scan)
    for name, mask in masks.items():
        node.GetSegmentation().AddEmptySegment(name, name, (0.0, 0.9, 0.95))
        slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype(np.uint8), node, name, scan)
    return node


def analyse(panel, scan, mask, samples=12):
    panel.scans.study.write("mask")
    panel.scans.current.choose("image", scan)
    panel.scans.current.choose("mask", mask)
    panel.advanced.fields["samples"].write(samples)
    result = apply(panel)
    assert result and result.node("image") is scan, shown_text(panel.running.message)
    return result


def write_cohort_cases(folder, radii_mm):
    for number, radius_mm in enumerate(radii_mm, 1):
        (case := folder / f"{number:03}").mkdir(parents=True)
        write_image(lesion_scan(radius_mm), case / "image.nrrd")
        write_image(Image(ball(radius_mm, GRID).astype(np.uint8), GRID), case / "mask.nrrd")
    return folder


def write_reports(folder, count=20):
    """Cases with the volumes of a site that reports a tenth more than its masks hold."""
    lines = ["case,image,mask,label_1_ml"]
    for number, radius_mm in enumerate(np.linspace(7, 14, count), 1):
        (folder / str(number)).mkdir(parents=True)
        mask = ball(radius_mm, GRID)
        write_image(lesion_scan(radius_mm, patient=number), folder / f"{number}/image.nrrd")
        write_image(Image(mask.astype(np.uint8), GRID), folder / f"{number}/mask.nrrd")
        reported_ml = (1.1 + 0.01 * (number % 3 - 1)) * mask.sum() * GRID.voxel_ml
        lines.append(f"{number},{number}/image.nrrd,{number}/mask.nrrd,{reported_ml:.3f}")
    (folder / "reports.csv").write_text("\n".join(lines))
    return folder / "reports.csv"


def voxels(result, segment, phase=None):
    """Return a segment as Slicer lays it on the result's grid."""
    nodes = result.node("segmentation", phase), result.node("uncertainty", phase)
    return slicer.util.arrayFromSegmentBinaryLabelmap(nodes[0], segment, nodes[1]) > 0


def redraw(result, segment, mask, phase=None):
    """Change a segment through the logic that Segment Editor uses."""
    nodes = result.node("segmentation", phase), result.node("uncertainty", phase)
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype(np.uint8), nodes[0], segment, nodes[1])
    slicer.app.processEvents()
