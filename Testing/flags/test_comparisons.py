"""Flags of a comparison."""

from dataclasses import replace

import pytest

from SegmentationUncertaintyLib import analyse_mask, measure_change, read_summary
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from Testing.change.small_results import small_result
from Testing.change.visits import TUMOR, head
from Testing.flags.raised import only, severities


def visit(out, *, day, patient=0, **others):
    image, mask = head([TUMOR], day=day, patient=patient)
    return small_result(out, "brain", {None: {"whole_tumor": mask}}, {None: image}, **others)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return visit(tmp_path_factory.mktemp("baseline"), day=0)


def flags_of(*results):
    return measure_change(results).qc.flags


def test_a_second_scan_of_one_patient_raises_none_of_these(baseline, tmp_path):
    assert flags_of(baseline, visit(tmp_path, day=1)) == []


def test_one_image_given_twice_is_noted(baseline, tmp_path):
    assert severities(flags_of(baseline, visit(tmp_path, day=0)), "same_scan") == ["note"]


def test_without_a_common_sequence_neither_patient_nor_lesions_are_checked(baseline, tmp_path):
    flags = flags_of(baseline, visit(tmp_path, day=1, shown=("flair",)))
    assert severities(flags, "patient_unchecked") == severities(flags, "lesions_unchecked") == ["review"]
    assert not severities(flags, "different_patients")


def test_lesions_are_not_checked_in_a_brain_that_does_not_match(baseline, tmp_path):
    flags = flags_of(baseline, visit(tmp_path, day=1, patient=1))
    assert severities(flags, "lesions_unchecked") == ["review"] and not severities(flags, "patient_unchecked")


@pytest.mark.parametrize(
    ("severity", "code", "other"),
    [
        (Severity.FAIL, "scan_failed", "scan_needs_review"),
        (Severity.REVIEW, "scan_needs_review", "scan_failed"),
    ],
)
def test_a_results_own_verdict_is_carried_over(baseline, tmp_path, severity, code, other):
    later = visit(tmp_path, day=1, flags=[Flag("wrong_sequence", "It looks like a T2.", severity)])
    quality = measure_change([baseline, later]).qc
    flag = only(quality.flags, code)
    assert flag.severity == severity and "scan 2" in flag.message.lower()
    assert quality.verdict == read_summary(later).qc.verdict and not severities(quality.flags, other)


def test_settings_cannot_change_the_volume_of_a_given_mask(tmp_path):
    image, mask = head([TUMOR])
    for noise in ("voxel", "correlated"):
        analyse_mask(
            image=image, mask=replace(image, voxels=mask), perturbation=noise, samples=4, out=tmp_path / noise
        )
    assert not severities(flags_of(tmp_path / "voxel", tmp_path / "correlated"), "different_methods")
