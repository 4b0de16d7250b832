"""The tutorial's steps on a phantom whose tumour grows, and gains a nodule."""

import numpy as np
import slicer
from scipy import ndimage

from Testing.extension.scenes import apply, finish, press, shown_text
from Testing.extension.visits import add_segmentation
from Testing.tutorial.steps import assert_contours_show, done, load
from Testing.tutorial.window import MODULE, choose_in_data_menu, is_in_sight, photograph, scroll_to

BRIGHT = 530


def follow_a_tumour(panel, folder):
    results = []
    for visit in ("phantom brain", "phantom later"):
        load(folder / visit)
        results.append(apply(panel))
    for _ in range(2):
        press(panel.lesions.nextButton)
        assert is_in_sight(panel.lesions.controls)
    assert len(slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")) == 2
    photograph(folder / "slicer-lesions.png")

    follow_up = panel.followUp
    follow_up.widget.collapsed = False
    assert [visit.result.read() for visit in follow_up.visits[:2]] == [result.record for result in results]
    press(follow_up.compareButton)
    finish(panel)
    statuses = [lesion.status for lesion in follow_up.shown.change.lesions]
    assert "grown" in statuses and "new" in statuses, shown_text(follow_up.tracked.table)
    follow_up.tracked.table.linkActivated(str(statuses.index("new")))
    scroll_to(follow_up.tracked.widget)
    photograph(folder / "slicer-follow-up.png")
    press(follow_up.tracked.leaveButton)


def largest_bright_piece(scan):
    smooth = ndimage.gaussian_filter(slicer.util.arrayFromVolume(scan), 0.7)
    pieces = ndimage.label(ndimage.binary_fill_holes(smooth > BRIGHT))[0]
    return pieces == np.bincount(pieces[pieces > 0]).argmax()


def judge_another_tools_mask(panel, folder):
    """That tool is a threshold which keeps only the largest piece, and so misses the nodule."""
    scans = load(folder / "phantom later")
    mask = add_segmentation(scans["t1c"], whole_tumor=largest_bright_piece(scans["flair"]))
    panel.scans.forms["brain"].further["mask"].write(mask)
    result = done(panel, panel.running.applyButton)
    assert_contours_show(result)
    codes = [flag.code for flag in result.summary.qc.flags]
    panel.findings.sheet.flags.linkActivated(str(codes.index("missed_lesion")))
    photograph(folder / "slicer-mask.png")


def assess_from_a_right_click(panel, folder):
    scans = load(folder / "phantom later")
    mask = add_segmentation(scans["flair"], bright=largest_bright_piece(scans["flair"]))
    choose_in_data_menu(mask, "Assess uncertainty…")
    assert slicer.util.selectedModule() == MODULE
    assert [panel.state.choice.arguments[role] for role in ("image", "mask")] == [scans["flair"], mask]
    assert_contours_show(done(panel, panel.running.applyButton))
