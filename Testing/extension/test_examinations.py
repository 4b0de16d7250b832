"""Which scans are of one examination, and for whom Post-operative holds."""

from types import SimpleNamespace

import pytest
import slicer

from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from Testing.builders import ball
from Testing.extension.examinations import (
    ANN,
    BALL,
    BEA,
    LATER,
    add_converted,
    add_dicom,
    add_filed,
    in_a_study,
)
from Testing.extension.ready_results import write_brain
from Testing.extension.scenes import add_scan, apply, finish, load, press, save_and_reload, shown_text
from Testing.extension.visits import add_segmentation
from Testing.images.dicom_series import save, series

TOGETHER = [
    ("flair", "t1c"),
    ("flair_001", "t1c_001"),
    ("001_flair", "001_t1c"),
    ("flair001", "t1c001"),
    ("FLAIR-smith", "T1c-Smith"),
    ("flair_2020-01-31", "t1_post_gd_2020-01-31"),
    ("ax_flair_001", "t1_mprage_sag_KM_001"),
    ("p1_flair", "p1_t1c_resampled"),
    ("FLAIR_pre", "T1_post"),
    ("BraTS-GLI-00000-000-t2f", "BraTS-GLI-00000-000-t1c"),
    ("Brats18_2013_11_1_flair", "Brats18_2013_11_1_t1ce"),
    ("patient001_ED", "patient001_ES"),
    ("patient001_frame01_ED", "patient001_frame12_ES"),
    ("sub-01_ses-1_acq-fast_FLAIR", "sub-01_ses-1_ce-gad_run-2_T1w"),
    ("export_t2_tse_tra_512_20200304101112_11", "export_t1_mprage_sag_p2_iso_KM_20200304101112_13"),
    ("t2_tirm_tra_dark-fluid_6", "t1_se_tra_KM_12"),
    ("AX_FLAIR_5", "AX_T1_POST_7"),
]
APART = [
    ("flair_001", "t1c_002"),
    ("flair_1", "t1c_2"),
    ("001_flair", "002_t1c"),
    ("flair001", "t1c002"),
    ("FLAIR-smith", "T1c-jones"),
    ("ax_flair_001", "ax_t1c_002"),
    ("ax_flair_patient_1", "ax_t1c_patient_2"),
    ("smith_ax_flair_5", "jones_ax_t1c_7"),
    ("p1_flair_20200131", "p1_t1c_20200430"),
    ("ax_flair_2020-01-12", "ax_t1c_2020-01-13"),
    ("2020-01-02_flair", "2020-02-01_t1c"),
    ("p1_pre_flair", "p1_post_t1c"),
    ("p1_flair_pre-op", "p1_t1c_post-op"),
    ("BraTS-GLI-00000-000-t2f", "BraTS-GLI-00000-001-t1c"),
    ("ED_patient001", "ES_patient002"),
    ("sub-01_FLAIR", "sub-02_ses-01_ce-gad_T1w"),
    ("export_AX_FLAIR_20200304101112_5", "export_AX_T1_POST_20200611093000_7"),
]
each_source = pytest.mark.parametrize("add", [add_filed, add_dicom, add_converted])


def chosen(panel):
    return set(panel.scans.current.usersChoices().values())


def add_file(folder, name):
    folder.mkdir(exist_ok=True)
    write_image(BALL, folder / f"{name}.nrrd")
    return load(folder / f"{name}.nrrd")


@pytest.mark.parametrize("names", TOGETHER + APART, ids=" ".join)
def test_files_of_one_folder_go_together_unless_their_names_contradict(panel, tmp_path, names):
    first, second = (add_file(tmp_path, name) for name in names)
    assert chosen(panel) == ({first, second} if names in TOGETHER else {second})


def test_the_number_that_slicer_adds_to_a_repeated_name_is_no_patients(panel, tmp_path):
    for folder, names in (("ann", ["flair"]), ("bea", ["flair", "t1c"]), ("cat", ["flair", "t1c"])):
        scans = {add_file(tmp_path / folder, name) for name in names}
    assert {scan.GetName() for scan in scans} == {"flair_2", "t1c_1"} and chosen(panel) == scans


