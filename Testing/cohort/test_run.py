import html
import re
import shutil
import sys
from dataclasses import replace
from urllib.parse import unquote

import pytest

from SegmentationUncertaintyLib import InputError, MissingPackageError, read_cohort, run_cohort
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.cases.columns import own_arguments
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from SegmentationUncertaintyLib.workflows import cohort
from SegmentationUncertaintyLib.workflows.cohort import settings
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder
from SegmentationUncertaintyLib.workflows.cohort.records import content_digest
from Testing.cohort.scripted import MEASUREMENTS, analyse, runs, table, write_cases


def test_each_kind_of_failure_gets_a_row_and_the_rest_go_on(run, source, out):
    faults = {fault: {"fault": fault} for fault in ("bug", "crash", "hang", "refuse")}
    write_cases(source, **faults, y={"volume": 5}, z={"risk": 0.5})
    (source / "empty").mkdir()
    # The limit includes the start of a process, which takes seconds under Wine.
    limit_s = 30 if sys.platform == "win32" else 6
    run(timeout_s=limit_s)
    rows = {row["case"]: row for row in table(out / "cohort.csv")}
    for case, reason in {
        "bug": "ZeroDivisionError",
        "crash": "twice (exit status 3",
        "empty": "has no input",
        "hang": f"stopped after {limit_s} s",
        "refuse": "The scan is blank.",
    }.items():
        assert (rows[case]["status"], rows[case]["risk"]) == ("failed", "")
        assert reason in rows[case]["reason"]
    # What other code says may name anybody.
    for words in ("division by zero", "Noise from a library. Not enough memory"):
        assert words in (out / "sources.json").read_text() and words not in str(rows)
    assert [rows["z"][column] for column in ("status", "reason", "verdict", "risk")] == [
        "ok",
        "",
        "review",
        "0.5",
    ]
    measured = [(row["case"], row["value"]) for row in table(out / "measurements.csv")]
    assert measured == [("y", "5.0")] * MEASUREMENTS + [("z", "10.0")] * MEASUREMENTS
    assert runs(source / "refuse") == runs(source / "y") == runs(source / "z"), (
        "one process serves many cases"
    )


def test_a_missing_package_stops_the_run_at_its_first_case(run, source):
    write_cases(source, a={"fault": "no package"}, b={})
    with pytest.raises(MissingPackageError, match="Install it"):
        run()
    assert not runs(source / "b")


def test_only_a_scheduler_needs_dask(run, source, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, f"{cohort.__name__}.cluster", raising=False)
    monkeypatch.delattr(cohort, "cluster", raising=False)
    write_cases(source, a={})
    with pytest.raises(MissingPackageError, match="pip install distributed"):
        run(scheduler="unused")
    assert not out.exists()
    assert run(workers=2) == {"a"}


def test_resuming_redoes_just_what_is_missing_or_changed(run, source, out):
    write_cases(source, **{name: {} for name in "abcdefg"})
    assert run() == set("abcdefg")
    first = (out / "cohort.csv").read_bytes()
    assert run() == set()
    assert (out / "cohort.csv").read_bytes() == first

    write_cases(source, a={}, b={"volume": 11}, h={})
    shutil.rmtree(out / "c")
    (out / "d/report.html").unlink()
    (out / "e/result.json").write_text("{")
    (source / "cases.csv").write_text("case,post_operative,group\nf,Yes,\ng,no,A\n")
    assert run() == set("bcdefh")
    assert [len(runs(source / name)) for name in "abg"] == [1, 2, 1]
    assert [row["case"] for row in table(out / "cohort.csv") if row["flags"]] == ["f"]


def test_moved_folders_and_a_passing_outage_cost_no_analysis(run, source, out, tmp_path):
    write_cases(source, a={}, b={})
    run()
    (source / "a/flair.nii").rename(tmp_path / "away")
    assert run() == set()
    assert [case.name for case in read_cohort(out).failed] == ["a"]
    (tmp_path / "away").rename(source / "a/flair.nii")
    assert run(source.rename(tmp_path / "moved"), out.rename(tmp_path / "elsewhere")) == set()


def test_options_and_version_count_but_the_device_and_spelt_out_defaults_do_not(run, source, monkeypatch):
    write_cases(source, a={})
    run()
    assert not run(device="cpu", samples=100, timeout_s=99)
    assert run(seed=1)
    assert run(seed=1, overwrite=True)
    monkeypatch.setattr(settings, "__version__", "99")
    assert run(seed=1)


