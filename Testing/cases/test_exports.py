import shutil

import pytest

from SegmentationUncertaintyLib import read_image
from SegmentationUncertaintyLib.core.errors import shareable
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from Testing.survey.protocols import Scan, convert, write_export

TWO = [
    Scan(4, "FLAIR", ("SE\\IR", 9000, 90, 2500), "flair", step_mm=25),
    Scan(5, "T1 +C", ("SE", 500, 10), "t1c", step_mm=25),
]
ADA = {"PatientID": "H-77001", "PatientName": "Example^Ada"}
BEN = {"PatientID": "H-77002", "PatientName": "Sample^Ben"}


def numbers(case):
    assert case.problem is None
    return {role: read_image(path).voxels.max() for role, path in case.inputs.items()}


def rows(cases):
    assert all(numbers(case) == {"t1c": 5, "flair": 4} for case in cases)
    return [(case.name, case.patient, case.columns.get("visit")) for case in cases]


def test_exports_are_found_however_they_are_nested(tmp_path):
    root = tmp_path / "all"
    write_export(TWO, root / "north/a/second/DICOM", flat=False, StudyDate="20210101", **ADA)
    write_export(TWO, root / "north/a/then", StudyDate="20190101", **ADA)
    write_export(TWO, root / "north/b/DICOM/ST0", flat=False, **BEN)
    shutil.make_archive(root / "c", "zip", write_export(TWO, tmp_path / "packed"))
    convert(TWO, root / "d")
    assert rows(find_cases(BRAIN, root)) == [
        ("c", "c", None),
        ("d", "d", None),
        ("north_a_second", "north_a", "2"),
        ("north_a_then", "north_a", "1"),
        ("north_b", "north_b", None),
    ]


@pytest.mark.parametrize("place", ["", "dump", "zip", "{PatientName}/{StudyDate}", "{PatientID} {StudyDate}"])
def test_patients_and_dates_are_told_apart_under_names_that_identify_nobody(tmp_path, place):
    root = tmp_path / "all"
    for patient, date in ((ADA, "20210101"), (BEN, "20200101"), (ADA, "20190101")):
        write_export(TWO, root / place.format(**patient, StudyDate=date), StudyDate=date, **patient)
    source = tmp_path / "all.zip" if place == "zip" else root
    shutil.make_archive(root, "zip", root)
    found = rows(find_cases(BRAIN, source))
    assert sorted(visit or "" for _, _, visit in found) == ["", "1", "2"]
    assert len({patient for _, patient, _ in found}) == 2
    for secret in ("7700", "ada", "example", "sample", "0101"):
        assert not any(secret in name[:-6].casefold() for name, _, _ in found)


def test_a_later_examination_leaves_the_names_of_the_earlier_ones(tmp_path):
    write_export(TWO, tmp_path, StudyDate="20190101", **ADA)
    (first,) = find_cases(BRAIN, tmp_path)
    write_export(TWO, tmp_path, StudyDate="20180101", **ADA)
    assert [case.name for case in find_cases(BRAIN, tmp_path)][1] == first.name


def test_patients_whom_an_anonymiser_made_alike_get_no_follow_up(tmp_path):
    for name, date in (("a", "20190101"), ("b", "20200101")):
        write_export(TWO, tmp_path / name, StudyDate=date, PatientID="Anonymous", PatientName="ANON")
    assert rows(find_cases(BRAIN, tmp_path)) == [("a", "a", None), ("b", "b", None)]


def test_folders_named_after_their_series_are_not_taken_at_their_word(tmp_path):
    plain = Scan(2, "T1 FLAIR", ("SE\\IR", 2500, 24, 900), step_mm=25)
    for scan, name in zip([plain, *TWO], ("2_T1_FLAIR", "4_dark_fluid", "5_T1_KM"), strict=True):
        write_export([scan], tmp_path / "a" / name, StudyInstanceUID="1.2")
    (case,) = find_cases(BRAIN, tmp_path)
    assert numbers(case) == {"t1": 2, "flair": 4, "t1c": 5}


def test_a_table_settles_what_the_export_leaves_open_and_no_problem_quotes_a_header(tmp_path):
    write_export(TWO, tmp_path / "a")
    write_export([TWO[0], *(TWO[1]._replace(number=n, description="Secret") for n in (5, 6))], tmp_path / "b")
    (tmp_path / "c.zip").write_bytes(b"PK")
    good, unsure, damaged = find_cases(BRAIN, tmp_path)
    assert good.problem is None and "truncated" in damaged.problem
    assert "series 5,6" in unsure.problem and "Secret" not in unsure.problem
    (tmp_path / "cases.csv").write_text("case,t1c,t1\nb,6,none\n")
    assert numbers(find_cases(BRAIN, tmp_path)[1]) == {"flair": 4, "t1c": 6}
    (tmp_path / "table.csv").write_text("case,scans,t1c\nfirst,a,\nsecond,b,6\n")
    first, second = map(numbers, find_cases(BRAIN, tmp_path / "table.csv"))
    assert (first, second) == ({"flair": 4, "t1c": 5}, {"flair": 4, "t1c": 6, "t1": 5})


def test_the_reason_that_a_cohort_keeps_names_no_file_by_its_uid(tmp_path):
    write_export(TWO, tmp_path / "a")
    whole = next(write_export(TWO, tmp_path / "b").iterdir()).read_bytes()
    (tmp_path / "b/MR.1.2.840.113619.77").write_bytes(whole[:400])
    assert shareable(find_cases(BRAIN, tmp_path)[1].problem).startswith("<file>: <file> is truncated")
