"""What users stored with earlier releases opens whole. Only names that their manuals show are used here."""

import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk

import SegmentationUncertaintyLib as su
from Testing.stored.release import (
    MEASUREMENT_KEYS,
    RELEASES,
    assert_holds,
    contents,
    stored_json,
    stored_masks,
    stored_rows,
    unpack,
)

RESULTS = ("brain", "heart", "cine", "mask", "edited")
SAMPLES = 6
FRAMES = {"ed": 0, "es": 1}
DECISIONS = {
    "accepted": ("accept", "Looks right"),
    "edited": ("edited", "Größer"),
    "rejected": ("reject", "Motion"),
    "open": ("", ""),
    "broken": ("", ""),
}


@pytest.fixture(scope="module", params=RELEASES)
def site(tmp_path_factory, request):
    """The stored files, which opening must leave as they are."""
    folder = unpack(tmp_path_factory.mktemp("site"), request.param)
    before = contents(folder)
    yield folder
    assert contents(folder) == before


@pytest.fixture
def cohort_folder(site, tmp_path):
    return shutil.copytree(site / "cohort", tmp_path / "cohort")


def phased(stem, phase, suffix):
    return ".".join(filter(None, (stem, phase, suffix)))


def volumes_ml(folder):
    rows = stored_json(folder)["measurements"]
    return {(row["structure"], row["phase"]): row["value"] for row in rows if row["quantity"] == "volume"}


def decisions(folder):
    return {row["case"]: (row["decision"], row["note"]) for row in stored_rows(folder / "cohort.csv")}


def analyse_heart(site, folder, **options):
    """Analyse two frames of the stored cine, with the noise that the calibrations' phantoms had.

    The phantom has no chest, so the frames share their noise, and thus pass as one patient's.
    """
    cine, scans = sitk.ReadImage(site / "scans/cine.nii.gz"), {}
    for phase, frame in FRAMES.items():
        scans[phase] = folder / f"{phase}.nrrd"
        sitk.WriteImage(sitk.AdditiveGaussianNoise(cine[..., frame], 4, seed=1), scans[phase])
    su.analyse_cardiac(**scans, samples=SAMPLES, out=folder / "result", **options)
    return stored_json(folder / "result")


@pytest.mark.parametrize("name", RESULTS)
def test_a_summary_holds_all_that_was_stored(site, name):
    summary, stored = su.read_summary(site / name), stored_json(site / name)
    assert_holds([summary], [stored], ("study", "phases"))
    assert_holds(summary.structures, stored["structures"], ("name", "label", "color"))
    found = [
        summary.measurement(row["structure"], row["quantity"], row["phase"]) for row in stored["measurements"]
    ]
    assert_holds(found, stored["measurements"], MEASUREMENT_KEYS)
    assert_holds([summary.intervals], [stored["intervals"]], ("population", "reason"))
    assert_holds([summary.qc], [stored["qc"]], ("verdict", "risk", "expected_dice", "risk_fitted"))
    flag_keys = ("code", "message", "severity", "structure", "phase", "position_lps_mm")
    assert_holds(summary.qc.flags, stored["qc"]["flags"], flag_keys)
    assert_holds(summary.qc.structures, stored["qc"]["structures"], ("structure", "expected_dice", "risk"))
    assert_holds(summary.edits, stored["edits"], ("structure", "added_ml", "removed_ml"))
    if name == "cine":
        assert_holds([summary.curve], [stored["curve"]], ("times_ms", "ed_frame", "es_frame"))
        np.testing.assert_array_equal(summary.curve.volumes_ml["lv"], stored["curve"]["volumes_ml"]["lv"])


