"""The report in a real browser. Positions are checked against made-up scans whose right picture is known."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from SegmentationUncertaintyLib import InputError, read_sampled, read_summary, update_result
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.results.summary import Measurement
from SegmentationUncertaintyLib.report import viewer
from SegmentationUncertaintyLib.report.plots import interval_bars
from SegmentationUncertaintyLib.report.result import write_result
from SegmentationUncertaintyLib.workflows.analysis import checked_title
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from Testing.builders import structure_of
from Testing.results.pictured import (
    GRID,
    NESTED,
    beating,
    caption,
    colored,
    drawn_in,
    many_structures,
    page_of,
    question,
    spotted,
    width_px,
)


def turned(grid, degrees):
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = np.array([[cosine, -sine, 0, 0], [sine, cosine, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    return Grid(grid.shape, turn @ grid.index_to_lps)


@pytest.mark.parametrize(
    ("grid", "image_grid"),
    [
        (GRID, GRID.resized((36, 60, 54))),
        (GRID.reordered([2, 0, 1], [0, 1]), GRID.reordered([1, 2, 0], [1])),
        (GRID.reordered([0, 2, 1], [1, 2]), turned(GRID, 5)),
    ],
    ids=["finer image", "other axes", "oblique image"],
)
def test_each_plane_is_turned_as_radiologists_do_with_the_contour_on_its_image(
    browser, tmp_path, grid, image_grid
):
    browser.open(page_of(tmp_path, spotted(grid, image_grid)))
    browser.press("h")
    seen = {}
    for tile in (1, 2, 3):
        browser.click(f"#tiles canvas:nth-child({tile})")
        pixels = browser.canvas("#picture")
        contour = drawn_in(pixels, 0)
        bright = ndimage.binary_opening(pixels.min(axis=-1) > 160, iterations=4)
        centre = ndimage.center_of_mass(ndimage.binary_fill_holes(contour | bright))
        assert centre == pytest.approx(ndimage.center_of_mass(bright), abs=6)
        assert width_px(contour) == pytest.approx(width_px(bright), rel=0.2)
        seen[caption(browser).split()[1]] = np.less(centre, np.divide(contour.shape, 2)).tolist()
    # Whether it lies in the upper half, and in the left half.
    assert seen == {"axial": [True, False], "coronal": [True, False], "sagittal": [True, True]}
    assert browser.requests == [(tmp_path / "report.html").as_uri()]


def test_every_slice_of_every_sequence_can_be_reached(browser, tmp_path):
    browser.open(page_of(tmp_path, spotted()))
    browser.click("#lesions [data-place]")
    assert caption(browser) == "FLAIR, axial slice 18 of 24"
    browser.wheel("#picture", 120)
    assert caption(browser) == "FLAIR, axial slice 17 of 24"
    for button, key, number, grey in (("T2", "ArrowUp", 24, 120), ("FLAIR", "ArrowDown", 1, 60)):
        browser.click("#images button", button)
        browser.press(*[key] * 30)
        assert caption(browser) == f"{button}, axial slice {number} of 24"
        assert np.median(browser.canvas("#picture")) == pytest.approx(grey, abs=3)


@pytest.mark.parametrize("slices", [1, 24])
def test_the_viewer_shows_a_scan_in_which_nothing_was_found(browser, tmp_path, slices):
    grid = GRID.cropped(np.s_[0:slices, 0:40, 0:36])
    nothing = Samples(grid, {"whole_tumor": structure_of(np.zeros((3, 1, 1, 1)))})
    browser.open(page_of(tmp_path, spotted(grid, grid, phases={None: nothing})))
    browser.press("ArrowRight", "h")
    assert caption(browser).endswith(f"slice {slices // 2 + 1} of {slices}, alternative 1 of 3")
    assert np.median(browser.canvas("#picture")) == pytest.approx(60, abs=3)


def test_contours_overlay_and_single_samples_switch(browser, tmp_path):
    browser.open(page_of(tmp_path, spotted(GRID.reordered([2, 0, 1], [0]))))
    browser.click("#lesions [data-place]")
    estimate_px = width_px(drawn_in(browser.canvas("#picture"), 0))
    # The balls are 7, 9 and 13 voxels wide, and the estimate is the second.
    for number, voxels in enumerate((7, 9, 13), 1):
        browser.press("ArrowRight")
        assert caption(browser).endswith(f"alternative {number} of 3")
        assert width_px(drawn_in(browser.canvas("#picture"), 0)) / estimate_px == pytest.approx(
            voxels / 9, 0.05
        )
    browser.click("#contours")
    browser.click("#overlay button", "Hidden")
    assert np.ptp(browser.canvas("#picture"), axis=-1).max() == 0
    browser.click("#overlay button", "Everywhere")
    assert width_px(colored(browser)) / estimate_px == pytest.approx(13 / 9, 0.1)


def test_contours_that_coincide_are_drawn_apart(browser, tmp_path):
    browser.open(page_of(tmp_path, spotted(names=NESTED)))
    browser.run(
        "{const still = document.querySelector('.views img'), copy = document.createElement('canvas');"
        "copy.id = 'still'; copy.width = copy.height = still.naturalWidth; document.body.append(copy);"
        "copy.getContext('2d').drawImage(still, 0, 0)}"
    )
    for canvas in ("#picture", "#still"):
        outer, middle, inner = (width_px(drawn_in(browser.canvas(canvas), number)) for number in range(3))
        assert outer >= middle + 3 and middle >= inner + 3


def test_a_click_on_a_flag_or_a_lesion_goes_there_and_their_slices_are_printed(browser, tmp_path):
    flags = [Flag("odd", f"Odd {k}.", position_lps_mm=tuple(GRID.to_lps_mm([k, 5, 5]))) for k in (2, 7)]
    browser.open(page_of(tmp_path, spotted(flags=flags)))
    assert "slice 3 of" in caption(browser)
    assert browser.texts("body")[0].count("Look here first") == 1
    browser.click("li", "Odd 7")
    assert "slice 8 of" in caption(browser)
    browser.unfold()
    for row in ("#lesions [data-place]", "#measurements [data-place]"):
        browser.press("ArrowUp")
        browser.click(row)
        assert "slice 18 of" in caption(browser)
    assert {"a FLAIR, slice 3", "b FLAIR, slice 8"} <= set(browser.texts("figcaption"))


def test_look_here_first_is_said_once_of_several_doubtful_slices():
    flags = conclude(spotted(names=NESTED), Options(), []).summary.qc.flags
    firsts = ["first" in flag.message for flag in flags if flag.code == "doubtful_slice"]
    assert firsts == [True, False, False]


def test_the_cine_plays_and_a_question_leads_to_its_phase(browser, tmp_path):
    browser.open(page_of(tmp_path, beating(), questions=[question(4)]))
    browser.click("#scenes button", "Cine")
    browser.click("#tiles canvas:nth-child(10)")
    widths_px = []
    for frame, grey in enumerate((40, 80, 120, 160)):
        pixels = browser.canvas("#picture")
        assert caption(browser).endswith(f"frame {frame}") and np.median(pixels) == pytest.approx(grey, abs=2)
        widths_px.append(width_px(drawn_in(pixels, 0)))
        browser.press("ArrowRight")
    assert widths_px == sorted(set(widths_px), reverse=True)
    browser.click("#play")
    browser.run(
        """new Promise((resolve, reject) => {
          const seen = new Set();
          setInterval(() => seen.add(document.getElementById("caption").value).size > 3 && resolve(), 10);
          setTimeout(reject, 60000);
        })"""
    )
    browser.click(".questions [data-place]")
    assert caption(browser) == "End systole, slice 5 of 20"


def test_a_result_that_is_too_large_is_thinned_and_stays_in_place(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, "MOST_BYTES", 220_000)
    fine = GRID.resized((72, 80, 72))
    prediction = spotted(fine, fine)
    for image in prediction.backdrops[None].values():
        image.voxels[:] -= np.random.default_rng(0).integers(0, 20, fine.shape, np.uint8)
    page = page_of(tmp_path, prediction)
    assert page.stat().st_size <= 220_000
    browser.open(page)
    browser.press("h")
    assert "thinned to about 2 mm" in browser.texts("#hint")[0]
    pixels = browser.canvas("#picture")
    bright = ndimage.binary_opening(pixels.min(axis=-1) > 160, iterations=4)
    assert ndimage.center_of_mass(drawn_in(pixels, 0)) == pytest.approx(ndimage.center_of_mass(bright), abs=8)


def test_users_text_stays_text_in_the_browser(browser, tmp_path):
    text = "</script><img src=x onerror=alert(1)><!-- layers -->\"'"
    prediction = replace(many_structures(1, text), title=text, flags=[Flag("odd", text, Severity.NOTE)])
    browser.open(page_of(tmp_path, prediction))
    assert browser.run("document.title").startswith(text) and browser.texts("#structures label") == [text]
    assert len(browser.requests) == 1


def test_the_title_and_the_cine_outlive_an_update(tmp_path):
    write_result(conclude(beating(title="Case 7"), Options(), []), tmp_path / "first")
    update_result(tmp_path / "first", accept=[1], out=tmp_path / "second")
    assert read_summary(tmp_path / "second").title == "Case 7"
    movie, given = read_sampled(tmp_path / "second").movie, beating().movie
    assert np.array_equal(movie.masks["lv"], given.masks["lv"]) and movie.grid.matches(given.grid)
    np.testing.assert_allclose(movie.frames, given.frames, atol=2)
    page = (tmp_path / "second/report.html").read_text(encoding="utf-8")
    assert json.loads(re.search(r'id="layers">(.*?)</script>', page)[1])["scenes"][-1]["frames"] == 4


def test_a_title_is_one_short_line():
    assert checked_title(" Müller\n\udcff 7 ") == "Müller ? 7"
    with pytest.raises(InputError, match="at most 200"):
        checked_title("x" * 201)


def test_a_bar_lies_to_scale_against_its_cutoffs():
    numbers = {"unit": "%", "value": 45, "lower": 38, "upper": 54, "adjusted": 48}
    found = Measurement("lv", None, "ejection_fraction", **numbers, level=0.9, calibrated=True)
    (bar,) = interval_bars(replace(conclude(beating(), Options(), []).summary, measurements=[found]))
    # From 30 to 60%, at 5 pixels a point, after a margin of 14.
    assert (bar.ends, bar.lower, bar.value, bar.adjusted, bar.upper) == (("30", "60"), 54, 89, 104, 134)
    assert bar.cutoffs == [("35", 39), ("40", 64), ("50", 114)]
