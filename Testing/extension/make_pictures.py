"""Draw the tutorial's pictures from synthetic scans: `python -m Testing.extension.make_pictures`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import slicer
from PIL import Image

from SegmentationUncertaintyLib import run_cohort
from Testing.extension import visits, workers
from Testing.extension.desktop import application
from Testing.extension.desktop.slice_view import SliceView
from Testing.extension.scenes import finish

IMAGES = application.ROOT / "docs" / "images"
ZOOM = 2.5
VISITS = {"January": ("2024-01-31", 12), "May": ("2024-05-02", 10), "August": ("2024-08-19", 15)}


def save_views(pictures, name):
    Image.fromarray(np.hstack(pictures)).save(IMAGES / name)


def draw_demo(widget, views):
    panel = widget.panel
    panel.running.demoButton.click()
    finish(panel)
    application.save_panel_picture(widget, IMAGES / "slicer-result.png")
    save_views([view.render() for view in views], "slicer-views.png")

    panel.review.widget.collapsed, panel.display.widget.collapsed = False, True
    panel.review.nextButton.click()
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        width_mm, height_mm, depth_mm = view.GetFieldOfView()
        view.SetFieldOfView(width_mm / ZOOM, height_mm / ZOOM, depth_mm)
    panel.display.opacity.write(0)
    before = views[0].render()
    panel.review.decisionButtons["reject"].click()
    save_views([before, views[0].render()], "slicer-region.png")
    application.save_panel_picture(widget, IMAGES / "slicer-review.png")
    panel.review.widget.collapsed = True

    # The same scans, as if the user had loaded them.
    for role, selector in panel.scans.current.selectors.items():
        selector.read().SetName(f"phantom_{role}")
    slicer.mrmlScene.RemoveNode(panel.state.result.record)
    panel.scans.widget.collapsed = False
    application.save_panel_picture(widget, IMAGES / "slicer-scans.png")


def draw_follow_up(widget, folder):
    panel = widget.panel
    for place, (name, (date, radius_mm)) in enumerate(VISITS.items()):
        result = visits.analyse(panel, *visits.add_visit(folder, name, radius_mm), samples=None)
        panel.followUp.visits[place].result.write(result.record)
        panel.followUp.visits[place].date.write(date)
    panel.followUp.widget.collapsed, panel.findings.widget.collapsed = False, True
    panel.followUp.compareButton.click()
    finish(panel)
    application.save_panel_picture(widget, IMAGES / "slicer-follow-up.png")
    panel.findings.widget.collapsed = False


def draw_worklist(widget, folder):
    cases, worklist = visits.write_cohort_cases(folder / "cases", range(5, 13)), widget.panel.worklist
    run_cohort("mask", cases, out=folder / "lesions", samples=20)
    worklist.widget.collapsed = False
    with patch("qt.QFileDialog.getExistingDirectory", return_value=str(folder / "lesions"), create=True):
        worklist.openButton.click()
    worklist.selection.write("budget")
    worklist.count.write(3)
    worklist.acceptButton.click()
    application.save_panel_picture(widget, IMAGES / "slicer-worklist.png")


def main():
    application.start()
    widget = application.open_panel()
    views = [SliceView("Red"), SliceView("Green")]
    inline = patch("SegmentationUncertaintySlicer.run.Process", workers.inline_process())
    with inline, TemporaryDirectory() as folder:
        draw_demo(widget, views)
        for draw in (draw_follow_up, draw_worklist):
            slicer.mrmlScene.Clear()
            draw(widget, Path(folder))
    application.close_panel(widget)


if __name__ == "__main__":
    main()
