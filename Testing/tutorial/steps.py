"""The tutorial, inside desktop Slicer. Each step starts from an empty scene, and may take pictures."""

import numpy as np
import slicer
from DICOMLib import DICOMUtils
from SegmentationUncertaintySlicer import surfaces
from SegmentationUncertaintySlicer.review import REGION_COLOR

from Testing.extension.scenes import (
    apply,
    finish,
    ijk_to_ras,
    layers,
    press,
    shown_text,
    view_centre_ras,
    wait_until,
)
from Testing.extension.visits import add_visit, analyse, write_reports
from Testing.tutorial.patients import CONTRACTIONS, FRAME_MS
from Testing.tutorial.window import (
    answering,
    count_of,
    is_in_sight,
    paint,
    photograph,
    pixels,
    scroll_to,
    settle,
)


def load(folder):
    scans = {path.stem: slicer.util.loadVolume(str(path)) for path in sorted(folder.glob("*.nrrd"))}
    settle()
    return scans


def done(panel, button):
    """Press a button that starts a run, and return its result."""
    earlier = panel.state.result
    press(button)
    result = finish(panel)
    assert result and result is not earlier, shown_text(panel.running.message)
    return result


def assert_contours_show(result):
    counts = {
        name: sum(count_of(color, view) for view in ("Red", "Green", "Yellow"))
        for name, color in result.colors.items()
    }
    assert min(counts.values()) > 50, counts


def try_the_demo(panel, folder):
    result = done(panel, panel.running.demoButtons["brain"])
    assert_contours_show(result)
    assert is_in_sight(panel.findings.sheet.banner) and is_in_sight(panel.findings.checking.startButton)
    with_surface = pixels("3D")
    photograph(folder / "slicer-views.png")
    result.node("surface").SetDisplayVisibility(False)
    assert np.any(pixels("3D") != with_surface, axis=1).mean() > 0.1
    with answering(folder):
        press(panel.findings.sheet.saveButton)
    assert (folder / result.name / "report.html").is_file()

    slicer.mrmlScene.Clear()
    load(folder / "hearts" / "phantom1")
    assert_contours_show(apply(panel))


