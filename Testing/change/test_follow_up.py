import csv
import json
import subprocess
import sys
from itertools import count

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from SegmentationUncertaintyLib import analyse_mask, read_summary, update_result
from SegmentationUncertaintyLib.assess.change.matching import UNMOVED, Anatomy
from SegmentationUncertaintyLib.assess.change.shift import aligned
from SegmentationUncertaintyLib.assess.change.summary import read_change
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.edit import Edit
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.filters import values_at
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.report.change import wording
from SegmentationUncertaintyLib.workflows.change import measure_change
from Testing.change import follow_up_scans
from Testing.change.small_results import small_result

GRID = Grid.axial((36, 48, 42), (3, 3, 3))
MIDDLE_MM = GRID.to_lps_mm(np.array(GRID.shape) / 2)
TUMOR = ((22, 15, 5), 18)
SATELLITE = ((-25, -28, -8), 8)


def head(balls, *, patient=0, day=0, bright=None):
    """Return a textured head and the mask of `balls`. Each day has its own pose, coordinates and noise."""
    turn = Rotation.from_euler("xz", (4 * day, -6 * day), degrees=True).as_matrix()
    points_mm = (GRID.to_lps_mm(np.indices(GRID.shape).transpose(1, 2, 3, 0)) - MIDDLE_MM) @ turn + 2 * day

    def inside(balls):
        each = [np.linalg.norm(points_mm - centre, axis=-1) < radius for centre, radius in balls]
        return np.any([np.zeros(GRID.shape, bool), *each], axis=0)

    folds = ndimage.gaussian_filter(np.random.default_rng(patient).normal(size=GRID.shape), 0.9)
    indices = GRID.to_index(points_mm + MIDDLE_MM).transpose(3, 0, 1, 2)
    voxels = 110 + 20 * ndimage.map_coordinates(folds / folds.std(), indices, order=1)
    voxels += np.random.default_rng(100 + day).normal(0, 4, GRID.shape)
    voxels[inside(balls if bright is None else bright)] = 220
    brain = np.linalg.norm(points_mm / (52, 64, 44), axis=-1) < 1
    affine = GRID.index_to_lps.copy()
    affine[:3, 3] += 70 * day
    return Image(np.clip(voxels, 1, 255) * brain, Grid(GRID.shape, affine)), inside(balls)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folders = (tmp_path_factory.getbasetemp() / f"Secret scan {number}" for number in count())

    def make(balls, *, study="brain", names=("enhancing_tumor",), patient=0, day=0, bright=None, **others):
        image, mask = head(balls, patient=patient, day=day, bright=bright)
        masks = {None: dict.fromkeys(names, mask)}
        return small_result(next(folders), study, masks, {None: image}, calibrated_share=0.2, **others)

    return make


@pytest.fixture(scope="module")
def baseline(result):
    return result([TUMOR])


@pytest.fixture(scope="module")
def doubled(result):
    return result([(TUMOR[0], 18 * 2 ** (1 / 3))], day=1)


def codes(change):
    return {flag.code for flag in change.qc.flags}


def test_a_repeat_in_another_position_is_stable_and_unflagged(result, baseline):
    change = measure_change([baseline, result([TUMOR], day=1)])
    assert change.response[0].verdict == "stable"
    assert not change.new_lesions
    assert not change.qc.flags


def test_the_command_writes_the_contract(baseline, doubled, tmp_path, capsys):
    out = tmp_path / "out"
    assert (
        main(
            [
                "change",
                str(baseline),
                str(doubled),
                "--dates",
                "31.01.2024",
                "1 March 2024",
                "--out",
                str(out),
            ]
        )
        == 0
    )
    stored = json.loads((out / "result.json").read_text())
    assert [(each["structure"], each["verdict"]) for each in stored["response"]] == [
        ("enhancing_tumor", "progression")
    ]
    assert [each["quantity"] for each in stored["measurements"]] == [
        "volume_change",
        "volume_change_from_nadir",
    ]
    for each in stored["measurements"]:
        assert each["value"] == pytest.approx(100, abs=6)
        assert (each["unit"], each["calibrated"]) == ("%", False)
    with (out / "measurements.csv").open(encoding="utf-8-sig") as stream:
        assert [list(row) for row in csv.DictReader(stream)] == [
            list(each) for each in stored["measurements"]
        ]
    for text in (capsys.readouterr().out, (out / "report.html").read_text(encoding="utf-8")):
        assert "size criterion met for progression" in text
        assert "not calibrated" in " ".join(text.split())
    assert not any(b"Secret" in path.read_bytes() for path in out.iterdir())

    change = read_change(out)
    assert json.loads(change.to_json()) == stored
    time, value, lower, upper = change.series[0].band(change.times)[1]
    assert (time, lower, upper) == pytest.approx((30, 0.8 * value, 1.2 * value))


