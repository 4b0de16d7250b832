import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import SegmentationUncertaintyLib as su
from SegmentationUncertaintyLib.assess.lesions.order import listed_among, pieces_by_structure
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.report.result import write_result
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.brain.lobes import lobes_at, template_affine
from SegmentationUncertaintyLib.workflows.conclusion import conclude

GRID = Grid.axial((20, 40, 90), (2, 1, 1))
POINTS_MM = GRID.to_lps_mm(np.moveaxis(np.indices(GRID.shape), 0, -1))
MRICRON = Path("/usr/share/mricron/templates")


def ball(left_mm, radius_mm):
    return np.linalg.norm(POINTS_MM - (left_mm, 20, 20), axis=-1) <= radius_mm


@pytest.fixture(scope="module")
def brain(tmp_path_factory):
    """A core with two enhancing parts, a nodule that one sample joins to it, a candidate, and oedema."""
    parts, nodule, candidate = ball(10, 6) | ball(24, 4), ball(40, 4), ball(60, 3)
    enhancing = np.array([parts | nodule | (candidate & (sample < 3)) for sample in range(10)])
    enhancing[9, 10, 20, 24:40] = True
    core = enhancing | ball(16, 13)
    drawn = {
        "whole_tumor": core | ball(16, 15) | ball(78, 7),
        "tumor_core": core,
        "enhancing_tumor": enhancing,
    }
    structures = {name: StructureSamples.from_masks(m, m[5], m.mean(axis=0)) for name, m in drawn.items()}
    prediction = Prediction(
        conditions=Conditions(study="brain", method="crf", model=None, inputs=["t1c"], settings={}),
        structures=BRAIN.described(drawn),
        phases={None: Samples(GRID, structures)},
        backdrops={None: {"t1c": Image(np.uint8(80) + np.uint8(99) * enhancing[0], GRID)}},
    )
    write_result(conclude(prediction, Options(), []), out := tmp_path_factory.mktemp("lesions") / "result")
    return out


def listed(summary):
    return [
        (lesion.structure[0], round(lesion.position_lps_mm[0]), lesion.probability, lesion.is_segmented)
        for lesion in summary.lesions
    ]


def test_masses_are_listed_largest_first_each_with_its_enhancing_lesions(brain):
    summary = su.read_summary(brain)
    assert listed(summary) == [
        ("w", 16, 1, True),
        ("e", 10, 1, True),
        ("w", 78, 1, True),
        ("w", 40, 1, True),
        ("e", 40, 1, True),
        ("w", 60, 0.3, False),
        ("e", 60, 0.3, False),
    ]
    assert [lesion.within for lesion in summary.lesions] == [None, 1, None, None, 4, None, 6]
    for name in ("whole_tumor", "enhancing_tumor"):
        volumes_ml = [lesion.volume_ml.value for lesion in summary.lesions if lesion.structure == name]
        assert sum(volumes_ml) == pytest.approx(summary.measurement(name).value)
    enhancing = ball(10, 6) | ball(24, 4)
    assert summary.lesions[0].contents_ml == pytest.approx(
        {"tumor_core": (enhancing | ball(16, 13)).sum() / 500, "enhancing_tumor": enhancing.sum() / 500}
    )
    assert [lesion.measurable for lesion in summary.lesions] == [True] * 3 + [False] * 4
    candidate = summary.lesions[-1]
    assert candidate.volume_ml.upper > candidate.volume_if_real_ml == pytest.approx(ball(60, 3).sum() / 500)
    # All samples agree on the oedema, so its axes only grow with its volume.
    axis, volume = summary.lesions[2].long_axis_mm, summary.lesions[2].volume_ml
    assert (axis.upper / axis.value) ** 3 == pytest.approx(volume.upper / volume.value)
    with (brain / "lesions.csv").open(encoding="utf-8-sig") as stream:
        rows = list(csv.DictReader(stream))
    assert [float(row["volume_ml_upper"]) for row in rows] == [
        each.volume_ml.upper for each in summary.lesions
    ]
    assert (rows[1]["within"], float(rows[3]["enhancing_tumor_ml"])) == (
        "1",
        pytest.approx(ball(40, 4).sum() / 500),
    )
    assert f"{candidate.volume_if_real_ml:.2f} if real" in (brain / "report.html").read_text(encoding="utf-8")


def test_a_ring_has_its_position_in_its_wall_and_a_speck_has_no_row():
    ring = ball(20, 12) & ~ball(20, 8)
    speck = np.zeros_like(ring)
    speck[3, 3, 60:64] = True
    masks = np.array([ring | speck] * 2)
    samples = Samples(GRID, {"enhancing_tumor": StructureSamples.from_masks(masks, masks[0], masks[0])})
    (piece,) = listed_among(pieces_by_structure(samples, BRAIN.lesions), BRAIN.lesions)
    index = np.rint(GRID.to_index(piece.position_lps_mm)).astype(int)
    assert ring[tuple(index)] and ring[index[0]].sum() == ring.sum(axis=(1, 2)).max()