def check_three_slices(panel, folder):
    load(folder / "phantom brain")
    first, checking = apply(panel), panel.findings.checking
    press(checking.startButton)
    shown = slicer.app.layoutManager().sliceWidget("Red")
    width, height, _ = shown.mrmlSliceNode().GetDimensions()
    for step, proposed in enumerate(first.summary.slices_to_check):
        assert is_in_sight(checking.confirmButton) and f"Slice {proposed.slice}," in shown_text(checking.text)
        if step == 1:
            photograph(folder / "slicer-checking.png")
            slicer.util.clickAndDrag(
                shown, start=(width // 2, height // 2), end=(width * 4 // 5, height // 2)
            )
        press(checking.confirmButton)
    second = done(panel, checking.confirmButton)
    assert {own.structure for own in second.summary.edits if own.added_ml} == {"whole_tumor"}
    after = second.summary.measurement("whole_tumor")
    assert after.calibrated and len(second.summary.checked_slices) == 3
    assert is_in_sight(panel.findings.sheet.banner)
    assert_contours_show(second)


def analyse_the_next_patient(panel, folder):
    load(folder / "hearts" / "phantom1")
    panel.scans.current.settings["height"].write(170)
    panel.scans.current.settings["weight"].write(70)
    first = apply(panel)
    assert "phantom1" in shown_text(panel.findings.scans)
    scans = load(folder / "hearts" / "phantom2")
    assert "phantom2" in shown_text(panel.running.hint) and not panel.scans.widget.collapsed
    assert not panel.state.result and not any(map(count_of, first.colors.values()))
    second = apply(panel)
    assert second.inputs == scans and not second.summary.provenance.body_surface_m2

    scans = load(folder / "phantom brain")
    assert panel.scans.current.usersChoices() == scans
    photograph(folder / "slicer-scans.png")
    panel.findings.selector.write(second.record)
    press(panel.running.applyButton)
    wait_until(lambda: surfaces.shownGuides() or not panel.state.run)
    assert panel.state.run and not panel.findings.sheet.banner.isVisible()
    photograph(folder / "preview.png")
    assert_contours_show(finish(panel))


def review_and_correct(panel, folder):
    scans = load(folder / "phantom brain")
    first = apply(panel)
    middle = view_centre_ras()
    panel.review.widget.collapsed = False
    press(panel.review.nextButton)
    assert is_in_sight(panel.review.nextButton) and count_of(REGION_COLOR) > 30
    photograph(folder / "slicer-review.png")
    press(panel.review.decisionButtons["reject"])
    press(panel.review.editButton)
    paint(middle + np.array([0, 25, 0]))
    assert shown_text(panel.findings.sheet.banner).startswith("OUT OF DATE")
    photograph(folder / "edited.png")
    updated = done(panel, panel.findings.updateButton)
    assert updated.summary.edits and not first.isStale()

    slicer.util.setSliceViewerLayers(background=scans["flair"])
    press(panel.review.editButton)
    assert layers().GetBackgroundVolumeID() == scans["flair"].GetID()
    paint(middle - np.array([0, 25, 0]), 20)
    with answering(True):
        press(panel.findings.discardButton)
    for module in ("SegmentEditor", "SegmentationUncertainty"):
        slicer.util.selectModule(module)
        settle()
        assert layers().GetBackgroundVolumeID() == scans["flair"].GetID()
        assert layers().GetForegroundVolumeID() == updated.node("overlay").GetID()
    assert_contours_show(updated)

    press(panel.review.editButton)
    corner = ijk_to_ras(scans["t1c"]) @ [5, 5, 0, 1]
    paint([*corner[:2], middle[2]])
    outside = done(panel, panel.findings.updateButton)
    photograph(folder / "outside.png")
    assert outside.summary.qc.verdict != "pass" and is_in_sight(panel.findings.sheet.flags)
    assert any("outside" in flag.message for flag in outside.summary.qc.flags)


def analyse_and_export_a_cine(panel, folder):
    with DICOMUtils.TemporaryDICOMDatabase(str(folder / "database")) as database:
        DICOMUtils.importDicom(str(folder / "dicom"), database)
        (series,) = database.seriesForStudy(*database.studiesForPatient(*database.patients()))
        importer = slicer.modules.dicomPlugins["MultiVolumeImporterPlugin"]()
        for loadable in importer.examine([database.filesForSeries(series)])[:2]:
            # One is a sequence, and the other a multi-volume.
            slicer.mrmlScene.Clear()
            importer.load(loadable)
            settle()
            assert "Phantom^Heart" in shown_text(panel.running.hint)
            result = apply(panel)
            assert result, shown_text(panel.running.message)
            assert result.summary.curve.times_ms == [FRAME_MS * n for n in range(len(CONTRACTIONS))]
            with answering(folder):
                press(panel.findings.exportButton)
            finish(panel)
            assert shown_text(panel.running.message).startswith("Exported"), panel.running.message.text
    panel.findings.selector.write(None)
    panel.findings.selector.write(result.record)
    press(panel.display.curveButton)
    scroll_to(panel.findings.selector.widget)
    photograph(folder / "slicer-heart.png")

    panel.display.phases["cardiac"].write("es")
    panel.review.widget.collapsed = False
    press(panel.review.editButton)
    for shift_mm in (-40, -40):
        paint(view_centre_ras() + np.array([shift_mm, 0, 0]), 25)
        press(panel.review.editButton)
    slicer.util.selectModule("SegmentationUncertainty")
    updated = done(panel, panel.findings.updateButton)
    photograph(folder / "blobs.png")
    assert updated.summary.qc.verdict != "pass" and "lies apart" in shown_text(panel.findings.sheet.flags)
    assert slicer.app.layoutManager().plotWidget(0).mrmlPlotViewNode().GetPlotChartNode() is updated.node(
        "chart"
    )


def check_masks_and_compare(panel, folder):
    results = []
    for seed in (1, 2):
        scan = slicer.util.loadVolume(str(folder / "hearts" / f"phantom{seed}" / "ed.nrrd"))
        mask = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", f"outline {seed}")
        mask.CreateDefaultDisplayNodes()
        voxels = slicer.util.arrayFromVolume(scan)
        _, y, x = np.indices(voxels.shape)
        for centre, radius in ((104, 24), (66, 14)):
            outline = (voxels > 600) & (np.hypot(y - 84, x - centre) < radius)
            segment = mask.GetSegmentation().AddEmptySegment()
            slicer.util.updateSegmentBinaryLabelmapFromArray(np.uint8(outline), mask, segment, scan)
        settle()
        panel.scans.study.write("mask")
        panel.scans.current.choose("image", scan)
        panel.scans.current.choose("mask", mask)
        results.append(done(panel, panel.running.applyButton))
    photograph(folder / "mask.png")
    assert all(red < blue or red < green for red, green, blue in results[1].colors.values())
    panel.followUp.widget.collapsed = False
    for visit, result in zip(panel.followUp.visits[:2], results, strict=True):
        visit.result.write(result.record)
    press(panel.followUp.compareButton)
    finish(panel)
    verdicts = shown_text(panel.followUp.sheet.table)
    assert verdicts, shown_text(panel.running.message)
    photograph(folder / "follow-up.png")

    assert slicer.util.saveScene(str(folder / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(folder / "scene.mrb"))
    settle()
    assert (
        shown_text(panel.followUp.sheet.table) == verdicts
        and panel.state.result.name == "Segmentation (ed_1)"
    )
    assert_contours_show(panel.state.result)


def work_through_a_cohort(panel, folder):
    worklist = panel.worklist
    worklist.widget.collapsed = False
    with answering(folder / "results"):
        press(worklist.openButton)
    for button in (worklist.acceptButton, worklist.rejectButton):
        assert is_in_sight(button) and is_in_sight(panel.findings.sheet.banner)
        assert_contours_show(panel.state.result)
        press(button)
    assert "2 of 3 decided" in shown_text(worklist.outlook) and len(panel.state.logic.results()) == 1
    photograph(folder / "slicer-worklist.png")
    worklist.count.write(2)
    worklist.selection.write("draw")
    for _ in range(2):
        press(worklist.nextButton)
    assert not panel.state.result and "Save your contours" in shown_text(panel.running.message)
    photograph(folder / "draw.png")


def calibrate_on_reports(panel, folder):
    table = write_reports(folder / "reports")
    scan, mask = add_visit(folder / "reports", "scan", 10)
    mask.GetSegmentation().GetSegment("Lesion").SetName("label_1")
    before = analyse(panel, scan, mask).summary.measurement("label_1")
    panel.site.widget.collapsed = False
    with answering(table, folder / "reports"):
        press(panel.site.calibrateButton)
    finish(panel)
    after = analyse(panel, scan, mask).summary.measurement("label_1")
    assert after.calibrated and after.upper - after.lower < before.upper - before.lower, (before, after)
    scroll_to(panel.site.widget)
    photograph(folder / "slicer-site.png")


def pass_the_self_test(panel, folder):
    from SegmentationUncertainty import SegmentationUncertaintyTest

    SegmentationUncertaintyTest().runTest()
