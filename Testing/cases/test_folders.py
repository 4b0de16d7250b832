import pytest

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from SegmentationUncertaintyLib.studies.mask import STUDY as MASK


def make(root, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()


def names(paths):
    return {role: path.name for role, path in paths.items()}


@pytest.mark.parametrize(
    "files",
    [
        "t1.nii.gz t1c.nii.gz t2.nii.gz flair.nii.gz seg.nii.gz",
        "T1.nrrd T1-Gd.mha T2.hdr T2_FLAIR.NII Label.seg.nrrd",
        "Brats18_1_t1.nii Brats18_1_t1ce.nii Brats18_1_t2.nii Brats18_1_flair.nii Brats18_1_seg.nii",
        "B-1-000-t1n.nii.gz B-1-000-t1c.nii.gz B-1-000-t2w.nii.gz B-1-000-t2f.nii.gz B-1-000-seg.nii.gz",
        "t1/1.dcm t1_post/1.dcm t2/1.dcm FLAIR/1.dcm flair_seg.nii",
    ],
)
def test_brain_files_are_known_by_their_names(tmp_path, files):
    make(tmp_path / "one", *files.split(), "T2.img", "t1.json", "._t1.nii.gz", "brain_mask.nii", "notes.txt")
    make(tmp_path, ".git/config", "__MACOSX/one/t1.nii", "README.md")
    (case,) = find_cases(BRAIN, tmp_path)
    *inputs, reference = (file.split("/")[0] for file in files.split())
    assert names(case.inputs) == dict(zip(("t1", "t1c", "t2", "flair"), inputs, strict=True))
    assert (names(case.references), case.problem) == ({None: reference}, None)


def test_time_points_of_brats_are_one_patient(tmp_path):
    make(tmp_path, "BraTS-GLI-00008-000/flair.nii", "BraTS-GLI-00008-001/flair.nii")
    assert [case.patient for case in find_cases(BRAIN, tmp_path)] == ["BraTS-GLI-00008"] * 2


def test_acdc_phases_follow_the_info_file_and_not_the_frames_order(tmp_path):
    make(
        tmp_path / "p1",
        "p1_4d.nii.gz",
        *(f"p1_frame{n}{gt}.nii.gz" for n in ("04", 11) for gt in ("", "_gt")),
    )
    (tmp_path / "p1/Info.cfg").write_text(
        "ED: 11\nES: 4\nGroup: RV\nHeight: 170.0\nNbFrame: 30\nWeight: 65.5\n"
    )
    (case,) = find_cases(CARDIAC, tmp_path)
    assert names(case.inputs) == {"ed": "p1_frame11.nii.gz", "es": "p1_frame04.nii.gz"}
    assert names(case.references) == {"ed": "p1_frame11_gt.nii.gz", "es": "p1_frame04_gt.nii.gz"}
    assert case.columns == {"group": "RV", "height_cm": "170.0", "weight_kg": "65.5"}


def test_each_bids_session_is_a_case_of_its_subject(tmp_path):
    make(
        tmp_path,
        *(f"sub-01/ses-a/anat/sub-01_ses-a_{end}.nii.gz" for end in ("T1w", "ce-gad_T1w", "FLAIR")),
        "sub-01/ses-b/anat/sub-01_ses-b_T2w.nii.gz",
        "sub-02/anat/sub-02_FLAIR.nii",
        "derivatives/flair.nii",
    )
    cases = find_cases(BRAIN, tmp_path)
    assert [(case.name, case.patient, list(case.inputs)) for case in cases] == [
        ("sub-01_ses-a", "sub-01", ["t1c", "flair", "t1"]),
        ("sub-01_ses-b", "sub-01", ["t2"]),
        ("sub-02", "sub-02", ["flair"]),
    ]
    assert "ce-gad" in cases[0].inputs["t1c"].name


def test_a_folder_of_dicom_files_is_a_cine(tmp_path):
    make(tmp_path, "a/1.dcm", "a/2.dcm", "b/cine/IM1")
    assert [case.inputs for case in find_cases(CARDIAC, tmp_path)] == [
        {"cine": tmp_path / "a"},
        {"cine": tmp_path / "b/cine"},
    ]


def test_a_mask_is_an_input_and_its_reference_is_not(tmp_path):
    make(tmp_path, "a/image.nii", "a/mask.seg.nrrd", "a/reference.seg.nrrd", "b/image.nii", "b/seg.nii")
    with_mask, without = find_cases(MASK, tmp_path)
    assert names(with_mask.inputs) == {"image": "image.nii", "mask": "mask.seg.nrrd"}
    assert names(with_mask.references) == {None: "reference.seg.nrrd"}
    assert (list(without.inputs), without.problem) == (["image"], None)


def test_missing_and_ambiguous_files_are_the_cases_own_problem(tmp_path):
    make(tmp_path, "a/flair.nii", "b/run1_flair.nii", "b/run2_flair.nii", "c/seg.nii")
    good, ambiguous, missing = find_cases(BRAIN, tmp_path)
    assert good.problem is None
    assert "several files for flair: run1_flair.nii, run2_flair.nii" in ambiguous.problem
    assert "has no input" in missing.problem


def test_cases_csv_adds_columns_even_when_a_spreadsheet_dropped_the_zeros(tmp_path):
    make(tmp_path, "007/flair.nii", "008/flair.nii")
    (tmp_path / "cases.csv").write_text("Case;Patient;Cohort;Post-operative\n7;p;site A;yes\n9;q;;\n")
    listed, unlisted = find_cases(BRAIN, tmp_path)
    assert (listed.name, listed.patient, listed.group) == ("007", "p", "site A")
    assert listed.columns["post_operative"] == "yes"
    assert (unlisted.patient, unlisted.group) == ("008", "")


def test_a_folder_that_is_itself_one_case_is_refused(tmp_path):
    make(tmp_path, "flair.nii")
    with pytest.raises(InputError, match="one subfolder per case"):
        find_cases(BRAIN, tmp_path)


@pytest.mark.parametrize(("study", "count", "patients"), [(BRAIN, 70, 69), (CARDIAC, 100, 100)])
def test_the_real_cases_are_all_found(real_data, study, count, patients):
    cases = find_cases(study, real_data / study.name)
    assert (len(cases), len({case.patient for case in cases})) == (count, patients)
    assert all(
        case.group and not case.problem and case.references.keys() == study.phases.keys() for case in cases
    )
