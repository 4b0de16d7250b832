"""The order and the words of a report, on screens of each size and on paper."""

from dataclasses import replace

import pytest

from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.questions import MISSING_LESION_TEXT
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from Testing.builders import BALL_GRID
from Testing.results.pictured import (
    GRID,
    NESTED,
    beating,
    caption,
    cut_off,
    jargon,
    many_structures,
    page_of,
    question,
    spotted,
)


def fullest_heart(folder, flags):
    prediction = beating(flags=flags, body_surface_m2=1.9, cycles_per_minute=60, title="Wide " * 40)
    return page_of(folder, prediction, questions=[question(4)] * 4)


def long_flags(count):
    return [
        Flag("long", f"Reason {k} for doubt. " * 9, position_lps_mm=tuple(BALL_GRID.to_lps_mm([k, 9, 9])))
        for k in range(count)
    ]


@pytest.fixture(scope="module")
def heart(tmp_path_factory):
    asking = Flag("asks", "Slice 5 decides. Answer the question about it.")
    return fullest_heart(tmp_path_factory.mktemp("heart"), [asking, *long_flags(8)])


@pytest.fixture(scope="module")
def brain(tmp_path_factory):
    flag = Flag("look", f"{MISSING_LESION_TEXT} Draw any.", Severity.NOTE)
    return page_of(tmp_path_factory.mktemp("brain"), spotted(names=NESTED, flags=[flag]))


def test_the_answer_comes_first_and_the_details_and_their_words_are_folded(browser, heart, brain):
    for page, first in ((heart, "lv, ejection fraction"), (brain, "whole_tumor, volume")):
        browser.open(page, 1366, 768)
        edges = browser.run(
            "['.verdict', '.keys', '#next li', '#picture'].map(own => document.querySelector(own)"
            ".getBoundingClientRect().bottom)"
        )
        assert edges[:3] == sorted(edges[:3]) and max(edges) < 768
        assert browser.texts(".keys p")[0] == first
        assert jargon(browser) == []
        browser.unfold()
        assert "Dice" in jargon(browser)
    assert f"{MISSING_LESION_TEXT} Draw any." in browser.texts("#next li")


def test_a_click_leads_to_a_slice_to_check(browser, heart):
    browser.open(heart)
    browser.click(".chip")
    assert caption(browser) == f"End diastole, slice {browser.texts('.chip')[0]} of 20"


def test_it_opens_on_the_main_finding(browser, tmp_path):
    note = Flag(
        "speck", "A speck. Look here first.", Severity.NOTE, position_lps_mm=tuple(GRID.to_lps_mm([1, 5, 5]))
    )
    prediction = spotted(flags=[note])
    qc = conclude(prediction, Options(), []).summary.qc
    browser.open(page_of(tmp_path, prediction, qc=replace(qc, flags=[note])))
    assert "slice 18 of" in caption(browser)
    poor = Flag("poor", "Check it.", structure="whole_tumor")
    parts = [replace(part, slice_to_look_at=16) for part in qc.structures]
    browser.open(page_of(tmp_path, prediction, qc=replace(qc, flags=[poor, note], structures=parts)))
    assert "slice 16 of" in caption(browser)


def test_a_failed_result_strikes_out_its_numbers_and_asks_for_no_checks(browser, tmp_path):
    browser.open(page_of(tmp_path, spotted(flags=[Flag("blank", "The scan is blank.", Severity.FAIL)])))
    assert browser.texts(".verdict") == ["FAIL Do not use these numbers as they are."]
    assert "line-through" in browser.run(
        "getComputedStyle(document.querySelector('.keys strong')).textDecoration"
    )
    assert browser.texts("#next li")[0] == "The scan is blank." and not browser.texts("#checks")


def test_an_adjusted_value_stands_beside_the_measured_one(browser, tmp_path):
    (found,) = conclude(spotted(), Options(), []).summary.measurements
    found = replace(found, value=10.0, adjusted=12.0, lower=11.0, upper=13.0, calibrated=True)
    browser.open(page_of(tmp_path, spotted(), measurements=[found]), 390, 844)
    assert "10.0 mL, adjusted 12.0" in browser.texts(".keys")[0] and cut_off(browser) == []
    assert "The adjusted one is what those readers would report" in browser.printed().text


@pytest.mark.parametrize("width_px", [390, 768, 1100])
def test_nothing_is_cut_off(browser, heart, brain, width_px):
    for page in (heart, brain):
        browser.open(page, width_px, 844)
        assert cut_off(browser) == []


def test_it_prints_on_one_sheet_with_its_details_and_is_then_as_before(browser, heart, brain):
    for page in (brain, heart):
        browser.open(page)
        for paper in ("A4", "Letter"):
            pages, smallest_pt, text = browser.printed(paper)
            assert pages == 1 and smallest_pt >= 8 and "Seed: 0" in text and "Reviewed by" in text
        assert not browser.texts("details[open]")
    browser.unfold()
    assert {f"slice {k + 1}" for k in range(8)} <= {
        text.split(", ")[1] for text in browser.texts(".views figcaption")
    }


def test_only_a_crowded_report_is_set_smaller(browser, tmp_path):
    browser.open(page_of(tmp_path, many_structures(45)))
    pages, smallest_pt, text = browser.printed()
    assert pages == 1 and smallest_pt >= 6 and "measurements.csv lists 13 more" in text