def test_a_number_means_what_the_stored_list_says_whatever_its_order(brain, tmp_path):
    """Release 0.2.0 listed the oedema first, and gave centres."""
    old = shutil.copytree(brain, tmp_path / "old")
    stored = json.loads((old / "result.json").read_text("utf-8"))
    stored["lesions"] = [stored["lesions"][2] | {"id": 1, "position_lps_mm": [78, 20, 20]}]
    (old / "result.json").write_text(json.dumps(stored), "utf-8")
    left = su.update_result(old, reject_lesions=[1], out=tmp_path / "new").summary
    assert [place for kind, place, *_ in listed(left) if kind == "w"] == [16, 40, 60]


@pytest.mark.parametrize("rejected", [4, 5])
def test_a_lesion_is_accepted_or_rejected_as_a_whole(brain, tmp_path, rejected):
    arguments = ["update", brain, "--accept-lesions", 7, "--reject-lesions", rejected, "--out", tmp_path]
    assert main(list(map(str, arguments))) == 0
    assert listed(su.read_summary(tmp_path))[2:] == [
        ("w", 78, 1, True),
        ("w", 60, 1, True),
        ("e", 60, 1, True),
    ]
    for part in su.read_sampled(tmp_path).phases[None].structures.values():
        assert part.on_grid(part.estimate, GRID)[ball(60, 3)].all()
        assert not part.on_grid(part.probability, GRID)[ball(40, 4)].any()


def test_a_decision_on_no_lesion_is_refused(brain, tmp_path):
    with pytest.raises(su.InputError, match="no lesion 8"):
        su.update_result(brain, reject_lesions=[8], out=tmp_path)
    with pytest.raises(su.InputError, match="lies within lesion 1"):
        su.update_result(brain, reject_lesions=[1], accept_lesions=[2], out=tmp_path)
    with pytest.raises(su.InputError, match="given twice"):
        su.update_result(brain, reject_lesions=[1], accept_lesions=[1], out=tmp_path)


def test_a_mask_lists_lesions_on_request_and_an_update_keeps_them(tmp_path):
    mask = ball(20, 12) | ball(60, 4)
    image = Image(100.0 * mask + np.random.default_rng(0).normal(0, 10, GRID.shape), GRID)
    write_image(image, tmp_path / "image.nrrd")
    write_image(Image(mask.astype(np.uint8), GRID), tmp_path / "mask.nrrd")
    given = {"image": tmp_path / "image.nrrd", "mask": tmp_path / "mask.nrrd", "samples": 5}
    assert not su.analyse_mask(**given).summary.lesions
    main(
        ["mask", *(f"--{name}={value}" for name, value in given.items()), "--lesions", f"--out={tmp_path}/a"]
    )
    large, small = json.loads((tmp_path / "a/result.json").read_text())["lesions"]
    assert (large["long_axis_mm"]["value"], small["short_axis_mm"]["value"]) == pytest.approx((24, 8), abs=1)
    assert (large["measurable"], small["measurable"], large["volume_ml"]["calibrated"]) == (
        True,
        False,
        False,
    )
    (left,) = su.update_result(tmp_path / "a", reject_lesions=[1], out=tmp_path / "b").summary.lesions
    assert (left.id, left.position_lps_mm) == (1, pytest.approx([60, 20, 20]))


@pytest.mark.skipif(not MRICRON.exists(), reason="needs Debian's mricron-data")
def test_lobes_agree_with_an_anatomical_atlas_on_a_head_that_is_moved():
    stripped, atlas = (su.read_image(MRICRON / f"{name}.nii.gz") for name in ("ch2bet", "aal"))
    move = np.array([[0.98, -0.2, 0, 30], [0.2, 0.98, 0, -50], [0, 0, 1, 70], [0, 0, 0, 1]])
    to_template = template_affine(
        Image(stripped.voxels, Grid(stripped.grid.shape, move @ stripped.grid.index_to_lps))
    )
    indices = np.argwhere(atlas.voxels)[::200]
    values = atlas.voxels[tuple(indices.T)]
    points_mm = (np.c_[atlas.grid.to_lps_mm(indices), np.ones(len(indices))] @ (to_template @ move).T)[:, :3]
    lobes = {
        "frontal": [*range(1, 17), 19, 20, *range(23, 29)],
        "insular": [29, 30],
        "occipital": range(43, 55),
        "parietal": range(57, 69),
        "deep grey matter": range(71, 79),
        "temporal": [*range(37, 43), *range(79, 91)],
        "cerebellar": range(91, 117),
    }
    named = lobes_at(points_mm)
    shares = {name: np.mean(named[np.isin(values, own)] == name) for name, own in lobes.items()}
    assert min(shares.values()) > 0.6 and np.mean(list(shares.values())) > 0.8
    # The atlas gives the left side odd numbers.
    assert np.mean((points_mm[:, 0] > 0)[values < 109] == values[values < 109] % 2) > 0.95
