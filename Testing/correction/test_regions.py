import subprocess
import sys

import numpy as np
import pytest

from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.boxes import placed
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.workflows.correction.decisions import Decision, strokes
from SegmentationUncertaintyLib.workflows.correction.regions import RADIUS_MM, rank_regions, uncertain_regions
from SegmentationUncertaintyLib.workflows.correction.views import (
    inner_contours,
    outer_contours,
    read_phases,
    sample_segments,
)
from Testing.correction.scenes import GRID, OFFSETS_MM, WHOLE, compacted, distance_mm, heart, shell


def test_regions_rank_by_the_volume_expected_to_be_wrong():
    large, small = distance_mm((5, 8, 8)) < 6, distance_mm((14, 30, 38)) < 5
    masks = np.array([small | large] * 2 + [small] * 7 + [np.zeros_like(small)])
    # The large ball is left out and 20% likely; the small one is left out too, and 90% likely.
    first, second = rank_regions({None: Samples(GRID, {"a": compacted(masks, masks[-1])})})
    assert first.at_stake_ml == pytest.approx(0.9 * small.sum() * GRID.voxel_ml)
    assert second.at_stake_ml == pytest.approx(0.2 * large.sum() * GRID.voxel_ml)
    assert (second.inside_ml, second.outside_ml) == pytest.approx((0, large.sum() * GRID.voxel_ml))
    assert small[tuple(np.rint(GRID.to_index(first.position_lps_mm)).astype(int))]
    assert np.array_equal(placed(second.mask, second.box, WHOLE), large)


def test_a_shell_of_doubt_is_cut_into_separate_local_regions():
    regions = rank_regions({None: Samples(GRID, {"a": shell(-9, 17)})})
    masks = [placed(region.mask, region.box, WHOLE) for region in regions]
    assert len(regions) > 5
    assert np.sum(masks, axis=0).max() == 1
    for region, mask in zip(regions, masks, strict=True):
        offsets_mm = GRID.to_lps_mm(np.argwhere(mask)) - region.position_lps_mm
        assert np.linalg.norm(offsets_mm, axis=1).max() <= RADIUS_MM + 1e-6


def test_a_sure_segmentation_has_no_region():
    ball = distance_mm() < 9
    assert rank_regions({None: Samples(GRID, {"a": compacted(np.array([ball, ball]), ball)})}) == []


def test_contours_and_samples_are_the_balls_that_were_drawn(tumor_result):
    samples = read_phases(tumor_result)[None]
    # One sample in twelve is under 10%, so the contours are the second smallest and second largest.
    for segments, sample in (
        (inner_contours(samples), 1),
        (outer_contours(samples), -2),
        (sample_segments(samples, 4), 4),
    ):
        assert np.array_equal(segments[0].on_grid(GRID), distance_mm() < 15 + OFFSETS_MM[sample])


def test_what_the_cavity_gives_up_becomes_muscle():
    samples = heart()["ed"]
    region = next(
        rank_region for rank_region in rank_regions({"ed": samples}) if rank_region.structure == "lv"
    )
    mask, paints = strokes(samples, region, Decision.REJECT)["myocardium"]
    assert paints
    assert np.array_equal(mask, region.mask & (distance_mm() < 12)[region.box])


def test_the_shell_lists_the_regions_with_their_phase(heart_result, capsys):
    assert main(["regions", str(heart_result)]) == 0
    lines, regions = capsys.readouterr().out.splitlines(), uncertain_regions(heart_result)
    assert len(lines) == 1 + len(regions)
    assert "Myocardium at end" in lines[1]
    assert f"{regions[0].at_stake_ml:.2f}" in lines[1]


def test_the_panel_can_review_without_the_packages_of_the_worker(tumor_result):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["SimpleITK", "maxflow", "nrrd", "jinja2", "PIL", "skimage", "torch"]))
from SegmentationUncertaintyLib.workflows.correction import decisions, regions
assert regions.uncertain_regions({str(tumor_result)!r})
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