def test_a_new_lesion_is_progression_though_the_volume_is_stable(result, baseline):
    later = result([TUMOR, SATELLITE], day=1)
    change = measure_change([baseline, later])
    assert change.measurements[0].upper < 40
    assert change.response[0].verdict == "progression"
    (lesion,) = change.new_lesions
    image, mask = head([SATELLITE], day=1)
    assert mask[tuple(np.rint(image.grid.to_index(lesion.position_lps_mm)).astype(int))]
    assert "1 new lesion, 1 measurable (10 × 10 mm on 2 slices)" in wording.headline(change)
    assert "new_lesion" in codes(change)

    known = measure_change([later, result([TUMOR, SATELLITE], day=-1)])
    assert known.response[0].verdict == "stable"


def test_a_lesion_that_was_only_overlooked_is_no_progression(result):
    overlooked = result([TUMOR], bright=[TUMOR, SATELLITE])
    change = measure_change([overlooked, result([TUMOR, SATELLITE], day=1)])
    assert change.response[0].verdict == "stable"
    assert [lesion.status for lesion in change.lesions] == ["stable", "indeterminate"]


def test_a_small_new_lesion_beside_the_old_tumour_rules_out_a_response(result, baseline, tmp_path):
    change = measure_change([baseline, result([((-2, 15, 5), 4.4)], day=1)], out=tmp_path)
    assert [(lesion.id, lesion.status) for lesion in change.lesions] == [(1, "new"), (2, "gone")]
    assert (change.response[0].verdict, change.by_diameters.verdict) == ("indeterminate",) * 2
    assert (change.qc.verdict, change.qc.flags[0].code) == ("review", "new_lesion")
    assert "may_span_surgery" in codes(change)
    difference = read_image(tmp_path / "change.nrrd")
    places_mm = np.array([lesion.position_lps_mm for lesion in change.lesions])
    assert np.sign(values_at(difference, places_mm).round()).tolist() == [1, -1]
    assert values_at(read_image(tmp_path / "image.baseline.nrrd"), places_mm)[1] == pytest.approx(220)


def with_doubtful(lesion, folder, held=7):
    """Write a later visit in which some of 10 samples have a further lesion, as a mass that all enhances."""
    (image, both), (_, tumor) = head([TUMOR, lesion], day=1), head([TUMOR], day=1)
    names = ("whole_tumor", "enhancing_tumor")
    return small_result(
        folder,
        "brain",
        {None: dict.fromkeys(names, [both] * held + [tumor] * (10 - held))},
        {None: image},
        calibrated_share=0.2,
    )


def test_a_lesion_is_new_with_its_chance_of_being_real_until_it_is_accepted(result, tmp_path):
    baseline = result([TUMOR], names=("whole_tumor", "enhancing_tumor"))
    later = with_doubtful(SATELLITE, tmp_path / "later")
    change = measure_change([baseline, later])
    assert [(own.structure, own.probability) for own in change.new_lesions] == [
        ("enhancing_tumor", pytest.approx(0.7, abs=1e-4))
    ]
    assert [(own.id, own.within) for own in change.lesions] == [(1, None), (2, 1), (3, None), (4, 3)]
    assert wording.headline(change).endswith("To settle it, accept or reject lesion 4 of scan 2.")
    assert "1 new lesion," in wording.headline(change)
    for decision, verdict in (("accept", "progression"), ("reject", "stable")):
        update_result(later, **{f"{decision}_lesions": [4]}, out=tmp_path / decision)
        response = measure_change([baseline, tmp_path / decision]).response_of("enhancing_tumor")
        assert (response.verdict, response.to_settle) == (verdict, [])


