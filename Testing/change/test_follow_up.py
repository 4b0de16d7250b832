"""Comparing whole visits: alignment, change in volume, the files and the refusals."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

from SegmentationUncertaintyLib import read_summary
from SegmentationUncertaintyLib.assess.change.matching import UNMOVED, Anatomy
from SegmentationUncertaintyLib.assess.change.shift import aligned
from SegmentationUncertaintyLib.assess.change.summary import read_change
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.edit import Edit
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.report.change import wording
from SegmentationUncertaintyLib.workflows.change import measure_change
from Testing.change import follow_up_scans
from Testing.change.small_results import small_result
from Testing.change.visits import GRID, MIDDLE_MM, TUMOR, head
from Testing.flags.raised import codes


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


def test_growth_near_the_threshold_names_the_slices_of_both_scans(result, baseline):
    scans = [baseline, result([(TUMOR[0], 18 * 1.4 ** (1 / 3))], day=1)]
    (response,) = measure_change(scans).response
    proposed = [[own.address for own in read_summary(scan).slices_to_check] for scan in scans]
    assert [(task.scan, task.slices) for task in response.to_settle] == list(enumerate(proposed))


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