@pytest.mark.parametrize(
    ("names", "second", "together"),
    [
        (("flair_5", "t1c_7"), {}, True),
        (("005_flair", "007_t1c"), {}, True),
        (("p1_flair_Routine_5", "p1_t1c_Navigation_7"), {}, True),
        (("flair_001", "t1c_002"), {}, False),
        (("p1_flair_5", "p2_t1c_7"), {}, False),
        (("flair_5", "t1c_7"), BEA, False),
        (("flair_5", "t1c_7"), {"StudyDate": "20200611"}, False),
    ],
)
def test_a_sidecar_tells_series_from_patients(panel, tmp_path, names, second, together):
    scans = [
        add_converted(tmp_path, names[0], ANN | {"SeriesNumber": 5, "ProtocolName": "flair Routine"}),
        add_converted(tmp_path, names[1], ANN | {"SeriesNumber": 7, "ProtocolName": "Navigation"} | second),
    ]
    assert chosen(panel) == set(scans if together else scans[1:])


def test_a_damaged_sidecar_says_nothing(panel, worker, tmp_path):
    scans = {add_converted(tmp_path, "flair", ANN), add_converted(tmp_path, "t1c", ["no", "object"])}
    assert chosen(panel) == scans and apply(panel)


def choose(panel, **scans):
    for role, scan in scans.items():
        panel.scans.current.choose(role, scan)


@each_source
@pytest.mark.parametrize(
    ("other", "fact"),
    [
        ({"PatientID": "B28"}, "patient ID"),
        ({"PatientName": "Bell^Bea"}, "patient name"),
        ({"StudyDate": "20200611"}, "study date"),
    ],
)
def test_apply_refuses_two_patients_or_two_dates_and_quotes_neither(
    panel, worker, tmp_path, add, other, fact
):
    choose(panel, flair=add(tmp_path, "flair", ANN), t1c=add(tmp_path, "t1c", ANN | other))
    assert not apply(panel) and not (worker.exchange / "handed").exists()
    assert shown_text(panel.running.message).startswith(f"t1c and flair differ in their {fact}. Choose")
    assert not any(text in panel.running.message.text for text in (*ANN.values(), *other.values()))


@each_source
@pytest.mark.parametrize("tags", [ANN, ANN | {"PatientID": "", "PatientName": ""}])
def test_one_visit_may_be_two_studies_of_a_day(panel, worker, tmp_path, add, tags):
    scans = {"flair": add(tmp_path, "flair", tags), "t1c": add(tmp_path, "t1c", tags)}
    choose(panel, **scans)
    assert apply(panel).inputs == scans


def test_the_databases_files_tell_patients_whom_slicer_files_as_one(panel, worker, tmp_path, monkeypatch):
    files, scans = {}, {}
    for role, name in (("flair", "Ames^Ann"), ("t1c", "Bell^Bea")):
        files[role] = str(min(save(series(BALL, **ANN | {"PatientName": name}), tmp_path / role).iterdir()))
        scans[role] = add_filed(tmp_path / "scans", role, ANN)
        scans[role].SetAttribute("DICOM.instanceUIDs", f"{role} others")
    database = SimpleNamespace(isOpen=True, fileForInstance=files.get)
    monkeypatch.setattr(slicer, "dicomDatabase", database, raising=False)
    choose(panel, **scans)
    assert not apply(panel) and "patient name" in shown_text(panel.running.message)


@pytest.mark.parametrize(("tags", "is_refused"), [(BEA, True), (ANN | {"StudyDate": "20190101"}, False)])
def test_a_mask_may_be_filed_under_another_visit_but_no_other_patient(
    panel, worker, tmp_path, tags, is_refused
):
    other, scan = add_filed(tmp_path, "other", tags), add_filed(tmp_path, "flair", ANN)
    mask, hierarchy = add_segmentation(scan, whole_tumor=ball(9)), slicer.mrmlScene.GetSubjectHierarchyNode()
    hierarchy.CreateItem(hierarchy.GetItemParent(hierarchy.GetItemByDataNode(other)), mask)
    panel.scans.current.further["mask"].write(mask)
    assert (not apply(panel)) == ("patient ID" in shown_text(panel.running.message)) == is_refused