@pytest.mark.parametrize(("radius_mm", "verdict", "asked"), [(8, "indeterminate", [4]), (4, "stable", [])])
def test_a_candidate_holds_up_the_verdict_only_if_it_would_be_measurable(
    baseline, tmp_path, radius_mm, verdict, asked
):
    change = measure_change([baseline, with_doubtful((SATELLITE[0], radius_mm), tmp_path, held=4)])
    response = change.response_of("enhancing_tumor")
    assert (response.verdict, [task.lesion for task in response.to_settle]) == (verdict, asked)


def test_an_accepted_lesion_that_is_too_small_leaves_nothing_to_settle_and_says_why(baseline, tmp_path):
    update_result(
        with_doubtful((SATELLITE[0], 4), tmp_path / "later"), accept_lesions=[4], out=tmp_path / "sure"
    )
    assert "reject lesion 4 of scan 2 if it is false" in wording.headline(
        measure_change([baseline, tmp_path / "later"])
    )
    change = measure_change([baseline, tmp_path / "sure"])
    assert [own.probability for own in change.new_lesions] == [1]
    assert "too small for progression" in wording.headline(change) and "settle" not in wording.headline(
        change
    )


def test_growth_near_the_threshold_names_the_slices_of_both_scans(result, baseline):
    scans = [baseline, result([(TUMOR[0], 18 * 1.4 ** (1 / 3))], day=1)]
    (response,) = measure_change(scans).response
    proposed = [[own.address for own in read_summary(scan).slices_to_check] for scan in scans]
    assert [(task.scan, task.slices) for task in response.to_settle] == list(enumerate(proposed))


def test_a_lesion_that_becomes_measurable_counts_in_the_sum_of_diameters(result):
    before = result([(TUMOR[0], 12), (SATELLITE[0], 4)])
    grown, hardly = (
        measure_change([before, result([(TUMOR[0], 12), (SATELLITE[0], radius_mm)], day=1)]).by_diameters
        for radius_mm in (13, 5.5)
    )
    assert (grown.targets, grown.non_targets, grown.verdict) == ([2], [1], "progression")
    assert grown.products_mm2 == pytest.approx([24**2 + 8**2, 24**2 + 26**2], rel=0.15)
    assert (hardly.targets, hardly.non_targets) == ([1], [])


def test_each_lesion_has_its_own_status_and_the_targets_their_verdict(result):
    first = result([TUMOR, (SATELLITE[0], 12)])
    change = measure_change([first, result([(TUMOR[0], 7), (SATELLITE[0], 17)], day=1)])
    assert [(lesion.status, lesion.target) for lesion in change.lesions] == [
        ("grown", True),
        ("shrunk", True),
    ]
    assert change.by_diameters.products_mm2 == pytest.approx([36**2 + 24**2, 14**2 + 34**2], rel=0.15)


def test_a_lesion_that_returns_is_new_since_the_nadir_unless_a_later_baseline_is_named(result, baseline):
    scans = [result([TUMOR, SATELLITE], day=-1), baseline, result([TUMOR, SATELLITE], day=1)]
    change = measure_change(scans)
    assert [(lesion.status, lesion.since) for lesion in change.lesions] == [("stable", 0), ("new", 1)]
    assert change.by_diameters.products_mm2[1] == pytest.approx(36**2, rel=0.15)
    for named in (2, "2", baseline):
        later = measure_change(scans, baseline=named)
        assert (later.baseline, later.response[0].nadir, len(later.series[0].points)) == (1, 1, 3)
        assert later.measurements[0].value == pytest.approx(100 * (8 / 18) ** 3, abs=3)
    with pytest.raises(InputError, match="none of the earlier"):
        measure_change(scans, baseline=3)


def test_the_lesions_of_masks_on_one_grid_are_followed_though_the_images_cannot_be_matched(tmp_path):
    for day, balls in enumerate(([TUMOR, ((-25, 30, 0), 9)], [TUMOR, SATELLITE])):
        mask = head(balls)[1]
        image = Image(100.0 * mask + np.random.default_rng(day).normal(0, 10, GRID.shape), GRID)
        outline = Image(mask.astype(np.uint8), GRID)
        analyse_mask(image=image, mask=outline, lesions=True, samples=8, out=tmp_path / str(day))
    change = measure_change([tmp_path / "0", tmp_path / "1"], out=tmp_path / "out")
    assert [lesion.status for lesion in change.lesions] == ["stable", "new", "gone"]
    assert change.response[0].verdict == change.by_diameters.verdict == "progression"


