"""The forms in which the scene holds a mask."""

import numpy as np
import pytest
import slicer
import vtk

from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.outlines import read_outlines
from Testing.builders import ball
from Testing.extension.ready_results import write_brain
from Testing.extension.scenes import add_scan, apply, put_under, shown_text
from Testing.extension.visits import add_segmentation, analyse
from Testing.images.volumes import oblique_grid

SHIFT_MM = [[1, 0, 0, 8], [0, 1, 0, 0], [0, 0, 1, -4], [0, 0, 0, 1]]


def handed_masks(worker):
    """Return what the command finds of the mask, on the image's grid."""
    (path,) = (worker.exchange / "handed").glob("mask.*")
    grid = read_image(worker.handed("image")).grid
    outlines, flags = read_outlines(path, grid)
    assert not flags
    masks = {outline.structure.name: np.zeros(grid.shape, bool) for outline in outlines}
    for outline in outlines:
        masks[outline.structure.name][outline.box] = outline.mask
    return masks


def test_overlapping_segments_on_an_oblique_scan_arrive_voxel_for_voxel(panel, worker, tmp_path):
    grid = oblique_grid((12, 30, 26))
    scan = add_scan(tmp_path / "a", "ct", grid=grid)
    masks = {"Läsion <1>": ball(9, grid), "core": ball(4, grid)}
    outline = add_segmentation(scan, **masks)
    conditions = Conditions(study="mask", method="crf", model=None, inputs=["image"], settings={})
    worker.will(result=write_brain(tmp_path / "result", conditions=conditions))
    analyse(panel, scan, outline)
    np.testing.assert_equal(handed_masks(worker), masks)
    assert not outline.GetDisplayVisibility()


@pytest.mark.parametrize("kind", ["segmentation", "label map", "probabilities"])
def test_a_mask_under_a_transform_arrives_where_it_is_seen(panel, worker, tmp_path, kind):
    scan, volumes = add_scan(tmp_path / "a", "ct"), slicer.modules.volumes.logic()
    if kind == "segmentation":
        mask = add_segmentation(scan, label_1=ball(9))
    else:
        is_labels = kind == "label map"
        mask = volumes.CreateAndAddLabelVolume(scan, "m") if is_labels else volumes.CloneVolume(scan, "m")
        slicer.util.updateVolumeFromArray(mask, ball(9) * (np.uint8(1) if is_labels else np.float32(0.8)))
    put_under(mask, SHIFT_MM)
    analyse(panel, scan, mask)
    np.testing.assert_equal(handed_masks(worker), {"label_1": np.roll(ball(9), (-2, -4), (0, 2))})


def test_a_surface_is_filled_on_the_scans_grid_and_stays_a_surface(panel, worker, tmp_path):
    scan, sphere = add_scan(tmp_path / "a", "ct"), vtk.vtkSphereSource()
    sphere.SetCenter(-23, -23, 19)
    sphere.SetRadius(14)
    sphere.SetThetaResolution(40)
    sphere.SetPhiResolution(40)
    sphere.Update()
    outline = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    outline.SetSourceRepresentationToClosedSurface()
    outline.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "ball")
    analyse(panel, scan, outline)
    assert 8 * handed_masks(worker)["ball"].sum() == pytest.approx(4 / 3 * np.pi * 14**3, rel=0.05)
    assert outline.GetSegmentation().GetSourceRepresentationName() == "Closed surface"


def test_a_segmentation_without_segments_is_refused(panel, tmp_path):
    scan = add_scan(tmp_path / "a", "ct")
    panel.scans.study.write("mask")
    panel.scans.current.choose("image", scan)
    assert not panel.running.applyButton.enabled and "Choose Segmentation" in shown_text(panel.running.hint)
    panel.scans.current.choose("mask", add_segmentation(scan))
    assert not apply(panel)
    assert "ct outline has no segments" in shown_text(panel.running.message)


def test_further_opinions_are_offered_one_by_one_and_all_arrive(panel, worker, tmp_path):
    scan, form = add_scan(tmp_path / "a", "ct"), panel.scans.forms["mask"]
    first, second = (add_segmentation(scan, lesion=ball(radius)) for radius in (9, 7))
    panel.scans.study.write("mask")
    form.choose("image", scan)
    assert "mask#2" not in form.refresh().arguments
    form.choose("mask", first)
    assert "mask#3" not in form.refresh().arguments
    form.further["mask#2"].write(second)
    assert form.refresh().arguments.items() >= {"mask#3": None, "method": "opinions"}.items()
    analyse(panel, scan, first)
    grid = read_image(worker.handed("image")).grid
    handed = sorted((worker.exchange / "handed").glob("mask*"))
    assert [read_outlines(path, grid)[0][0].mask.sum() for path in handed] == [ball(9).sum(), ball(7).sum()]
    assert not second.GetDisplayVisibility()


def test_a_second_opinion_needs_the_masks_of_both_phases(panel, tmp_path):
    form = panel.scans.forms["cardiac"]
    panel.scans.study.write("cardiac")
    scans = [add_scan(tmp_path / "a", phase) for phase in ("ed", "es")]
    for phase, scan in zip(("ed", "es"), scans, strict=True):
        form.choose(phase, scan)
    form.further["ed_mask"].write(add_segmentation(scans[0], lv=ball(9)))
    assert form.refresh().lacking == "Choose ES segmentation to judge too."
