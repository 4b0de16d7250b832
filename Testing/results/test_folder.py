import pytest

from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.results.folder import staged
from SegmentationUncertaintyLib.results.names import safe_stems


def write(out, files, *, overwrite=False):
    with staged(out, overwrite=overwrite) as folder:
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
        with pytest.raises(type(failure)), staged(tmp_path / name, overwrite=True) as folder:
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


def test_users_names_become_distinct_plain_file_names():
    names = ["liver", "Liver", "../up", "a/b", "a_b", "CON", "", "肝臓", "x" * 400, "tumour 1"]
    stems = safe_stems(names)
    assert len({stem.casefold() for stem in stems.values()}) == len(names)
    assert not any(
        set(stem) & set("/\\.:") or len(stem) > 120 or stem in ("CON", "") for stem in stems.values()
    )
    assert [stems[name] for name in ("肝臓", "tumour 1", "a_b")] == ["肝臓", "tumour 1", "a_b"]
