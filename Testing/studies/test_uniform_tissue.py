"""One mask whose outline runs where the image shows no edge, in a made-up CT of many organs."""

import numpy as np
import pytest
from scipy import ndimage

from SegmentationUncertaintyLib import analyse_mask, read_image
from SegmentationUncertaintyLib.assess.calibration.usual_flags import usual_patches, without_usual_patches
from SegmentationUncertaintyLib.cli.display import summary_text
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.segmentation import Segment, Segmentation

CODE = "outline_in_uniform_tissue"


def abdomen(voxel_mm):
    """Return a scan with a gallbladder under a liver and a pancreas in fat, and a maker of ellipsoids."""
    grid = Grid.axial(tuple(int(side / voxel_mm) for side in (150, 150, 260)), [voxel_mm] * 3)
    places_mm = np.indices(grid.shape).T * voxel_mm

    def ellipsoid(centre_mm, radii_mm):
        return np.linalg.norm((places_mm - centre_mm) / radii_mm, axis=-1).T < 1

    organs = {
        "gallbladder": ellipsoid((50, 75, 70), (18, 18, 26)),
        "pancreas": ellipsoid((60, 75, 190), (13, 12, 55)),
    }
    liver = ellipsoid((88, 75, 70), (48, 55, 58))
    units = np.select([organs["gallbladder"], organs["pancreas"], liver], [10, 70, 100], -90.0)
    noise = np.random.default_rng(0).normal(0, 12, grid.shape)
    return Image(ndimage.gaussian_filter(units, 0.6) + noise, grid), organs, ellipsoid


def judged(scan, masks):
    whole = tuple(slice(0, size) for size in scan.grid.shape)
    segments = [Segment(name, mask, whole, identifier=name) for name, mask in masks.items()]
    return analyse_mask(image=scan, mask=Segmentation(scan.grid, segments), samples=8).summary


def flagged(summary):
    return {flag.structure: flag for flag in summary.qc.flags if flag.code == CODE}


@pytest.mark.parametrize("voxel_mm", [1.5, 3.0])
def test_a_leak_and_a_halving_do_not_pass_and_have_a_higher_risk(voxel_mm):
    scan, organs, ellipsoid = abdomen(voxel_mm)
    half = organs["pancreas"] & ellipsoid((60, 75, -810), (900, 900, 1000))
    leak = organs["gallbladder"] | ellipsoid((78, 75, 70), (20, 20, 20))
    intact, spoilt = judged(scan, organs), judged(scan, {"gallbladder": leak, "pancreas": half})
    assert not flagged(intact)
    for before, after in zip(intact.qc.structures, spoilt.qc.structures, strict=True):
        assert after.verdict != "pass"
        assert after.risk > before.risk + 0.05
    # The flags point at the cut, and into the liver.
    assert flagged(spoilt)["pancreas"].position_lps_mm == pytest.approx((190, 75, 60), abs=6)
    assert flagged(spoilt)["gallbladder"].position_lps_mm[2] > 75


def test_two_segments_may_meet_in_uniform_tissue():
    scan, organs, ellipsoid = abdomen(3.0)
    left = ellipsoid((60, 75, -810), (900, 900, 1000))
    assert not flagged(judged(scan, {"head": organs["pancreas"] & left, "tail": organs["pancreas"] & ~left}))


def test_real_kidneys_are_flagged_only_when_halved(real_data):
    scan, labels = (read_image(real_data / "abdomen" / "a01" / f"{name}.nii.gz") for name in ("image", "seg"))
    kidneys = {"right": labels.voxels == 2, "left": labels.voxels == 3}
    assert not flagged(judged(scan, kidneys))
    middle = round(ndimage.center_of_mass(kidneys["left"])[0])
    kidneys["left"][middle:] = False
    assert list(flagged(judged(scan, kidneys))) == ["left"]


def test_a_patch_is_usual_only_where_many_have_one_and_only_up_to_their_size():
    def patch(name, share):
        return Flag(CODE, "", structure=name, patch_share=share)

    cases = [
        [patch("often", 0.4)] * (number % 2) + [patch("seldom", 1.0)] * (number < 4) for number in range(20)
    ]
    usual = usual_patches(cases)
    assert usual == {"often": 0.8}
    flags = [
        patch("often", 0.7),
        patch("often", 0.9),
        patch("seldom", 0.3),
        Flag("other", "", structure="often"),
    ]
    assert without_usual_patches(flags, usual) == flags[1:]


def test_many_organs_get_a_summary_of_one_screen_with_the_doubtful_first(tmp_path):
    grid = Grid.axial((20, 120, 120), (2.0, 2.0, 2.0))
    offsets = np.indices(grid.shape) % 20 - 9.5
    numbers = 1 + np.indices(grid.shape)[1] // 20 * 6 + np.indices(grid.shape)[2] // 20
    balls = np.linalg.norm(offsets, axis=0) < 7
    scan = Image(8 * balls + np.random.default_rng(0).normal(size=grid.shape), grid)
    masks = {f"organ_{number}": balls & (numbers == number) for number in range(1, 37)}
    masks["organ_30"] &= offsets[2] < 0
    lines = summary_text(judged(scan, masks), tmp_path).splitlines()
    assert len(lines) <= 30
    assert lines[0].startswith("organ_30") and not lines[0].endswith("PASS")
    assert "the other 28: 28 PASS" in lines[8]
