"""The report in a real browser. Positions are checked against made-up scans whose right picture is known."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from SegmentationUncertaintyLib import InputError, read_sampled, read_summary, update_result
from SegmentationUncertaintyLib.assess.measures.uncertainty import uncertainty_map
from SegmentationUncertaintyLib.core.catalogue import structure
from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Movie
from SegmentationUncertaintyLib.core.questions import Question
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.results.summary import Measurement
from SegmentationUncertaintyLib.report import page as report
from SegmentationUncertaintyLib.report.plots import interval_bars
from SegmentationUncertaintyLib.report.result import write_result
from SegmentationUncertaintyLib.report.wording import shown_color
from SegmentationUncertaintyLib.workflows.analysis import checked_title
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from Testing.builders import BALL_GRID, ball, sampled_balls, structure_of

GRID = Grid.axial((24, 40, 36), (3.0, 2.0, 2.0))
# Towards the patient's left, the front and the top.
SPOT_LPS_MM = GRID.to_lps_mm([17, 10, 27])
RADII_MM = (6, 9, 12)
NESTED = ("whole_tumor", "tumor_core", "enhancing_tumor")


def around_spot(grid, radius_mm):
    points_mm = grid.to_lps_mm(np.moveaxis(np.indices(grid.shape), 0, -1))
    return np.linalg.norm(points_mm - SPOT_LPS_MM, axis=-1) <= radius_mm


def spotted(grid=GRID, image_grid=GRID, names=NESTED[:1], **changes):
    """Samples of a ball, on a FLAIR that is bright there and a T2 that is dark."""
    part = structure_of([around_spot(grid, radius_mm) for radius_mm in RADII_MM])
    spot = around_spot(image_grid, RADII_MM[1])
    images = {"flair": np.where(spot, 250, 60), "t2": np.where(spot, 20, 120)}
    fields = {
        "structures": [structure(name, number) for number, name in enumerate(names)],
        "phases": {None: Samples(grid, dict.fromkeys(names, part))},
        "slice_axis": int(np.abs(grid.index_to_lps[2, :3]).argmax()),
        "backdrops": {
            None: {name: Image(grey.astype(np.uint8), image_grid) for name, grey in images.items()}
        },
    }
    return sampled_balls(RADII_MM, **fields | changes)


def beating(**changes):
    """Two phases of three structures, and a cine whose frames brighten while its contour shrinks."""
    phases = {
        phase: Samples(
            BALL_GRID, dict.fromkeys(("lv", "myocardium", "rv"), structure_of(list(map(ball, radii))))
        )
        for phase, radii in (("ed", [13, 14, 15]), ("es", [8, 10, 12]))
    }
    frames = np.array([np.full(BALL_GRID.shape, grey, np.uint8) for grey in (40, 80, 120, 160)])
    rows_ml = [[volume, volume - 1, volume + 1] for volume in (11, 9, 6, 4)]
    balls = sampled_balls([1, 2, 3])
    fields = {
        "conditions": replace(balls.conditions, study="cardiac", method="unet"),
        "structures": [structure(name, number) for number, name in enumerate(phases["ed"].structures)],
        "phases": phases,
        "backdrops": {phase: {"cine": Image(frames[0], BALL_GRID)} for phase in phases},
        "curve": VolumeCurve(times_ms=None, volumes_ml={"lv": rows_ml}, ed_frame=0, es_frame=3),
        "movie": Movie(BALL_GRID, frames, {"lv": np.array([ball(radius) for radius in (14, 12, 9, 6)])}),
    }
    return replace(balls, **fields | changes)


def page_of(folder, prediction, **stated):
    """Write only the report. `stated` replaces parts of the summary."""
    summary = replace(conclude(prediction, Options(), []).summary, **stated)
    uncertainty = {phase: uncertainty_map(samples) for phase, samples in prediction.phases.items()}
    (folder / "report.html").write_text(
        report.report_html(summary, prediction, uncertainty), encoding="utf-8"
    )
    return folder / "report.html"


def drawn_in(pixels, number):
    return np.abs(pixels - 255 * np.array(shown_color(structure("", number).color))).max(axis=-1) < 50


def width_px(mask):
    return np.ptp(np.flatnonzero(mask.any(axis=0)))


def caption(browser):
    return browser.texts("#caption")[0]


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
    browser.press("ArrowRight", "u")
    assert caption(browser).endswith(f"slice {slices // 2 + 1} of {slices}, sample 1 of 3")
    assert np.median(browser.canvas("#picture")) == pytest.approx(60, abs=3)


def test_contours_overlay_and_single_samples_switch(browser, tmp_path):
    browser.open(page_of(tmp_path, spotted(GRID.reordered([2, 0, 1], [0]))))
    browser.click("#lesions [data-place]")
    estimate_px = width_px(drawn_in(browser.canvas("#picture"), 0))
    # The balls are 7, 9 and 13 voxels wide, and the estimate is the second.
    for number, voxels in enumerate((7, 9, 13), 1):
        browser.press("ArrowRight")
        assert caption(browser).endswith(f"sample {number} of 3")
        assert width_px(drawn_in(browser.canvas("#picture"), 0)) / estimate_px == pytest.approx(
            voxels / 9, 0.05
        )
    browser.click("#contours")
    assert np.ptp(browser.canvas("#picture"), axis=-1).max() == 0
    browser.click("#overlay")
    assert width_px(np.ptp(browser.canvas("#picture"), axis=-1) > 50) / estimate_px == pytest.approx(
        13 / 9, 0.1
    )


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


def question(index):
    return Question(
        id="lv-es",
        structure="lv",
        phase="es",
        slice=index + 1,
        text="At end systole, is this slice right ventricle, and not atrium?",
        counted_share=1,
        sample_share=0.5,
        position_lps_mm=tuple(BALL_GRID.to_lps_mm([index, 12, 12])),
        quantity="ejection_fraction",
        label="LVEF",
        unit="%",
        with_it=47,
        without_it=53,
    )


def many_structures(count, name="A structure with a long name, number {}"):
    parts = {
        name.format(number): structure_of([np.roll(ball(radius), number % 7, 1) for radius in (4, 6)])
        for number in range(count)
    }
    balls = sampled_balls([1, 2])
    return replace(
        balls,
        conditions=replace(balls.conditions, study="mask"),
        structures=[structure(name, number) for number, name in enumerate(parts)],
        phases={None: Samples(BALL_GRID, parts)},
    )


@pytest.mark.parametrize("case", ["plain", "fullest heart", "many structures"])
def test_it_prints_on_one_page(browser, tmp_path, case):
    flags = [
        Flag("long", f"Reason {k} for doubt. " * 9, position_lps_mm=tuple(BALL_GRID.to_lps_mm([k, 9, 9])))
        for k in range(8)
    ]
    if case == "fullest heart":
        prediction = beating(flags=flags, body_surface_m2=1.9, cycles_per_minute=60, title="Wide " * 40)
        page = page_of(tmp_path, prediction, questions=[question(4)] * 4)
    else:
        page = page_of(tmp_path, spotted(names=NESTED) if case == "plain" else many_structures(45))
    browser.open(page)
    assert browser.printed_pages() == 1
    assert float(re.search(r"zoom: ([\d.]+)", page.read_text("utf-8"))[1]) > 0.5
    if case == "fullest heart":
        assert {f"slice {k + 1}" for k in range(8)} <= {
            text.split(", ")[1] for text in browser.texts("figcaption")
        }


def test_a_result_that_is_too_large_is_thinned_and_stays_in_place(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_BYTES", 220_000)
    fine = GRID.resized((72, 80, 72))
    prediction = spotted(fine, fine)
    for image in prediction.backdrops[None].values():
        image.voxels[:] -= np.random.default_rng(0).integers(0, 20, fine.shape, np.uint8)
    page = page_of(tmp_path, prediction)
    assert page.stat().st_size <= 220_000
    browser.open(page)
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
