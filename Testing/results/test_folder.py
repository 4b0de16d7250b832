import json
import os
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import pytest

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io import held_files
from SegmentationUncertaintyLib.io.results.folder import Output, staged
from SegmentationUncertaintyLib.io.results.names import safe_stems
from SegmentationUncertaintyLib.io.results.tables import write_table

FILES_OF_RELEASE_ONE = {
    Output.RESULT: ["result.json", "measurements.csv", "slices.csv", "samples.ed.npz"],
    Output.COMPARISON: ["result.json", "measurements.csv", "report.html"],
    Output.MODEL: ["model.json", "member0.safetensors", "calibration.json"],
    Output.CALIBRATION: ["calibration.json", "intervals.csv", "slices.csv"],
    Output.EVALUATION: ["intervals.csv", "slices.csv", "cases.csv"],
    Output.EXPORT: ["segmentation.dcm", "measurements.dcm"],
    Output.COHORT: ["cohort.csv", "cohort.html", "measurements.csv"],
}
KILLED_WRITER = """
import os, sys
from pathlib import Path
from SegmentationUncertaintyLib.io.results.folder import Output, staged
rename, left = Path.rename, iter(range(int(sys.argv[2]), -1, -1))
Path.rename = lambda *paths: rename(*paths) if next(left) else os._exit(9)
with staged(Path(sys.argv[1]), Output.RESULT, overwrite=True) as folder:
    (folder / "result.json").write_text("new")
    (folder / "report.html").write_text("new")
"""


def write(out, files, kind=Output.RESULT, *, overwrite=False, **arguments):
    with staged(out, kind, overwrite=overwrite, **arguments) as folder:
        for name, text in files.items():
            (folder / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != "manifest.json"}


def test_a_folder_that_is_not_empty_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        write(tmp_path, {"result.json": "new"})


def test_a_file_in_the_way_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        write(tmp_path / "file" / "below", {})


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_leaves_no_new_result_and_an_earlier_one_whole(tmp_path, failure):
    write(tmp_path / "old", {"result.json": "old"})
    for name in ("old", "new"):
        with pytest.raises(type(failure)), staged(tmp_path / name, Output.RESULT, overwrite=True) as folder:
            (folder / "result.json").write_text("half")
            raise failure
    assert [path.name for path in tmp_path.iterdir()] == ["old"]
    assert contents(tmp_path / "old") == {"result.json": "old"}


def test_overwriting_removes_only_our_own_unchanged_files(tmp_path):
    write(tmp_path, {"result.json": "old", "stale.nrrd": "old", "segmentation.seg.nrrd": "old"})
    for name in ("notes.txt", "segmentation.seg.nrrd", "report.html"):
        (tmp_path / name).write_text("mine")
    write(
        tmp_path, {"result.json": "new", "segmentation.seg.nrrd": "new", "report.html": "new"}, overwrite=True
    )
    assert contents(tmp_path) == {
        **dict.fromkeys(["result.json", "segmentation.seg.nrrd", "report.html"], "new"),
        **dict.fromkeys(["notes.txt", "kept1.segmentation.seg.nrrd", "kept1.report.html"], "mine"),
    }


