import pytest

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.io.results.tables import write_table
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC

PLAIN = "case,ed,es,group\n007,scans/a.nii,scans/b.nii,DCM\nMüller 2,scans/b.nii,scans/a.nii,NOR\n"
SPELLINGS = {
    "plain": PLAIN,
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", " | "),
    "byte-order mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old Mac line ends": PLAIN.replace("\n", "\r"),
    "letter case": PLAIN.replace("case,ed,es,group", "Case ID, ED ,ES,GROUP"),
    "empty rows and columns": "\n,,,\n" + "".join(f",{line},,\n,,\n" for line in PLAIN.splitlines()),
    "title": "sep=;\nHearts, by case, 2024;;\nCase\n\n" + PLAIN.replace(",", ";"),
    "repeated header": PLAIN.replace("Müller", "CASE,ED,ES,Group\nMüller"),
    "backslashes": PLAIN.replace("/", "\\"),
    "quoted": PLAIN.replace("scans/a.nii", '"""scans/a.nii"""').replace("DCM", ' "DCM"'),
    "id kept as a formula": PLAIN.replace("007", '="007"'),
    "id kept by an apostrophe": PLAIN.replace("007", "'007"),
    "remark and total below": PLAIN + ",,,checked in May\nTotal,,,2\n",
}


@pytest.fixture
def cases_of(tmp_path):
    (tmp_path / "scans").mkdir()
    for name in "ab":
        (tmp_path / "scans" / f"{name}.nii").touch()

    def read(text, study=CARDIAC, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return find_cases(study, tmp_path / "table.csv")

    return read


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_table_gives_the_same_cases(cases_of, tmp_path, spelling):
    a, b = tmp_path / "scans/a.nii", tmp_path / "scans/b.nii"
    assert [(one.name, one.inputs, one.group, one.problem) for one in cases_of(SPELLINGS[spelling])] == [
        ("007", {"ed": a, "es": b}, "DCM", None),
        ("Müller 2", {"ed": b, "es": a}, "NOR", None),
    ]


def test_references_are_never_inputs_and_blank_sequences_are_left_out(cases_of, tmp_path):
    (case,) = cases_of("case,T1,T1ce,FLAIR,Label,Patient ID\nx,n/a,scans/a.nii,,scans/b.nii,p1\n", BRAIN)
    assert case.inputs == {"t1c": tmp_path / "scans/a.nii"}
    assert case.references == {None: tmp_path / "scans/b.nii"}
    assert (case.patient, case.problem) == ("p1", None)


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("x,scans/a.nii,,", "Line 4 of table.csv has ed, but needs ed and es, or cine"),
        ("x,scans/a.nii,scans/c.nii,", "c.nii does not exist"),
        (",scans/a.nii,scans/b.nii,", "Line 4 of table.csv has no case name"),
        ("x,scans/a.nii,scans/b.nii,1,5", "more cells than the header"),
        ("MÜLLER 2,scans/a.nii,scans/b.nii,", "More than one case is named Müller 2"),
    ],
)
def test_a_faulty_row_costs_only_its_own_case(cases_of, row, problem):
    cases = cases_of(f"{PLAIN}{row}\n")
    assert cases[0].problem is None
    assert problem in cases[-1].problem


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (PLAIN, "utf-16", "CSV UTF-8"),
        (PLAIN, "cp1252", "CSV UTF-8"),
        ("", "utf-8", "no column named case"),
        ("case,ed,es\n", "utf-8", "holds no cardiac case"),
        ("case,flair\nx,scans/a.nii\n", "utf-8", "holds no cardiac case"),
        ("case,ed,ED,es\n", "utf-8", "more than one column for ed"),
        (PLAIN.replace("DCM", '"DCM'), "utf-8", "quotation mark"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(cases_of, text, encoding, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        cases_of(text, encoding=encoding)


def test_names_that_our_own_tables_guard_read_back_unchanged(tmp_path):
    names = ["=1+1", "-5", "@home", "O'Neil", 'say "a, b"']
    write_table(tmp_path / "t.csv", [{"case": name, "cine": "c.nii"} for name in names], ["case", "cine"])
    assert [case.name for case in find_cases(CARDIAC, tmp_path / "t.csv")] == names


def test_a_no_break_space_makes_no_second_group(tmp_path):
    (tmp_path / "cases.csv").write_text("case,cine,group\na,a,site A\nb,b,site\u00a0A\n", encoding="utf-8")
    assert [case.group for case in find_cases(CARDIAC, tmp_path / "cases.csv")] == ["site A"] * 2
