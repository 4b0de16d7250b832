"""Single lesions from visit to visit: which are new, and what they do to the verdict."""

import numpy as np
import pytest

from SegmentationUncertaintyLib import analyse_mask, update_result
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.filters import values_at
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.report.change import wording
from SegmentationUncertaintyLib.workflows.change import measure_change
from Testing.change.visits import GRID, SATELLITE, TUMOR, head, with_doubtful
from Testing.flags.raised import codes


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


def test_no_response_while_another_lesion_grows(result):
    before = result([(TUMOR[0], 24), (SATELLITE[0], 5)])
    shrunk, mixed = (
        measure_change([before, result([(TUMOR[0], 7), (SATELLITE[0], radius_mm)], day=1)])
        for radius_mm in (4, 10)
    )
    assert shrunk.response[0].verdict == "response" and "lesion_grown" not in codes(shrunk)
    assert mixed.response[0].verdict == mixed.by_diameters.verdict == "indeterminate"
    assert "lesion_grown" in codes(mixed)
