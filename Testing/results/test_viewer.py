"""What the mouse, fingers and keys do in the report's viewer."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import entr

from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.report.pictures import OVERLAY_LEVELS, overlay_levels
from Testing.builders import structure_of
from Testing.results.pictured import (
    GRID,
    SPOT_LPS_MM,
    around_spot,
    beating,
    caption,
    colored,
    drawn_in,
    offset_px,
    page_of,
    spotted,
    width_px,
)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """A ball of 9 mm, whose doubt reaches from 6 to 18 mm, with a note on it."""
    part = structure_of([around_spot(GRID, radius_mm) for radius_mm in (6, 9, 18)])
    note = Flag("doubtful_slice", "Much is in doubt.", Severity.NOTE, position_lps_mm=tuple(SPOT_LPS_MM))
    prediction = spotted(phases={None: Samples(GRID, {"whole_tumor": part})}, flags=[note])
    return page_of(tmp_path_factory.mktemp("page"), prediction)


def pressed(browser):
    return browser.texts("#overlay [aria-pressed=true]")


def test_the_overlay_s_levels_are_the_chance_of_being_wrong():
    chances = np.array([0, 0.09, 0.11, 0.2, 0.4, 0.5])
    levels = overlay_levels((entr(chances) + entr(1 - chances)) / np.log(2))
    assert levels / (OVERLAY_LEVELS - 1) / 2 == pytest.approx([0, 0, 0.1, 0.2, 0.4, 0.5])


def test_the_overlay_opens_as_a_band_with_its_key_and_h_hides_it(browser, page):
    browser.open(page)
    assert browser.texts("#viewer #scale") == ["Chance of being wrong: 10%50%"]
    assert pressed(browser) == ["Along the outline"]
    outline_px = width_px(drawn_in(browser.canvas("#picture"), 0))
    browser.press("c")
    # The outline is 9 voxels wide, and the band reaches one further on each side.
    assert width_px(colored(browser)) / outline_px == pytest.approx(11 / 9, 0.05)
    browser.click("#overlay button", "Everywhere")
    assert width_px(colored(browser)) / outline_px > 16 / 9
    browser.press("H")
    assert pressed(browser) == ["Hidden"] and not colored(browser).any()
    browser.press("h")
    assert pressed(browser) == ["Everywhere"]


def test_a_note_about_doubt_shows_all_of_it_until_the_next_click(browser, page):
    browser.open(page)
    browser.press("h")
    browser.unfold()
    browser.click("li", "Much is in doubt")
    assert pressed(browser) == ["Everywhere"]
    browser.click("#lesions li")
    assert pressed(browser) == ["Along the outline"]


def test_a_click_shows_a_lesion_or_a_candidate_whatever_was_hidden_or_zoomed(browser, tmp_path):
    main, far = around_spot(GRID, 9), around_spot(GRID, 6, GRID.to_lps_mm([5, 32, 6]))
    part = structure_of([main | far] * 2 + [main] * 3)
    browser.open(page_of(tmp_path, spotted(phases={None: Samples(GRID, {"whole_tumor": part})})))
    for number, index, label in ((2, 6, "whole_tumor (candidate)"), (1, 18, "whole_tumor")):
        browser.click("#structures input")
        browser.press("c", "p", "+", "+", "+", "ArrowRight")
        browser.click("#lesions li", f"Lesion {number}")
        assert caption(browser) == f"FLAIR, axial slice {index} of 24"
        outline = drawn_in(browser.canvas("#picture"), 0)
        assert offset_px(outline) == pytest.approx((0, 0), abs=12) and width_px(outline) > 100
        # A candidate's outline is dashed.
        assert (ndimage.label(outline, np.ones((3, 3)))[1] > 10) == (number == 2)
        browser.hover(browser.middle("#picture"))
        assert browser.texts("#pointed") == [label]


def test_a_drag_pans_and_zoom_returns_to_the_whole(browser, page):
    browser.open(page)
    whole = browser.canvas("#picture")
    middle = browser.middle("#picture")
    browser.drag([middle, np.add(middle, (-20, 10)), np.add(middle, (-60, 40))])
    moved_px = offset_px(drawn_in(browser.canvas("#picture"), 0)) - offset_px(drawn_in(whole, 0))
    assert moved_px == pytest.approx((40, -60), abs=2)
    browser.press("Z")
    assert np.array_equal(browser.canvas("#picture"), whole)


def test_keys_work_after_a_click_on_any_control(browser, page):
    browser.open(page)
    for control in ("#brightness", "#sample", "#structures input", "#zoom", "summary"):
        browser.click(control)
        before, brightness = browser.run(
            "['slice', 'brightness'].map(id => document.getElementById(id).valueAsNumber)"
        )
        browser.press("ArrowDown")
        assert f"slice {before} of" in caption(browser)
        assert browser.run("document.getElementById('brightness').valueAsNumber") == brightness
    for key, plane in zip("pPp", ("coronal", "sagittal", "axial"), strict=True):
        browser.press(key)
        assert plane in caption(browser)


def test_a_slider_that_was_reached_by_tab_keeps_its_arrows(browser, page):
    browser.open(page)
    browser.run("document.getElementById('sample').focus()")
    browser.press("Tab", "ArrowUp")
    assert browser.run("document.getElementById('brightness').value") == "1" and "slice 18 " in caption(
        browser
    )


def test_the_label_under_the_pointer_follows_the_slice(browser, page):
    browser.open(page)
    browser.click("#lesions li")
    browser.hover(browser.middle("#picture"))
    assert browser.texts("#pointed") == ["whole_tumor"]
    browser.press(*["ArrowDown"] * 6)
    assert browser.texts("#pointed") == [""]


def test_one_finger_goes_through_the_slices_and_two_zoom(browser, page):
    browser.open(page, 390, 844)
    browser.click("#lesions li")
    middle, before_px = browser.middle("#picture"), width_px(drawn_in(browser.canvas("#picture"), 0))
    browser.drag(*([np.add(middle, (side * x, 0)) for x in (40, 60, 80)] for side in (-1, 1)), is_touch=True)
    assert width_px(drawn_in(browser.canvas("#picture"), 0)) / before_px == pytest.approx(2, 0.1)
    assert "slice 18 " in caption(browser)
    browser.drag([np.add(middle, (0, y)) for y in (0, 30, 70)], is_touch=True)
    assert "slice 13 " in caption(browser)


def test_a_finger_moves_along_the_curve_and_space_plays_after_a_click(browser, tmp_path):
    browser.open(page_of(tmp_path, beating()), 390, 844)
    middle = browser.middle("#curve")
    browser.drag([np.add(middle, (x, 0)) for x in (-100, -40, 60, 150)], is_touch=True)
    assert caption(browser).endswith("frame 3")
    browser.click("#contours")
    browser.press(" ")
    assert set(browser.texts(".controls [aria-pressed=true]")) & {"Play", "Contours"} == {"Play"}