def test_a_resection_is_no_response(result, baseline):
    assert measure_change([baseline, result([], day=1)]).response[0].verdict == "response"
    change = measure_change([baseline, result([], day=1, post_operative=True)])
    assert (change.spans_surgery, change.response[0].verdict) == (True, "indeterminate")
    assert "spans_surgery" in codes(change)


def test_the_whole_tumour_is_followed_where_nothing_enhances(tmp_path):
    for day, radius_mm in enumerate((18, 24)):
        image, mask = head([(TUMOR[0], radius_mm)], day=day)
        masks = {None: {"whole_tumor": mask, "enhancing_tumor": mask & False}}
        small_result(tmp_path / str(day), "brain", masks, {None: image}, calibrated_share=0.2)
    change = measure_change([tmp_path / "0", tmp_path / "1"])
    assert "whole tumour: size criterion met for progression" in wording.headline(change)
    assert (change.by_diameters.structure, change.by_diameters.verdict) == ("whole_tumor", "progression")


def test_tissue_that_has_shifted_is_followed():
    image, _ = head([])
    points_mm = GRID.to_lps_mm(np.moveaxis(np.indices(GRID.shape), 0, -1))
    centre_mm = MIDDLE_MM + TUMOR[0]
    pushed = np.exp(-np.square(points_mm - centre_mm).sum(axis=-1) / (2 * 25**2))
    indices = GRID.to_index(points_mm + pushed[..., None] * (0, 7, 0))
    later = Image(ndimage.map_coordinates(image.voxels, np.moveaxis(indices, -1, 0), order=1), GRID)
    alignment = aligned(UNMOVED, Anatomy(image), Anatomy(later), centre_mm[None])
    before_mm = alignment.to_earlier_mm(centre_mm[None])
    assert before_mm[0] - centre_mm == pytest.approx((0, 7, 0), abs=2)
    assert alignment.to_later_mm(before_mm)[0] == pytest.approx(centre_mm, abs=1)


def test_a_zero_baseline_has_no_percentage(result, doubled, tmp_path):
    change = measure_change([result([]), doubled], out=tmp_path)
    assert [each.value for each in change.measurements] == [None, None]
    assert change.response[0].verdict == "progression"
    assert "from zero" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("unlike", "code"), [({"patient": 1}, "different_patients"), ({"method": "unet"}, "different_methods")]
)
def test_other_patients_and_methods_are_warned_of_and_share_no_error(result, baseline, unlike, code):
    change = measure_change([baseline, result([TUMOR], day=1, **unlike)])
    assert code in codes(change)
    assert change.qc.verdict == "review"
    assert change.measurements[0].upper > 25


def test_errors_repeat_under_any_seed_and_a_small_correction(result):
    def compared(removed_ml=0, **others):
        edit = Edit(
            revision=1,
            structure="enhancing_tumor",
            phase=None,
            added_ml=0,
            removed_ml=removed_ml,
            confirmed_ml=0,
        )
        later = result([TUMOR], day=1, members=np.arange(2), edits=[edit] * bool(removed_ml), **others)
        change = measure_change([first, later])
        return change.provenance.error_correlation_with_latest[0], change.measurements[0].upper

    first = result([TUMOR], members=np.arange(2))
    repeated, uppers = zip(compared(), compared(0.5), compared(5), compared(seed=1), strict=True)
    assert repeated == (0.95, 0.95, 0, 0.95)
    assert uppers[0] == uppers[1] == uppers[3] < uppers[2]


def test_a_failed_scan_gives_no_verdict(result, doubled):
    change = measure_change([result([TUMOR], flags=[Flag("blank", "Blank.", Severity.FAIL)]), doubled])
    assert (change.qc.verdict, change.response[0].verdict) == ("fail", "indeterminate")


