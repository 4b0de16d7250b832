"""Blood, cavities and the edge of the scan, painted into a real glioma or drawn."""

from dataclasses import replace

import numpy as np
import pytest

from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.studies.brain import STUDY
from SegmentationUncertaintyLib.studies.brain.coverage import with_gaps_weighed
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain
from SegmentationUncertaintyLib.studies.brain.surgery import surgery_flags
from SegmentationUncertaintyLib.workflows.analysis import predict
from Testing.prepare.simulation import ball, on_grid, study
from Testing.quality.drawn import drawn


@pytest.fixture(scope="module")
def case(real_data):
    """The scans of a glioblastoma, and its labels."""
    *scans, (_, labels) = study(
        real_data / "brain/Brats18_CBICA_ASG_1", ("t1c", "flair", "t1", "seg")
    ).items()
    return dict(scans), labels


def painted(image, mask, level):
    """`level` is relative to the brain's median."""
    return replace(
        image, voxels=np.where(mask, level * np.median(image.voxels[image.voxels > 0]), image.voxels)
    )


@pytest.mark.parametrize("method", ["unet", "unet-crf", "crf"])
def test_blood_does_not_enhance(case, method):
    scans, labels = case
    blood = ball(labels.grid, labels.grid.to_lps_mm(np.argwhere(labels.voxels == 1).mean(axis=0)), 10)
    bled = scans | {name: painted(scans[name], blood, 1.8) for name in ("t1", "t1c")}
    prediction = predict(STUDY, bled, Options(method=method, samples=6))
    part = prediction.phases[None].structures["enhancing_tumor"]
    assert part.on_grid(part.estimate | part.mask(0), labels.grid)[blood].mean() < 0.1
    assert part.on_grid(part.estimate, labels.grid)[(labels.voxels == 3) & ~blood].mean() > 0.6
    [flag] = [flag for flag in prediction.flags if flag.code == "bright_before_contrast"]
    assert blood[tuple(np.rint(labels.grid.to_index(flag.position_lps_mm)).astype(int))]
    shown = prediction.backdrops[None]["subtraction"].resampled(labels.grid).voxels
    assert shown[blood].mean() + 20 < shown[(labels.voxels == 3) & ~blood].mean()
    assert not prediction.post_operative


def with_pool(case, depth_mm):
    """Paint fluid with a bright wall, centred so far below the parietal surface."""
    scans, labels = case
    brain = scans["flair"].voxels > 0
    points_mm = labels.grid.to_lps_mm(np.argwhere(brain))
    outwards = np.array([-0.7, 0.3, 0.65])
    centre_mm = points_mm[np.argmax(points_mm @ outwards)] - depth_mm * outwards
    pool, wall = (ball(labels.grid, centre_mm, radius_mm) & brain for radius_mm in (13, 22))
    levels = {"flair": (1.8, 0.15), "t1c": (0.85, 0.35), "t1": (0.8, 0.35)}
    return {name: painted(painted(scans[name], wall, a), pool, b) for name, (a, b) in levels.items()}, wall


@pytest.mark.parametrize(("depth_mm", "count"), [(8, 1), (28, 0)])
def test_a_cavity_opens_to_the_surface_and_a_cyst_does_not(case, depth_mm, count):
    scans, tumor = with_pool(case, depth_mm)
    brain = prepare_brain(scans)
    assert len(list(surgery_flags(brain, on_grid(tumor, case[1].grid, brain.grid)))) == count


def test_a_cavity_makes_the_scan_post_operative_unasked(case):
    prediction = predict(STUDY, with_pool(case, 8)[0], Options(samples=6))
    assert prediction.post_operative
    assert any("resection cavity" in flag.message for flag in prediction.flags)


GRID = Grid.axial((50, 50, 50), 2)
BELOW_CUT = np.indices(GRID.shape)[0] <= 40


def tumor_at(centre_lps_mm):
    brain = ball(GRID, (50, 50, 50), 45) & BELOW_CUT
    return drawn("brain", {None: {"whole_tumor": ball(GRID, centre_lps_mm, 10) & brain}}, (2, 2, 2), brain)


@pytest.mark.parametrize(
    ("centre_lps_mm", "codes"),
    [
        ((50, 50, 50), []),
        ((88, 50, 50), []),
        ((50, 50, 12), []),
        ((50, 50, 64), ["tumor_near_edge"]),
        ((50, 50, 78), ["runs_out_of_image"]),
    ],
)
def test_a_missing_vertex_matters_only_to_tumour_near_it(centre_lps_mm, codes):
    cut = Flag("brain_cut_short", "", Severity.NOTE, position_lps_mm=(50, 50, 81), at_edge=True)
    flags = list(STUDY.check(replace(tumor_at(centre_lps_mm), flags=[cut])))
    assert [(flag.code, flag.severity) for flag in flags] == [(code, Severity.REVIEW) for code in codes]


@pytest.mark.parametrize(("height_mm", "severity"), [(50, Severity.NOTE), (66, Severity.REVIEW)])
def test_a_gap_in_one_sequence_matters_only_to_tumour_near_it(height_mm, severity):
    samples = tumor_at((50, 50, height_mm)).phases[None]
    noted = Flag("partial_sequence", "", Severity.NOTE)
    [flag] = with_gaps_weighed([noted], samples, {noted: ~BELOW_CUT})
    assert flag.severity == severity
