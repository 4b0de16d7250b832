"""The page of a comparison in a real browser."""

import numpy as np
import pytest

from SegmentationUncertaintyLib import measure_change
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.report.change.wording import GROWTH_COLOR, NOT_ALIGNED
from Testing.change.small_results import small_result
from Testing.change.visits import SATELLITE, TUMOR, head, with_doubtful
from Testing.results.pictured import colored, cut_off, jargon, offset_px, width_px

PANES = ("#earlier", "#picture")


def visit(folder, balls, day, **others):
    image, mask = head(balls, day=day)
    masks = {None: {"enhancing_tumor": mask}}
    return small_result(
        folder / f"Secret {day}", "brain", masks, {None: image}, calibrated_share=0.2, **others
    )


@pytest.fixture(scope="module")
def three_visits(tmp_path_factory):
    """The tumour shrinks and grows again, and the satellite goes and returns."""
    folder = tmp_path_factory.mktemp("visits")
    courses = ([TUMOR, SATELLITE], [(TUMOR[0], 12)], [(TUMOR[0], 15), SATELLITE])
    scans = [visit(folder, balls, day) for day, balls in enumerate(courses, -1)]
    measure_change(scans, dates=["2024-01-31", "2024-05-02", "2024-08-19"], out=folder / "out")
    return folder / "out/report.html"


def test_a_new_lesion_is_shown_beside_the_scan_that_lacked_it(browser, three_visits):
    browser.open(three_visits, 1366, 768)
    assert browser.texts("#scenes button") == ["Scan 1 (2024-01-31)", "Scan 2 (2024-05-02)"]
    browser.click("#lesions li", "Lesion 1")
    browser.click("#next li", "Check it on the latest scan")
    assert browser.texts("#earlier-caption") == ["Scan 2 (2024-05-02), T1c"]
    assert browser.texts("#caption")[0].startswith("Scan 3 (2024-08-19), T1c, axial slice")
    for pane, least, most in zip(PANES, (50, 200), (170, 255), strict=True):
        pixels = browser.canvas(pane)
        assert (
            min(pixels.shape[:2]) > 350 and least < pixels[len(pixels) // 2, pixels.shape[1] // 2, 0] < most
        )
    assert offset_px(colored(browser)) == pytest.approx((0, 0), abs=20)
    browser.press("h")
    pixels = browser.canvas("#picture")
    assert pixels[len(pixels) // 2, pixels.shape[1] // 2] / 255 == pytest.approx(GROWTH_COLOR, abs=0.3)
    assert browser.requests == [three_visits.as_uri()] and "Secret" not in three_visits.read_text("utf-8")


def test_the_visits_are_aligned_keep_their_scale_and_move_together(browser, three_visits):
    browser.open(three_visits)
    browser.click("#lesions li", "Lesion 1")
    middle = browser.middle("#earlier")
    browser.drag([middle, np.add(middle, (30, 20))])
    for _ in range(3):
        then, now = (colored(browser, pane) for pane in PANES)
        assert offset_px(then) == pytest.approx(offset_px(now), abs=10)
        assert width_px(then) / width_px(now) == pytest.approx(18 / 15, 0.15)
        browser.press("p")


def test_it_leads_with_the_verdict_fits_small_screens_and_prints_on_one_sheet(browser, three_visits):
    for size_px in (390, 768):
        browser.open(three_visits, size_px, 844)
        assert browser.texts(".verdict b")[0].endswith("size criterion met for progression.")
        # It is smaller than at the baseline, so only the change from the nadir explains that verdict.
        assert "-38%" in browser.texts(".keys")[0] and "From nadir: +135%" in browser.texts(".keys")[0]
        assert jargon(browser) == [] and cut_off(browser) == []
    pages, smallest_pt, text = browser.printed()
    assert pages == 1 and smallest_pt >= 8
    assert "no. 1 (target)" in text and "Days from baseline" in text


def test_a_candidate_has_its_outline_and_a_failed_scan_its_warning(browser, tmp_path):
    first = visit(tmp_path, [TUMOR], 0, flags=[Flag("blank", "Blank.", Severity.FAIL)])
    measure_change([first, with_doubtful(SATELLITE, tmp_path / "later", held=4)], out=tmp_path / "out")
    browser.open(tmp_path / "out/report.html")
    assert browser.texts(".verdict")[0].startswith("FAIL Do not use these numbers")
    browser.click("#lesions li", "may be new")
    browser.hover(browser.middle("#picture"))
    assert "(candidate)" in browser.texts("#pointed")[0]


def test_a_new_segment_does_not_move_the_scans_apart(browser, tmp_path):
    for day, balls in enumerate(([TUMOR], [TUMOR, SATELLITE])):
        masks = {f"part {number}": head([ball], day=day)[1] for number, ball in enumerate(balls)}
        small_result(tmp_path / str(day), "mask", {None: masks}, {None: head(balls, day=day)[0]})
    measure_change([tmp_path / "0", tmp_path / "1"], out=tmp_path / "out")
    browser.open(tmp_path / "out/report.html")
    browser.click("#structures label", "part 1")
    assert offset_px(colored(browser, "#earlier")) == pytest.approx(offset_px(colored(browser)), abs=15)


def test_hearts_stand_side_by_side_by_phase_however_they_were_stored(browser, tmp_path):
    for day, radii_mm in enumerate([(24, 16), (30, 24)]):
        (image, ed), (_, es) = (head([((0, 0, 0), radius_mm)], day=day) for radius_mm in radii_mm)
        if day:
            image = Image(np.flip(image.voxels.transpose(0, 2, 1), 0), image.grid.reordered([0, 2, 1], [0]))
            ed, es = (np.flip(mask.transpose(0, 2, 1), 0) for mask in (ed, es))
        masks = {
            phase: dict.fromkeys(("lv", "myocardium", "rv"), mask) for phase, mask in (("ed", ed), ("es", es))
        }
        small_result(tmp_path / str(day), "cardiac", masks, {"ed": image, "es": image}, calibrated_share=0.1)
    measure_change([tmp_path / "0", tmp_path / "1"], out=tmp_path / "out")
    browser.open(tmp_path / "out/report.html")
    assert NOT_ALIGNED in browser.texts("#hint")[0]
    assert browser.texts(".keys p")[0] == "Left ventricle, ejection fraction"
    for phase, ratio in (("end diastole", 24 / 30), ("end systole", 16 / 24)):
        browser.click("#scenes button", phase)
        assert browser.texts("#caption")[0].startswith(f"Scan 2, {phase}")
        then, now = (colored(browser, pane) for pane in PANES)
        assert offset_px(then) == pytest.approx(offset_px(now), abs=8)
        assert width_px(then) / width_px(now) == pytest.approx(ratio, 0.12)
    pages, smallest_pt, _ = browser.printed()
    assert pages == 1 and smallest_pt >= 8
