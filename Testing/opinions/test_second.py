from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from SegmentationUncertaintyLib import analyse_cardiac, read_summary, uncertain_regions, update_result
from SegmentationUncertaintyLib.assess.calibration.calibration import Calibration
from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.assess.quality.risk import UNFITTED
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.io.images.segmentation import Segment, Segmentation
from SegmentationUncertaintyLib.methods.masks.second_opinion import with_given_masks
from SegmentationUncertaintyLib.report.result import write_result
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from Testing.correction.scenes import GRID, WHOLE, compacted, distance_mm

MAIN, SATELLITE = distance_mm() < 13, distance_mm((10, 20, 38)) < 5
CONDITIONS = Conditions(study="brain", method="unet", model="m", inputs=["t1c"], settings={"samples": 5})
CALIBRATION = Calibration(
    conditions=CONDITIONS,
    population="ten patients",
    patients=[],
    errors={str(Key("whole_tumor", None, "volume")): ErrorModel({"constant": 1.0}, 0, [1.0] * 10)},
    reliability={},
    risk=UNFITTED,
    quality_limits={},
)


def ours(**radii_mm):
    """By default a ball and a satellite, of which the samples are sure."""
    structures = {}
    for name, radius_mm in (radii_mm or {"whole_tumor": 13}).items():
        masks = np.array([distance_mm() < radius_mm + by for by in np.linspace(-0.4, 0.4, 5)])
        masks |= SATELLITE * (not radii_mm)
        structures[name] = compacted(masks, masks[2])
    return Prediction(
        conditions=CONDITIONS,
        structures=BRAIN.described(structures),
        phases={None: Samples(GRID, structures)},
        backdrops={None: {"t1c": Image(np.uint8(50 + 100 * MAIN), GRID)}},
    )


def named(**masks):
    return Segmentation(GRID, [Segment(name, mask, WHOLE, identifier=name) for name, mask in masks.items()])


def judge(mask):
    return conclude(with_given_masks(ours(), {None: named(whole_tumor=mask)}, None), Options(), [CALIBRATION])


def volume_ml(mask):
    return mask.sum() * GRID.voxel_ml


def test_the_value_is_the_masks_and_the_interval_is_ours_widened_to_hold_it():
    small, own_ml = distance_mm() < 9, volume_ml(MAIN | SATELLITE)
    found = judge(small).summary.measurement("whole_tumor")
    assert (found.value, found.lower, found.upper) == pytest.approx([*[volume_ml(small)] * 2, own_ml + 1])
    assert found.calibrated
    near = judge(MAIN).summary.measurement("whole_tumor")
    assert (near.value, near.lower, near.upper) == pytest.approx((volume_ml(MAIN), own_ml - 1, own_ml + 1))


def test_the_expected_dice_follows_the_overlap():
    for radius_mm, verdict in ((13, "pass"), (6, "fail")):
        mask = (distance_mm() < radius_mm) | SATELLITE
        qc = judge(mask).summary.qc
        true = 2 * mask.sum() / (mask.sum() + (MAIN | SATELLITE).sum())
        assert (qc.expected_dice, qc.verdict) == (pytest.approx(true, abs=0.1), verdict)


def test_a_missed_lesion_is_flagged_shown_and_can_be_accepted(tmp_path):
    result = judge(MAIN)
    (flag,) = (flag for flag in result.summary.qc.flags if flag.code == "missed_lesion")
    assert flag.position_lps_mm == pytest.approx(GRID.to_lps_mm([10, 20, 38]))
    assert result.summary.qc.verdict == "review"
    uncertainty = sitk.GetArrayFromImage(result.uncertainty())
    assert uncertainty[SATELLITE].min() == 1
    assert uncertainty[distance_mm() < 12].max() == 0

    write_result(result, tmp_path / "out")
    assert uncertain_regions(tmp_path / "out")[0].outside_ml >= volume_ml(SATELLITE)
    updated = update_result(tmp_path / "out", accept_lesions=[2], out=tmp_path / "new")
    assert updated.summary.measurement("whole_tumor").value == pytest.approx(volume_ml(MAIN | SATELLITE))
    assert "missed_lesion" not in {flag.code for flag in updated.summary.qc.flags}
    assert updated.findings.is_given and updated.findings.centres_ml == result.findings.centres_ml


def test_samples_that_disagree_among_themselves_fail_no_mask():
    masks = np.array([distance_mm() < radius_mm for radius_mm in (7, 9, 12, 15, 18)])
    unsure = replace(ours(), phases={None: Samples(GRID, {"whole_tumor": compacted(masks, masks[2])})})
    given = with_given_masks(unsure, {None: named(whole_tumor=distance_mm((10, 20, 27)) < 7)}, None)
    qc = conclude(given, Options(), []).summary.qc
    assert qc.expected_dice < 0.3 and qc.risk == pytest.approx(0.5, abs=0.01) and qc.verdict == "review"
    assert "weak_second_opinion" in {flag.code for flag in qc.flags}