def surgery(panel):
    """Return the box, and the word by which the panel tells what it did to it."""
    said = shown_text(panel.scans.surgery.note)
    return panel.scans.postOperative.read(), next(
        (word for word in ("cleared", "ticked") if word in said), ""
    )


def analyse_after_surgery(panel, add, folder, tags=ANN):
    scan = add(folder, "flair", in_a_study(tags))
    panel.scans.postOperative.widget.click()
    assert apply(panel) and surgery(panel) == (True, "")
    return scan


@each_source
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (ANN, LATER, (True, "ticked")),
        (LATER, ANN, (False, "cleared")),
        (ANN, LATER | {"PatientID": "B28"}, (False, "cleared")),
        (
            *(tags | {"PatientID": "0", "PatientName": "Anonymous"} for tags in (ANN, LATER)),
            (False, "cleared"),
        ),
    ],
    ids=["later", "earlier", "another patient", "anonymised"],
)
def test_post_operative_stays_only_for_a_later_visit_of_a_known_patient(
    panel, worker, tmp_path, add, first, second, expected
):
    analyse_after_surgery(panel, add, tmp_path / "first", first)
    scan = add(tmp_path / "second", "flair", in_a_study(second))
    assert chosen(panel) == {scan} and surgery(panel) == expected
    assert apply(panel) and any("post-operative" in word for word in worker.arguments) == expected[0]
    assert surgery(panel) == (expected[0], "")


@pytest.mark.parametrize("between", ["nothing", "delete", "close", "reload"])
def test_the_panel_says_that_it_cleared_post_operative_and_ticks_it_when_the_patient_returns(
    panel, worker, tmp_path, between
):
    scan = analyse_after_surgery(panel, add_filed, tmp_path / "first")
    if between == "delete":
        slicer.mrmlScene.RemoveNode(scan)
    elif between == "close":
        slicer.mrmlScene.Clear()
    elif between == "reload":
        save_and_reload(tmp_path)
        assert surgery(panel) == (True, "")
    add_scan(tmp_path / "unknown", "flair")
    assert surgery(panel) == (False, "cleared")
    add_filed(tmp_path / "later", "flair", LATER)
    assert surgery(panel) == (True, "ticked")
    add_filed(tmp_path / "other", "flair", BEA)
    assert surgery(panel) == (False, "cleared")


def test_the_users_own_word_on_surgery_prevails(panel, worker, tmp_path):
    panel.scans.postOperative.widget.click()
    add_converted(tmp_path / "first", "flair", ANN)
    assert surgery(panel) == (True, "") and apply(panel)
    add_converted(tmp_path / "second", "flair", LATER)
    panel.scans.postOperative.widget.click()
    add_converted(tmp_path / "second", "t1c", LATER)
    assert surgery(panel) == (False, "") and apply(panel)
    add_converted(tmp_path / "third", "flair", ANN | {"StudyDate": "20210101"})
    assert surgery(panel) == (False, "")


@pytest.mark.parametrize(
    ("ticks", "expected"),
    [
        ((True, False), ["Scan 1 was analysed as post-operative, and the later scan 2 was not"]),
        ((False, True), ["before and after surgery"]),
        ((True, True), []),
    ],
)
def test_compare_says_when_visits_differ_in_post_operative(
    panel, open_result, inline_worker, tmp_path, ticks, expected
):
    for number, is_ticked in enumerate(ticks):
        result = open_result(write_brain(tmp_path / str(number), post_operative=is_ticked))
        panel.followUp.visits[number].result.write(result.record)
    panel.followUp.widget.collapsed = False
    press(panel.followUp.compareButton)
    finish(panel)
    save_and_reload(tmp_path)
    said = shown_text(panel.followUp.sheet.flags).splitlines()
    lines = [line for line in said if "post-operative" in line or "surgery" in line]
    assert said and all(text in line for text, line in zip(expected, lines, strict=True))
