"""The inputs of a run are of one examination, and nothing that may be shared says whose."""

import ast
from pathlib import Path

import numpy as np
import pytest
from pydicom import uid

import SegmentationUncertaintyLib
from SegmentationUncertaintyLib import (
    InputError,
    analyse_brain,
    analyse_cardiac,
    analyse_mask,
    choose_scans,
    run_cohort,
)
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.cases.anonymity import is_harmless
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.io.identity import Identity
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.io.survey.belonging import require_one_examination
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from Testing.inputs.drawings import GRID, outlines_mm, radius_mm, write_scan, write_seg, write_structure_set
from Testing.survey.protocols import Scan, write_export

BALL = radius_mm() < 12
FLAIR, T1C = Scan(4, "FLAIR", ("SE\\IR", 9000, 90, 2500)), Scan(5, "T1 +C", ("SE", 500, 10))
OTHERS = {
    "patient ID": {"PatientID": "OTHER-7"},
    "patient name": {"PatientName": "Other^One"},
    "birth date": {"PatientBirthDate": "19770707"},
    "study date": {"StudyDate": "20270707", "StudyInstanceUID": "1.2.7"},
}


@pytest.mark.parametrize("fact", OTHERS)
@pytest.mark.parametrize(("analyse", "names"), [(analyse_cardiac, "ed es"), (analyse_brain, "t1c flair")])
def test_scans_of_two_examinations_are_refused_without_quoting_them(tmp_path, fact, analyse, names):
    scans = write_scan(BALL, tmp_path / "a"), write_scan(BALL, tmp_path / "b", **OTHERS[fact])
    with pytest.raises(InputError, match=f"differ in {fact}") as caught:
        analyse(**dict(zip(names.split(), scans, strict=True)))
    assert not any(text in str(caught.value) for text in ("Secret", "SECRET", *OTHERS[fact].values()))


def test_a_visit_may_be_stored_as_several_studies(tmp_path):
    apart = {"StudyInstanceUID": uid.generate_uid(), "FrameOfReferenceUID": uid.generate_uid()}
    scans = {"a": write_scan(BALL, tmp_path / "a"), "b": write_scan(BALL, tmp_path / "b", **apart)}
    assert require_one_examination(scans, {}) is None
    for scan in (FLAIR, T1C):
        write_export([scan], tmp_path / "export", PatientName="Anonymous", PatientID="ANON", StudyDate="")
    assert choose_scans("brain", tmp_path / "export").numbers == {"flair": "4", "t1c": "5"}


@pytest.mark.parametrize(
    ("fact", "tags"),
    [("patient ID", {"PatientID": "B"}), ("frame of reference", {"FrameOfReferenceUID": "1.2"})],
)
def test_a_drawing_of_another_examination_is_refused(tmp_path, fact, tags):
    scan = write_scan(BALL, tmp_path / "scan")
    contours = write_structure_set(tmp_path / "rs", {"GTV": outlines_mm(BALL)}, **tags)
    for mask in (contours, write_seg(tmp_path / "seg", BALL, **tags)):
        with pytest.raises(InputError, match=f"not drawn on these scans.*{fact}"):
            analyse_mask(image=scan, mask=mask)


def test_two_anonymous_studies_of_the_same_kind_are_two_cases(tmp_path):
    for number in (4, 8):
        nobody = {"PatientName": "Anonymous", "PatientID": "ANON", "StudyDate": ""}
        write_export([FLAIR._replace(number=number)], tmp_path, FrameOfReferenceUID=f"1.{number}", **nobody)
    with pytest.raises(InputError, match="2 examinations"):
        choose_scans("brain", tmp_path)
    assert len({case.patient for case in find_cases(BRAIN, tmp_path)}) == 2


@pytest.mark.parametrize(
    ("name", "is_kept"),
    [
        *((name, False) for name in ("Müller_Jörg", "muller", "JOERG-2", "x_31Jan2024", "scan 2024-01-31")),
        *((name, False) for name in ("h77001", "310124", "Мюллер")),
        *((name, True) for name in ("patient007", "case_12", "control-b")),
    ],
)
def test_a_folder_names_its_case_only_if_it_names_nobody(name, is_kept):
    assert is_harmless(name, Identity("H-77001", "MUELLER^JOERG", date="20240131")) == is_kept


def test_a_file_that_is_named_after_its_patient_stands_only_in_the_sources(tmp_path):
    first = next(write_scan(BALL, tmp_path / "scan").iterdir())
    first.with_name("Ada Example 1950-01-02 1").write_bytes(first.read_bytes()[:400])
    first.unlink()
    write_image(Image(BALL.astype(np.uint8), GRID), tmp_path / "mask.nrrd")
    (tmp_path / "cases.csv").write_text("case,image,mask\nk1,scan,mask.nrrd")
    run_cohort("mask", tmp_path / "cases.csv", out=tmp_path / "out")
    files = {path.name: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}
    assert [name for name in files if b"Example" in files[name]] == ["sources.json"]
    assert b"is truncated or damaged" in files["cohort.csv"]


def test_no_error_of_a_reader_puts_a_path_into_its_own_words():
    root = Path(SegmentationUncertaintyLib.__file__).parent
    calls = [
        (file.name, node)
        for file in (root / "io" / "images").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "InputError"
    ]
    spelt = [
        (name, ast.unparse(value.value))
        for name, call in calls
        for piece in call.args
        if isinstance(piece, ast.JoinedStr)
        for value in piece.values
        if isinstance(value, ast.FormattedValue)
    ]
    assert len(spelt) > 40
    assert not [
        each for each in spelt if each[1].split(".")[0] in ("path", "file", "folder", "source", "image")
    ]
