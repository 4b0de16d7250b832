"""The table of one row per case, the summary by group, the methods paragraph and the page."""

import json
import shutil
import tracemalloc
from dataclasses import replace

import PIL.Image
import pytest

from SegmentationUncertaintyLib import __version__, accept_case, read_cohort, read_summary, reject_case
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.methods.kinds import SHIPPED_MODELS
from SegmentationUncertaintyLib.methods.unet.description import model_digest, read_description
from SegmentationUncertaintyLib.workflows.cohort.entries import Decision, Standing, Standings, save_decision
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, save_json
from SegmentationUncertaintyLib.workflows.cohort.methods_text import MethodsText
from SegmentationUncertaintyLib.workflows.cohort.records import read_record
from SegmentationUncertaintyLib.workflows.cohort.tables import write_tables
from Testing.cohort.scripted import table, write_cases
from Testing.results.pictured import cut_off, jargon, page_of, spotted

# By case: the volume, the group and the patient.
CASES = {
    "c1": (10, "north", "p"),
    "c2": (20, "north", "p"),
    "c3": (60, "north", "q"),
    "c10": (9, "<i>south", "r"),
    "wrong": (1000, "north", "s"),
}


@pytest.fixture
def cohort(run, source, out):
    scripts = {name: {"volume": volume, "risk": volume / 2000} for name, (volume, _, _) in CASES.items()}
    write_cases(source, **scripts, broken={"fault": "refuse"})
    lines = [f"{name},{group},{patient}" for name, (_, group, patient) in CASES.items()]
    (source / "cases.csv").write_text("\n".join(["case,group,patient", *lines]))
    run()
    reject_case(out, "wrong")
    return out


def restate(result, change):
    stored = json.loads((result / "result.json").read_text())
    change(stored)
    (result / "result.json").write_text(json.dumps(stored))
    write_tables(result.parent)


def summary_of(out, group, measurement="part0_volume_ml"):
    (row,) = [row for row in table(out / "groups.csv") if [*row.values()][:2] == [group, measurement]]
    return [float(cell) if cell else None for cell in list(row.values())[2:]]


def test_each_case_has_one_row_which_is_empty_if_it_was_rejected_or_failed(cohort):
    rows = {row["case"]: row for row in table(cohort / "values.csv")}
    assert rows.keys() == {*CASES, "broken"}
    assert [rows["c2"][f"part17_volume_ml{end}"] for end in ("", "_lower", "_upper")] == [
        "20.0",
        "0.0",
        "99.0",
    ]
    for case, why in (("wrong", "reject"), ("broken", "failed")):
        assert why in rows[case].values()
        assert {cell for column, cell in rows[case].items() if column.startswith("part")} == {""}


def test_groups_are_summarised_without_the_rejected(cohort):
    # Cases, patients, mean, standard deviation, and the five numbers from minimum to maximum.
    assert summary_of(cohort, "north") == pytest.approx([3, 2, 30, 700**0.5, 10, 15, 20, 40, 60])
    assert summary_of(cohort, "<i>south") == [1, 1, 9, None, 9, 9, 9, 9, 9]
    assert summary_of(cohort, "(all)")[:3] == [4, 3, 24.75]


def test_a_failed_result_is_summarised_only_once_it_is_accepted(cohort):
    restate(cohort / "c3", lambda stored: stored["qc"].update(verdict="fail"))
    assert summary_of(cohort, "north")[:3] == [2, 1, 15]
    accept_case(cohort, "c3")
    assert summary_of(cohort, "north")[:3] == [3, 2, 30]


def test_what_only_some_cases_have_gets_its_own_column(cohort):
    def change(stored):
        stored["measurements"][0]["adjusted"] = 12
        stored["measurements"][1]["structure"] = "=cyst"

    restate(cohort / "c2", change)
    rows = {row["case"]: row for row in table(cohort / "values.csv")}
    for column, cell in (("part0_volume_ml_adjusted", "12.0"), ("'=cyst_volume_ml", "20.0")):
        assert (rows["c1"][column], rows["c2"][column]) == ("", cell)
    assert summary_of(cohort, "north", "part1_volume_ml")[:3] == [2, 2, 35]


def test_the_methods_paragraph_counts_the_cases_and_names_each_version(cohort):
    restate(cohort / "c1", lambda stored: stored["provenance"].update(version="0.0.1"))
    text = (cohort / "methods.txt").read_text(encoding="utf-8")
    for words in (
        f"6 cases of 5 patients with SegmentationUncertainty 0.0.1 and {__version__},",
        "Alberts et al. 2016",
        "1 case gave no result",
        "passed 4, marked 1 for review and failed 0",
        "accepted 0, corrected 0 and rejected 1; 4 had no review",
        "covers 4 cases",
    ):
        assert words in text
    assert "confidence" not in text and "U-Net" not in text


@pytest.mark.parametrize("is_shipped", [True, False])
def test_training_data_are_cited_only_for_the_shipped_model(cohort, is_shipped):
    shipped, summary = SHIPPED_MODELS / "cardiac-unet", read_summary(cohort / "c1")
    model = model_digest(shipped, read_description(shipped)) if is_shipped else "0123"
    conditions = replace(summary.provenance.conditions, method="unet", model=model)
    methods = MethodsText(study_named("cardiac"))
    methods.add(replace(summary, provenance=replace(summary.provenance, conditions=conditions)), "pass")
    text, references = methods.account(read_cohort(cohort), 1)
    assert model in text and ("ACDC" in text) == is_shipped
    assert [line.split()[0] for line in references] == ["Bernard"] * is_shipped + ["Ng", "Ronneberger"]