@pytest.mark.parametrize("name", RESULTS)
def test_samples_are_those_that_the_release_read_and_regions_follow_its_maps(site, name):
    expected, counts = stored_json(site, "expected.json")[name], {}
    for phase, samples in su.read_sampled(site / name).phases.items():
        saved = stored_masks(site / name / phased("segmentation", phase, "seg.nrrd"))
        for (structure_name, structure), mask in zip(samples.structures.items(), saved, strict=True):
            np.testing.assert_array_equal(structure.on_grid(structure.estimate, samples.grid), mask)
            counts[f"{phase}/{structure_name}"] = [structure.mask(index).sum() for index in range(SAMPLES)]
    assert counts == expected["sample_voxels"]
    region = su.uncertain_regions(site / name)[0]
    index = [each["name"] for each in stored_json(site / name)["structures"]].index(region.structure)
    saved = stored_masks(site / name / phased("segmentation", region.phase, "seg.nrrd"))[index]
    probability = su.read_image(site / name / phased(region.structure, region.phase, "probability.nrrd"))
    wrong = np.abs(probability.voxels - saved)[region.box][region.mask]
    assert region.at_stake_ml == pytest.approx(wrong.sum() * probability.grid.voxel_ml, rel=0.01)


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_can_be_updated(site, name, tmp_path):
    region = su.uncertain_regions(site / name)[0]
    su.update_result(site / name, accept=[1], out=tmp_path / "updated")
    before, after = stored_json(site / name), stored_json(tmp_path / "updated")
    part = region.structure, region.phase
    grown_ml = volumes_ml(tmp_path / "updated")[part] - volumes_ml(site / name)[part]
    assert grown_ml == pytest.approx(region.outside_ml) and grown_ml > 0
    assert {row["quantity"] for row in before["measurements"]} <= {
        row["quantity"] for row in after["measurements"]
    }
    assert len(after["edits"]) > len(before["edits"])
    assert all(old.items() <= new.items() for old, new in zip(before["edits"], after["edits"], strict=False))
    assert bool(after["curve"]) == bool(before["curve"])


def test_stored_probabilities_are_not_calibrated_again(site, tmp_path):
    region = su.uncertain_regions(site / "heart")[0]
    su.update_result(site / "heart", confirm=[1], out=tmp_path / "updated")
    name = phased("lv", "es" if region.phase == "ed" else "ed", "probability.nrrd")
    before, after = (su.read_image(folder / name).voxels for folder in (site / "heart", tmp_path / "updated"))
    assert ((before > 0.1) & (before < 0.9)).any()
    np.testing.assert_allclose(after, before, atol=0.005)


def test_a_stored_correction_gives_the_volumes_that_it_gave_then(site, tmp_path):
    su.update_result(site / "mask", edited=site / "scans/grown.seg.nrrd", out=tmp_path / "updated")
    assert volumes_ml(tmp_path / "updated") == pytest.approx(volumes_ml(site / "edited"))
    header = (tmp_path / "updated/segmentation.seg.nrrd").read_bytes()
    for line in ("Segment0_ID:=Segment_7", "Segment0_Name:=Läsion", "Segment0_Color:=0.2 0.4 0.6"):
        assert line.encode() in header


def test_an_edited_result_keeps_its_constraints_and_its_original(site, tmp_path):
    su.update_result(site / "edited", confirm=[1], out=tmp_path / "again")
    original = stored_masks(tmp_path / "again/original.seg.nrrd")[0]
    np.testing.assert_array_equal(original, stored_masks(site / "mask/segmentation.seg.nrrd")[0])
    added = stored_masks(site / "scans/grown.seg.nrrd")[0] & ~original
    probability = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "again/Läsion.probability.nrrd"))
    assert added.any() and (probability[added] == 1).all()


def test_a_comparison_holds_all_that_was_stored(site):
    change, stored = su.read_change(site / "comparison"), stored_json(site / "comparison")
    assert change.dates == ["2024-01-31", "2024-05-02"]
    responses = [change.response_of(row["structure"]) for row in stored["response"]]
    assert_holds(responses, stored["response"], ("verdict", "reason", "progression_probability"))
    assert_holds(change.measurements, stored["measurements"], MEASUREMENT_KEYS)
    assert_holds(change.qc.flags, stored["qc"]["flags"], ("code", "message", "severity"))
    for series, stored_series in zip(change.series, stored["series"], strict=True):
        assert_holds(series.points, stored_series["points"], MEASUREMENT_KEYS)


@pytest.mark.parametrize(
    ("earlier", "later", "part"),
    [
        ("mask", "later-mask", ("Läsion", None)),
        ("heart", "cine", ("lv", "ed")),
        ("mask", None, ("Läsion", None)),
    ],
)
def test_results_can_be_compared_with_each_other_and_with_new_ones(site, tmp_path, earlier, later, part):
    later = site / later if later else tmp_path / "new"
    if not later.exists():
        scans = site / "scans/may"
        su.analyse_mask(image=scans / "image.nrrd", mask=scans / "mask.seg.nrrd", samples=SAMPLES, out=later)
    su.measure_change([site / earlier, later], out=tmp_path / "change")
    rows = stored_json(tmp_path / "change")["measurements"]
    found = {
        (row["structure"], row["phase"]): row["value"] for row in rows if row["quantity"] == "volume_change"
    }
    assert found[part] == pytest.approx(
        100 * (volumes_ml(later)[part] / volumes_ml(site / earlier)[part] - 1)
    )