def test_segments_are_matched_by_name_which_stays_text(result, tmp_path):
    odd = "=<b>$x^$</b>"
    first = result([TUMOR], study="mask", names=["gone", odd])
    change = measure_change([first, result([TUMOR], study="mask", names=[odd, "new"], day=1)], out=tmp_path)
    verdicts = {each.structure: each.verdict for each in change.response}
    assert verdicts == {"gone": "indeterminate", odd: "stable", "new": "progression"}
    assert "structure_absent" in codes(change)
    assert "RANO" not in wording.headline(change)
    assert odd not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"'{odd}" in (tmp_path / "measurements.csv").read_text()


def test_a_heart_is_judged_at_end_diastole_and_its_ejection_fraction_followed(tmp_path):
    folders = []
    for day, (ed_mm, es_mm) in enumerate([(30, 22), (35, 30)]):
        (image, ed), (_, es) = (head([((0, 0, 0), radius_mm)], day=day) for radius_mm in (ed_mm, es_mm))
        masks, images = {"ed": {"lv": ed}, "es": {"lv": es}}, {"ed": image, "es": image}
        folders.append(small_result(tmp_path / str(day), "cardiac", masks, images, calibrated_share=0.1))
    change = measure_change(folders, out=tmp_path / "out")
    by_key = {(each.phase, each.quantity): each.value for each in change.measurements}
    assert by_key["ed", "volume_change"] == pytest.approx(100 * ((35 / 30) ** 3 - 1), abs=3)
    assert by_key[None, "ejection_fraction_change"] == pytest.approx(
        100 * ((22 / 30) ** 3 - (30 / 35) ** 3), abs=2
    )
    assert [(each.structure, each.verdict) for each in change.response] == [("lv", "progression")]
    assert "ef_straddles_cutoff" in codes(change)


def test_what_cannot_be_compared_is_refused(result, baseline, doubled, tmp_path):
    for results, options, words in (
        ([baseline], {}, "Give 2 to"),
        ([baseline, tmp_path], {}, "is no result"),
        ([baseline, result([TUMOR], study="mask")], {}, "results of one kind"),
        ([baseline, result([TUMOR], names=["whole_tumor"])], {}, "no structure in common"),
        ([baseline, doubled], {"out": doubled, "overwrite": True}, "is an input"),
    ):
        with pytest.raises(InputError, match=words):
            measure_change(results, **options)
    with pytest.raises(InputError, match="Give a comparison"):
        read_change(baseline)


def test_reading_a_comparison_imports_nothing_slow():
    modules = ", ".join(
        f"SegmentationUncertaintyLib.{name}"
        for name in ("report.change.wording", "assess.quality.cutoffs", "assess.change.dates")
    )
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'numpy' not in sys.modules"], check=True
    )


@pytest.mark.parametrize("simulation", [follow_up_scans.Tuning(), follow_up_scans.Testing()])
@pytest.mark.parametrize("growth", [1, 2])
def test_the_simulations_grow_a_tumour_by_what_they_say(simulation, growth):
    image, mask = head([TUMOR])
    labels = Image(mask.astype(np.uint8), image.grid)
    random = np.random.default_rng(0)
    _, later = follow_up_scans.later_scans({"t1c": image}, labels, simulation, random, growth=growth)
    assert later.voxels.sum() / mask.sum() == pytest.approx(growth, rel=0.03)


def test_two_patients_get_no_verdict_unless_someone_vouches_for_them(result, baseline):
    scans = [baseline, result([(TUMOR[0], 8)], patient=1)]
    (response,) = measure_change(scans).response
    assert response.verdict == "indeterminate" and "different patients" in response.reason
    assert measure_change(scans, same_patient=True).response[0].verdict == "response"


def test_no_response_while_another_lesion_grows(result):
    before = result([(TUMOR[0], 24), (SATELLITE[0], 5)])
    shrunk, mixed = (
        measure_change([before, result([(TUMOR[0], 7), (SATELLITE[0], radius_mm)], day=1)])
        for radius_mm in (4, 10)
    )
    assert shrunk.response[0].verdict == "response" and "lesion_grown" not in codes(shrunk)
    assert mixed.response[0].verdict == mixed.by_diameters.verdict == "indeterminate"
    assert "lesion_grown" in codes(mixed)