def test_the_page_shows_thumbnails_and_sorts(cohort, browser):
    PIL.Image.new("L", (8, 8)).save(cohort / "c3/thumbnail.jpg")
    write_tables(cohort)
    browser.open(cohort / "cohort.html")
    assert browser.run("document.images[0].decode().then(() => document.images[0].naturalWidth)") == 8
    assert browser.texts("#cases .case") == ["wrong", "c3", "c2", "c1", "c10"]
    for heading, order in (
        ("Case", ["c1", "c2", "c3", "c10", "wrong"]),
        ("part0", ["c10", "c1", "c2", "c3", "wrong"]),
        ("part0", ["c3", "c2", "c1", "c10", "wrong"]),
        ("Rank", ["wrong", "c3", "c2", "c1", "c10"]),
    ):
        browser.click("#cases th button", heading)
        assert browser.texts("#cases .case") == order
    browser.click("#next a", "summary")
    assert browser.texts("#groups tbody tr:first-child .number") == ["24.8 ± 24.0", "9.0", "30.0 ± 26.5"]
    assert browser.texts("#groups th")[3].startswith("<i>south")


def test_a_report_names_its_case_and_leads_back_to_the_same_order(cohort, browser, tmp_path):
    shutil.copy(page_of(tmp_path, spotted()), cohort / "c2")
    browser.open(cohort / "cohort.html")
    for _ in range(2):
        browser.click("#cases th button", "part0")
    order = ["c3", "c2", "c1", "c10", "wrong"]
    browser.reload()
    assert browser.texts("#cases .case") == order
    browser.follow("#cases .case a", "c2")
    title = "c2 · Brain tumour: volumes and their uncertainty"
    assert browser.texts("h1") == [title] == [browser.run("document.title")]
    assert title in browser.printed().text
    browser.follow("#back")
    assert browser.texts("#cases .case") == order and browser.texts(".current .case") == ["c2"]
    browser.open(cohort / "c2/report.html")
    assert "c2" not in browser.texts("header")[0] and "cohort" not in browser.texts("header")[0]


def test_an_edited_case_with_an_odd_name_is_named_as_text_and_leads_back(run, source, out, browser, tmp_path):
    name = "<b>Müller & co #1?"
    write_cases(source, a={"risk": 0.5})
    (source / "t.csv").write_text(f"case,flair\n{name},a/flair.nii\n", encoding="utf-8")
    run(source / "t.csv")
    folder = CohortFolder(out)
    shutil.copytree(folder.result(name), folder.edited(name))
    for result in (folder.result(name), folder.edited(name)):
        shutil.copy(page_of(tmp_path, spotted()), result)
    unusual = Standing(
        manifest=read_record(folder, name).manifest, verdict="review", priority=1, reason="<i>Large."
    )
    save_json(folder.standings, Standings({name: unusual}))
    write_tables(out)
    # A correction is judged on its own.
    for selector, notes in (("#first", ["Compared with its cohort: <i>Large."]), ("#cases .case a", [])):
        browser.open(out / "cohort.html")
        browser.follow(selector)
        assert browser.texts("h1")[0].startswith(f"{name} · ")
        assert browser.texts(".verdict")[1:] == notes
        browser.follow("#back")
        assert browser.texts(".current .case") == [name]
        save_decision(folder, name, Decision.EDITED, "", edited=True)
        write_tables(out)


def test_the_page_says_what_is_next_and_which_bounds_are_only_estimated(cohort, browser):
    restate(cohort / "c1", lambda stored: stored["measurements"][0].update(calibrated=True))
    restate(cohort / "c2", lambda stored: stored["qc"].update(verdict="review"))
    accept_case(cohort, "c3", note="Seen twice.")
    for width_px in (390, 768, 1366):
        browser.open(cohort / "cohort.html", width_px, 768)
        assert browser.texts("#next")[0].startswith("1 case waits for a review. Begin with c2.")
        assert jargon(browser) == [] and cut_off(browser) == []
    cells = {case: browser.texts(f"[data-case={case}] .number")[:2] for case in ("c1", "c2")}
    assert {case: ["estimated" in cell for cell in own] for case, own in cells.items()} == {
        "c1": [False, True],
        "c2": [True, True],
    }
    assert "accept Seen twice." in browser.texts("[data-case=c3]")[0]
    assert str(cohort.parent) not in (cohort / "cohort.html").read_text("utf-8")


def test_the_tables_keep_no_case_s_cells_in_memory(run, source, out):
    names = "abcdefghij"
    write_cases(source, **{name: {} for name in names})
    run()
    stored = json.loads((out / "a/result.json").read_text())
    stored["measurements"] = [stored["measurements"][0] | {"structure": f"s{n}"} for n in range(300)]
    peaks_bytes = []
    for enlarged in (names[:5], names[5:]):
        for name in enlarged:
            (out / name / "result.json").write_text(json.dumps(stored))
        tracemalloc.start()
        write_tables(out)
        peaks_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # As dictionaries, the 900 cells of each of five more cases would take 500 kB.
    assert peaks_bytes[1] - peaks_bytes[0] < 150_000


def test_the_chances_below_cutoffs_follow_their_bounds(cohort):
    restate(cohort / "c1", lambda stored: stored["measurements"][0].update(below={"35": 0.12, "40": 0.41}))
    rows = {row["case"]: row for row in table(cohort / "values.csv")}
    ends = ("", "_lower", "_upper", "_below_35", "_below_40")
    assert [name for name in rows["c1"] if name.startswith("part0")] == [
        f"part0_volume_ml{end}" for end in ends
    ]
    assert [rows[case]["part0_volume_ml_below_40"] for case in ("c1", "c2")] == ["0.41", ""]
