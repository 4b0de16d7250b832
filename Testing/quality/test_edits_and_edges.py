from dataclasses import replace

import numpy as np
import pytest

from SegmentationUncertaintyLib.assess.quality.edges import edge_flags
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.image import Image
from Testing.quality.drawn import drawn, edited

SPACING_MM = (2, 2, 2)
POINTS_MM = 2.0 * np.moveaxis(np.indices((50, 50, 70)), 0, -1)


def ball(radius_mm, centre_mm=(50, 50, 50)):
    return np.linalg.norm(POINTS_MM - centre_mm, axis=-1) <= radius_mm


def tumor(whole, core=None, brain=None):
    masks = {"whole_tumor": whole, "tumor_core": ball(5) & whole if core is None else core}
    return drawn("brain", {None: masks}, SPACING_MM, ball(45) if brain is None else brain)


def flags_of(prediction):
    return {flag.code: flag for flag in prediction.study.check(prediction)}


@pytest.mark.parametrize(
    ("after", "codes"),
    [
        (tumor(ball(13)), set()),
        (tumor(ball(8)), set()),
        (tumor(ball(12) | ball(15, (50, 50, 79))), set()),
        (tumor(ball(12, (50, 50, 70))), {"edit_unrelated"}),
        (tumor(ball(12) | ball(3, (50, 50, 120))), {"outside_brain"}),
        (tumor(ball(12), ball(5) | ball(8, (50, 50, 75))), {"structures_conflict"}),
    ],
)
def test_a_correction_is_checked_against_the_anatomy(after, codes):
    assert flags_of(edited(tumor(ball(12)), after)).keys() == codes


def test_a_stroke_outside_the_head_is_pointed_to():
    flag = flags_of(edited(tumor(ball(12)), tumor(ball(12) | ball(3, (50, 50, 120)))))["outside_brain"]
    assert flag.position_lps_mm == (120, 50, 50)


def test_a_later_stroke_does_not_hide_another_patients_labels():
    replaced = edited(tumor(ball(12)), tumor(ball(12, (50, 50, 70))))
    assert "edit_unrelated" in flags_of(edited(replaced, tumor(ball(13, (50, 50, 70)))))


@pytest.mark.parametrize("depth_mm", [-12, 0, 10, 18])
def test_an_organ_that_runs_out_of_the_scan_is_measured_within_it_or_gets_room_for_the_rest(depth_mm):
    masks = {"liver": ball(25, (depth_mm, 50, 50)), "kidney": ball(10, (50, 50, 100))}
    prediction = drawn("mask", {None: masks}, SPACING_MM)
    # The scan must show the organs, or their outlines would be flagged too.
    scan = Image(np.uint8(50 + 100 * (masks["liver"] | masks["kidney"])), prediction.phases[None].grid)
    (flag,) = flags_of(prediction := replace(prediction, backdrops={None: {"image": scan}})).values()
    assert (flag.code, flag.structure, flag.severity) == ("runs_out_of_image", "liver", Severity.REVIEW)
    assert flag.within_scan and not flag.unseen
    seen = tuple(slice(0, size) for size in prediction.phases[None].grid.shape)
    (flag,) = edge_flags(prediction, seen, is_given=False)
    assert "lower bound" in flag.message
    whole_ml = 4 / 3 * np.pi * 25**3 / 1000
    assert (
        whole_ml
        < masks["liver"].sum() * prediction.phases[None].grid.voxel_ml + flag.unseen[0].volume_ml
        < 5 * whole_ml
    )


def test_a_tumour_at_the_cut_face_of_a_brain_has_room_for_the_rest():
    below = POINTS_MM[..., 0] <= 50
    cut = replace(
        tumor(ball(12) & below, brain=ball(45) & below), flags=[Flag("brain_cut_short", "", at_edge=True)]
    )
    flags = [flag for flag in cut.study.check(cut) if flag.structure == "whole_tumor"]
    assert flags[0].unseen[0].volume_ml > (ball(12) & ~below).sum() * 0.008