def test_a_lesion_that_only_the_mask_has_is_flagged():
    flags = judge(MAIN | SATELLITE | (distance_mm((4, 5, 5)) < 5)).summary.qc.flags
    assert "unconfirmed_lesion" in {flag.code for flag in flags}


WHOLE_TUMOR, CORE, NECROSIS = (distance_mm() < radius_mm for radius_mm in (15, 11, 6))
ALL = {"whole_tumor": WHOLE_TUMOR, "tumor_core": CORE, "enhancing_tumor": CORE & ~NECROSIS}


@pytest.mark.parametrize(
    ("mask", "labels", "expected"),
    [
        (Image(np.select([NECROSIS, CORE, WHOLE_TUMOR], [1, 4, 2]), GRID), None, ALL),
        (named(Necrosis=NECROSIS, Edema=WHOLE_TUMOR & ~CORE, Enhancing=CORE & ~NECROSIS), None, ALL),
        (named(Glioma=SATELLITE), None, {"whole_tumor": SATELLITE}),
        (Image(np.uint8(CORE), GRID), None, {"tumor_core": CORE}),
        (Image(np.uint8(CORE), GRID), {"whole_tumor": [1]}, {"whole_tumor": CORE}),
    ],
)
def test_a_mask_is_read_by_values_names_overlap_or_labels(mask, labels, expected):
    own = ours(whole_tumor=15, tumor_core=11, enhancing_tumor=8)
    parts = with_given_masks(replace(own, backdrops={None: {}}), {None: mask}, labels).phases[None].structures
    np.testing.assert_equal(
        {name: part.on_grid(part.estimate, GRID) for name, part in parts.items()}, expected
    )


def test_a_broken_heart_is_judged_but_one_in_an_unknown_numbering_is_not_misread():
    cavity, wall, right = distance_mm() < 8, (distance_mm() >= 8) & MAIN, distance_mm((10, 20, 36)) < 9
    truth = {"lv": cavity, "myocardium": wall, "rv": right}
    samples = Samples(GRID, {name: compacted(np.array([mask] * 2), mask) for name, mask in truth.items()})
    own = Prediction(
        conditions=replace(CONDITIONS, study="cardiac"),
        structures=study_named("cardiac").described(truth),
        phases={"ed": samples},
        backdrops={"ed": {}},
    )
    torn = wall & (np.indices(GRID.shape)[1] < 18)
    given = Image(np.select([cavity, torn, right], [3, 2, 1]), GRID)
    parts = with_given_masks(own, {"ed": given}, None).phases["ed"].structures
    assert [part.estimate.sum() for part in parts.values()] == [cavity.sum(), torn.sum(), right.sum()]
    with pytest.raises(InputError, match="--labels"):
        with_given_masks(own, {"ed": Image(np.select([cavity, torn, right], [1, 2, 3]), GRID)}, None)


def test_masks_of_something_else_are_refused():
    with pytest.raises(InputError, match="has none of the structures"):
        with_given_masks(ours(), {None: named(liver=MAIN, spleen=SATELLITE)}, None)
    with pytest.raises(InputError, match="ed_mask needs es_mask"):
        analyse_cardiac(ed="ed.nii", es="es.nii", ed_mask="mask.nii")


def test_only_a_table_asks_a_cohort_for_a_second_opinion(tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("flair.nii", "brain_mask.nii", "tool.nii"):
        (tmp_path / "a" / name).touch()
    assert list(find_cases(BRAIN, tmp_path)[0].inputs) == ["flair"]
    (tmp_path / "table.csv").write_text("case,flair,mask\na,a/flair.nii,a/tool.nii\n")
    assert find_cases(BRAIN, tmp_path / "table.csv")[0].inputs["mask"] == tmp_path / "a/tool.nii"


def test_an_experts_heart_keeps_its_volumes(real_data, tmp_path):
    folder = real_data / "cardiac/patient012"
    files = {"ed": "ed", "es": "es", "ed-mask": "ed_seg", "es-mask": "es_seg"}
    options = [f"--{option}={folder / name}.nii.gz" for option, name in files.items()]
    assert main(["cardiac", *options, "--samples=6", f"--out={tmp_path / 'out'}"]) == 0
    summary, labels = read_summary(tmp_path / "out"), sitk.ReadImage(folder / "es_seg.nii.gz")
    true_ml = (sitk.GetArrayFromImage(labels) == 3).sum() * np.prod(labels.GetSpacing()) / 1000
    assert summary.measurement("lv", phase="es").value == pytest.approx(true_ml)
    assert summary.qc.expected_dice > 0.85
