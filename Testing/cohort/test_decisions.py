import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from SegmentationUncertaintyLib import (
    InputError,
    accept_case,
    draw_for_calibration,
    plan_review,
    read_cohort,
    reject_case,
    write_calibration_table,
)
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.workflows.cohort.draw import contour_files
from Testing.cohort.scripted import table, write_cases

RISKS = {"a": 0.05, "b": 0.8, "c": 0.1, "d": 0.4, "e": 0.3, "f": 0.15}


@pytest.fixture
def cohort(run, source, out):
    write_cases(source, **{name: {"risk": risk} for name, risk in RISKS.items()}, x={"fault": "refuse"})
    run()
    return read_cohort(out)


def names(entries):
    return "".join(entry.name for entry in entries)


def decisions(out, file="cohort.csv"):
    return {row["case"]: row["decision"] for row in table(out / file) if row["decision"]}


def test_the_worklist_and_the_overview_go_by_falling_risk(cohort, out):
    assert names(cohort.worklist) == "bdefca"
    page = (out / "cohort.html").read_text(encoding="utf-8")
    assert "".join(sorted(RISKS, key=lambda name: page.index(f'"{name}/report.html"'))) == "bdefca"


def test_flags_move_a_case_up_the_worklist_but_add_no_expected_poor_results(run, source, out):
    write_cases(source, a={"risk": 0.4}, flagged={"risk": 0.1, "priority": 0.9})
    run()
    plan = plan_review(read_cohort(out), 1, audit=0)
    assert names(plan.riskiest) == "flagged"
    assert (plan.expected_poor, plan.expected_poor_remaining) == pytest.approx((0.5, 0.4))
    page = (out / "cohort.html").read_text(encoding="utf-8")
    assert page.index('"flagged/report.html"') < page.index('"a/report.html"')


def test_decisions_reach_the_tables_and_hold_while_the_contours_do(cohort, run, out):
    accept_case(out, "a")
    reject_case(out, "b", note="=motion")
    saved = {path: path.read_bytes() for path in (out / "review").rglob("*.json")}
    assert decisions(out) == decisions(out, "measurements.csv") == {"a": "accept", "b": "reject"}
    run(level=0.8)
    assert decisions(out) == {"a": "accept", "b": "reject"}
    run(seed=1, overwrite=True)
    assert decisions(out) == {"a": "outdated accept", "b": "outdated reject"}
    assert (read_cohort(out).entry("b").decision, read_cohort(out).entry("b").note) == (None, "=motion")
    assert len(saved) == 2
    assert all(path.read_bytes() == content for path, content in saved.items())


def test_only_measured_contours_can_be_accepted(cohort, out):
    (out / "a/segmentation.seg.nrrd").write_text("mine")
    with pytest.raises(InputError, match="changed after it was measured"):
        accept_case(out, "a")
    with pytest.raises(InputError, match="no result for a case 'x'"):
        accept_case(out, "x")


def test_a_budget_leaves_the_summed_risk_of_the_unseen(cohort, out):
    plan = plan_review(cohort, 2, audit=0)
    assert names(plan.riskiest) == "bd"
    assert (plan.expected_poor, plan.expected_poor_remaining) == pytest.approx((1.8, 0.6))

    plan = plan_review(cohort, 2)
    (audited,) = plan.audit
    assert plan.expected_poor_remaining == pytest.approx(0.6 - RISKS[audited.name])
    reject_case(out, audited.name)
    later = plan_review(accept_case(out, "e"), 2)
    assert names(later.audit) == audited.name
    assert later.expected_poor_remaining == pytest.approx(0.3 - RISKS[audited.name])
    assert "1 of 1 audited cases were edited or rejected" in later.outlook


def test_the_audit_is_even_among_passed_cases_and_the_draw_among_all(cohort):
    audited = Counter(names(plan_review(cohort, 1, seed=seed).audit) for seed in range(900))
    drawn = Counter(names(draw_for_calibration(cohort, 1, seed=seed)) for seed in range(1800))
    assert audited == pytest.approx(dict.fromkeys("acf", 300), abs=50)
    assert drawn == pytest.approx(dict.fromkeys(RISKS, 300), abs=50)
    assert names(draw_for_calibration(cohort, 5)).startswith(names(draw_for_calibration(cohort, 3)))


def test_the_calibration_table_takes_only_independent_contours_of_every_drawn_case(cohort, source, out):
    drawn = draw_for_calibration(cohort, 2)
    for missing, entry in zip((2, 1), drawn, strict=True):
        with pytest.raises(InputError, match=f"{missing} of the 2 drawn cases have no independent contours"):
            write_calibration_table(accept_case(out, entry.name), 2)
        (path,) = contour_files(cohort, entry).values()
        path.parent.mkdir(parents=True)
        path.touch()
    path.rename(path.with_name("seg.nii.gz"))
    written = write_calibration_table(reject_case(out, drawn[0].name), 2)
    assert [(case.inputs, case.references[None].resolve()) for case in find_cases(cohort.study, written)] == [
        ({"flair": source / entry.name / "flair.nii"}, out / "review/independent" / entry.name / file)
        for entry, file in zip(drawn, ("seg.seg.nrrd", "seg.nii.gz"), strict=True)
    ]
    assert source.name not in written.read_text("utf-8")


@pytest.mark.parametrize("file", ["sources.json", ".cohort/index.json", "review/decisions/a.json"])
@pytest.mark.parametrize("content", ["", '{"inputs": 1, "cases": [1]}'])
def test_a_damaged_file_is_named(cohort, out, file, content):
    accept_case(out, "a")
    (out / file).write_text(content)
    with pytest.raises(InputError, match=re.escape(f"{Path(file)} cannot be used")):
        read_cohort(out)


def test_a_table_that_is_open_elsewhere_costs_neither_tables_nor_decision(cohort, out, monkeypatch):
    def refusing(source, target, rename=Path.rename):
        if source == out / "measurements.csv":
            raise PermissionError(13, "The file is open in another program")
        return rename(source, target)

    before = {path: path.read_bytes() for path in out.glob("*.*") if path.is_file()}
    monkeypatch.setattr(Path, "rename", refusing)
    with pytest.raises(PermissionError, match=r"decision is saved.*measurements.csv cannot be replaced"):
        reject_case(out, "b")
    assert {path: path.read_bytes() for path in out.glob("*.*") if path.is_file()} == before
    assert read_cohort(out).entry("b").decision == "reject"


def test_the_shell_offers_the_review(cohort, out, capsys):
    assert main(["review", "reject", str(out), "b", "--note", "motion"]) == 0
    capsys.readouterr()
    assert main(["review", "list", str(out), "--budget", "2", "--audit", "0"]) == 0
    listed = " ".join(capsys.readouterr().out.split())
    assert "b review 0.80 0.80 reject motion d review 0.40 0.40" in listed
    assert "about 0.6 would remain" in listed
    assert main(["review", "draw", str(out), "3"]) == 0
    assert main(["review", "draw", str(out), "3", "--table"]) == 2


def test_opening_a_worklist_imports_nothing_heavy():
    modules = ", ".join(
        f"SegmentationUncertaintyLib.workflows.cohort.{name}" for name in ("decisions", "selection", "draw")
    )
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True)
    assert not {"numpy", "jinja2", "distributed"} & set(loaded.split())