def tree(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("manifest", ["today's", "without a kind", "empty", "deleted"])
def test_only_the_same_kind_replaces_an_output(tmp_path, manifest):
    for kind, names in FILES_OF_RELEASE_ONE.items():
        write(tmp_path / kind, dict.fromkeys(names, "old"), kind)
        path = tmp_path / kind / "manifest.json"
        if manifest == "without a kind":
            path.write_text(json.dumps({"sha256": json.loads(path.read_text())["sha256"]}))
        elif manifest == "empty":
            path.write_text("")
        elif manifest == "deleted":
            path.unlink()
    before = tree(tmp_path)
    for held, kind in permutations(FILES_OF_RELEASE_ONE, 2):
        with pytest.raises(InputError, match=f"holds your {held}, which no {kind} may"):
            write(tmp_path / held, {"result.json": "new"}, kind, overwrite=True)
    assert tree(tmp_path) == before
    for kind, names in FILES_OF_RELEASE_ONE.items():
        write(tmp_path / kind, {names[0]: "new"}, kind, overwrite=True)
        assert contents(tmp_path / kind)[names[0]] == "new"


def test_an_input_is_spared_however_it_is_spelt(tmp_path, monkeypatch):
    out = tmp_path / "out"
    write(out, {"result.json": "old", "stale.raw": "old"})
    (out / "report.html").write_text("an input, and in the way")
    (out / "scan.nii").write_text("an input, and not in the way")
    (tmp_path / "link").symlink_to(out)
    (tmp_path / "scan.nii").symlink_to(out / "stale.raw")
    (tmp_path / "scan.mhd").write_text("ElementDataFile = out/stale.raw\n")
    monkeypatch.chdir(tmp_path)
    before = tree(out)
    for spelt in (out, Path("link"), Path("new/../out")):
        for source in ("out", "link/.", "out/../link/stale.raw", "scan.nii", "scan.mhd", out / "report.html"):
            with pytest.raises(InputError, match="is an input"):
                write(spelt, {"report.html": "new"}, overwrite=True, inputs=[None, [source]])
    assert tree(out) == before
    write(out, {"report.html": "new"}, overwrite=True, inputs=[out / "scan.nii"])
    assert contents(out)["scan.nii"] == "an input, and not in the way"


@pytest.mark.parametrize("keep_earlier", [False, True])
def test_whichever_move_fails_the_earlier_files_stay(tmp_path, monkeypatch, keep_earlier):
    write(tmp_path, {"result.json": "old", "measurements.csv": "old", "report.html": "old"})
    (tmp_path / "report.html").write_text("mine")
    monkeypatch.setattr(held_files, "WAITS_S", (0, 0))
    before, rename = tree(tmp_path), Path.rename
    new = dict.fromkeys(["result.json", "measurements.csv", "report.html"], "new")
    for failing in range(8 + keep_earlier):

        def refusing(source, target, moves={}, failing=failing):  # noqa: B006
            if moves.setdefault((source, target), len(moves)) == failing:
                raise PermissionError(13, "The file is open in another program")
            return rename(source, target)

        monkeypatch.setattr(Path, "rename", refusing)
        with pytest.raises(PermissionError, match="the earlier files stay"):
            write(tmp_path, new, overwrite=True, keep_earlier=keep_earlier)
        assert tree(tmp_path) == before


@pytest.mark.parametrize("moves", [0, 2, 5])
def test_the_next_command_undoes_a_killed_one(tmp_path, moves):
    write(tmp_path, {"result.json": "old", "report.html": "old"})
    before = tree(tmp_path)
    command = [sys.executable, "-c", KILLED_WRITER, tmp_path, str(moves)]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == 9
    assert (tmp_path / "result.json").exists() == (moves == 0)
    with pytest.raises(InputError, match="not empty"):
        write(tmp_path, {})
    assert tree(tmp_path) == before


def test_leftovers_go_unless_their_writer_may_live(tmp_path):
    recent, *dead = (tmp_path / f".unfinished-{name}" for name in ("1.elsewhere", "2.elsewhere", "3"))
    for folder in (recent, *dead):
        folder.mkdir()
    os.utime(dead[0], (0, 0))
    with staged(tmp_path / "slow", Output.RESULT, overwrite=False) as folder:
        (folder / "result.json").write_text("slow")
        write(tmp_path / "quick", {})
    assert {path.name for path in tmp_path.iterdir()} == {"slow", "quick", recent.name}
    assert contents(tmp_path / "slow") == {"result.json": "slow"}


def test_tables_tell_excel_their_encoding(tmp_path):
    write_table(tmp_path / "table.csv", [{"case": "Müller"}], ["case"])
    assert (tmp_path / "table.csv").read_bytes() == b"\xef\xbb\xbfcase\r\nM\xc3\xbcller\r\n"


def test_users_names_become_distinct_plain_file_names():
    names = ["liver", "Liver", "../up", "a/b", "a_b", "CON", "", "肝臓", "x" * 400, "tumour 1"]
    stems = safe_stems(names)
    assert len({stem.casefold() for stem in stems.values()}) == len(names)
    assert not any(
        set(stem) & set("/\\.:") or len(stem) > 120 or stem in ("CON", "") for stem in stems.values()
    )
    assert [stems[name] for name in ("肝臓", "tumour 1", "a_b")] == ["肝臓", "tumour 1", "a_b"]