def test_a_brain_compared_with_itself_has_not_changed(site, tmp_path):
    again = shutil.copytree(site / "brain", tmp_path / "again")
    change = su.measure_change([site / "brain", again], out=tmp_path / "change")
    assert change.response_of("enhancing_tumor").verdict in ("stable", "indeterminate")
    assert {row.value for row in change.measurements if row.quantity == "volume_change"} == {0}


def test_a_cohort_keeps_its_worklist_and_its_decisions(cohort_folder):
    cohort = su.read_cohort(cohort_folder)
    rows = [row for row in stored_rows(cohort_folder / "cohort.csv") if row["status"] == "ok"]
    assert [case.name for case in cohort.failed] == ["broken"]
    assert {entry.name: (entry.decision or "", entry.note, entry.result) for entry in cohort.worklist} == {
        row["case"]: (*DECISIONS[row["case"]], cohort_folder / row["result"]) for row in rows
    }
    assert [entry.risk for entry in cohort.worklist][-1] == pytest.approx(
        min(stored_json(cohort_folder / row["case"])["qc"]["risk"] for row in rows)
    )
    assert [entry.name for entry in su.plan_review(cohort, 1).riskiest] == ["accepted"]


def test_the_review_of_a_cohort_goes_on(site, cohort_folder):
    before = stored_rows(cohort_folder / "measurements.csv")
    su.accept_case(cohort_folder, "open", note="Fine")
    assert decisions(cohort_folder) == DECISIONS | {"open": ("accept", "Fine")}
    after = stored_rows(cohort_folder / "measurements.csv")
    for key in ("case", *MEASUREMENT_KEYS):
        assert [row[key] for row in after] == [row[key] for row in before]
    su.edit_case(cohort_folder, "rejected", edited=site / "scans/grown.seg.nrrd")
    assert volumes_ml(cohort_folder / "review/edited/rejected") == pytest.approx(volumes_ml(site / "edited"))
    drawn = su.draw_for_calibration(su.read_cohort(cohort_folder), 4)
    scans = {path.parent.name + "/" + path.name for entry in drawn for path in entry.case.inputs.values()}
    assert len(scans) == 8
    root = str(drawn[0].case.inputs["image"].parents[1]).encode()
    naming = {path.name for path in cohort_folder.rglob("*") if path.is_file() and root in path.read_bytes()}
    assert naming == {"sources.json"}


def test_decisions_outlast_a_new_analysis_that_draws_the_same_contours(site, cohort_folder):
    reviews = contents(cohort_folder / "review/edited")
    # Another seed makes every case due, as another version does. A mask's contours stay the user's own.
    cohort = su.run_cohort("mask", site / "cases", out=cohort_folder, samples=SAMPLES, seed=1)
    assert [case.name for case in cohort.failed] == ["broken"]
    assert stored_json(cohort_folder / "accepted") != stored_json(site / "cohort/accepted")
    assert decisions(cohort_folder) == DECISIONS
    assert contents(cohort_folder / "review/edited") == reviews
    assert not list(cohort_folder.rglob("kept*"))


def test_a_model_and_its_calibration_give_the_numbers_that_they_gave_then(site, tmp_path):
    found = analyse_heart(site, tmp_path, model=site / "model", calibration=site / "model-calibration")
    assert found["intervals"]["population"] == "ten phantoms"
    summary = su.read_summary(tmp_path / "result")
    for name, rows in stored_json(site / "cine")["curve"]["volumes_ml"].items():
        for phase, frame in FRAMES.items():
            measured = summary.measurement(name, phase=phase)
            # Six samples differ this much when the noise, the random numbers or the processor do.
            assert measured.value == pytest.approx(rows[frame][0], rel=0.15)
            assert measured.calibrated and measured.lower < measured.upper


@pytest.mark.parametrize(
    "replaced",
    [False, True],
)
def test_a_calibration_for_replaced_weights_opens_and_asks_to_calibrate_again(site, tmp_path, replaced):
    calibration = shutil.copytree(site / "shipped-weights-calibration", tmp_path / "calibration")
    stored = stored_json(calibration, "calibration.json")
    if replaced:
        stored["conditions"]["model"] = stored["conditions"]["model"][::-1]
        (calibration / "calibration.json").write_text(json.dumps(stored))
    found = analyse_heart(site, tmp_path, calibration=calibration)
    same_weights = stored["conditions"]["model"] in json.dumps(found["provenance"])
    assert not (replaced and same_weights)
    assert all(
        row["lower"] <= (row["adjusted"] or row["value"]) <= row["upper"] for row in found["measurements"]
    )
    if not same_weights:
        assert not any(row["calibrated"] for row in found["measurements"])
        assert "calibrate again" in found["intervals"]["reason"].replace("`", "").lower()
    else:
        assert "calibrate again" not in (found["intervals"]["reason"] or "")