@pytest.mark.parametrize(
    ("given", "header", "voxels"),
    [
        ("a.nhdr", "NRRD0004\ndata file: a.raw.gz\n", "a.raw.gz"),
        ("a.nrrd", "NRRD0004\r\ndatafile: ./data/my voxels\r\n", "data/my voxels"),
        ("a.nhdr", "NRRD0004\ndata file: data/s%03d.raw 1 9 1\n", "data/s002.raw"),
        ("a.mhd", "NDims = 3\n\nElementDataFile = other.zraw\n", "other.zraw"),
        ("a.MHA", "ElementDataFile = LIST 2D\nfirst\ndata/second\n", "data/second"),
        ("a.hdr", "", "a.img.gz"),
        ("a.img", "", "a.hdr"),
        ("DICOMDIR", "", "data/1"),
        ("data", None, "data/.1"),
    ],
)
def test_an_input_is_the_files_that_hold_its_voxels_and_no_others(tmp_path, given, header, voxels):
    def digest_after_writing(name, content):
        (tmp_path / name).write_text(content)
        return content_digest({"flair": tmp_path / given})

    (tmp_path / "data").mkdir()
    if header is not None:
        (tmp_path / given).write_text(header)
    before = digest_after_writing(voxels, "old")
    assert digest_after_writing(".DS_Store" if given == "DICOMDIR" else "a.seg.nrrd", "beside") == before
    assert digest_after_writing(voxels, "new") != before


def test_no_case_may_read_what_another_cases_result_replaces(run, source, out):
    write_cases(source, a={})
    run()
    (source / "t.csv").write_text(f"case,flair\na,a/flair.nii\nb,{out}/a/segmentation.seg.nrrd\n", "utf-8")
    with pytest.raises(InputError, match="is an input"):
        run(source / "t.csv", overwrite=True)


def test_files_that_a_person_changed_outlive_a_new_analysis(run, source, out):
    write_cases(source, a={})
    run()
    changed = [out / "a/segmentation.seg.nrrd", out / "cohort.csv"]
    for path in changed:
        path.write_text("mine")
    assert not run()
    assert changed[0].read_text() == "mine"
    assert run(seed=1)
    assert [path.with_name(f"kept1.{path.name}").read_text() for path in changed] == ["mine", "mine"]


def test_an_interrupted_run_leaves_true_tables(run, source, out):
    def interrupt(fraction, step):
        if fraction:
            raise KeyboardInterrupt

    write_cases(source, a={}, b={})
    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupt)
    assert [row["reason"][:16] for row in table(out / "cohort.csv")] == ["", "Not analysed yet"]
    assert run() == {"b"}


def test_any_case_name_is_safe_as_a_folder_and_stays_text(run, source, out):
    names = [
        "007",
        "v1.2",
        "../up",
        "a/b",
        "a_b",
        "CON",
        "review",
        "Cohort.csv",
        ".cohort",
        "<b>=1",
        "=1",
        "x" * 300,
    ]
    write_cases(source, a={})
    (source / "t.csv").write_text("case,flair\n" + "".join(f"{name},a/flair.nii\n" for name in names))
    run(source / "t.csv")
    folders = [entry.result for entry in read_cohort(out).entries.values()]
    assert [folder.name for folder in folders[:2]] == names[:2]
    assert {folder.parent for folder in folders} == {out}
    assert len({folder.name.casefold() for folder in folders} - {"con", "review"}) == len(names)
    assert "'=1" in [row["case"] for row in table(out / "cohort.csv")]
    page = (out / "cohort.html").read_text(encoding="utf-8")
    links = re.findall(r'<a href="([^"]*report.html)">(.*?)</a>', page)
    assert "<b>=1" not in page
    assert sorted(html.unescape(name) for _, name in links) == sorted(names)
    assert all((out / unquote(link)).is_file() for link, _ in links)


def test_an_output_folder_among_the_cases_is_no_case(run, source):
    write_cases(source, a={})
    run(out=source / "results")
    run(out=source / "results")
    assert [case.name for case in read_cohort(source / "results").cases] == ["a"]


def test_folders_that_are_not_this_runs_are_refused(run, source, out, tmp_path):
    write_cases(source, a={})
    with pytest.raises(InputError, match="not empty"):
        run(out=tmp_path)
    with pytest.raises(InputError, match="would mix"):
        run(out=source, overwrite=True)
    run()
    with CohortFolder(out).lock("run"), pytest.raises(InputError, match="Another run"):
        run()
    (source / "a/image.nii").touch()
    with pytest.raises(InputError, match="holds a brain cohort"):
        run_cohort("mask", source, out=out, analysis=analyse)


def test_a_hearts_columns_become_arguments():
    columns = {"height_cm": "184,5", "weight_kg": "95 kg", "ed_frame": "2.0", "post_operative": "no"}
    case = Case("a", {"cine": None}, columns=columns)
    assert own_arguments(CARDIAC, case) == {"height_cm": 184.5, "weight_kg": 95, "ed_frame": 2}
    assert own_arguments(CARDIAC, replace(case, columns={"height_cm": "184"})) == {}
    for column in columns:
        with pytest.raises(InputError, match=f"{column} is 'maybe'"):
            own_arguments(CARDIAC, replace(case, columns=columns | {column: "maybe"}))
