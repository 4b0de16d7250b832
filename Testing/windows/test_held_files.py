"""Files that another program has open, and files that we must not keep open."""

import errno
import shutil
import threading
import time
from contextlib import ExitStack, closing

import psutil
import pytest

from SegmentationUncertaintyLib import InputError, read_cohort, read_image, run_cohort
from SegmentationUncertaintyLib.cli.main import main
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.cases.nesting import tree_of
from SegmentationUncertaintyLib.io.child.worker import Worker
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.io.results.folder import Manifest, Output, read_manifest, staged
from SegmentationUncertaintyLib.io.results.reading import read_sampled
from SegmentationUncertaintyLib.io.typed_tables import read_text
from SegmentationUncertaintyLib.workflows.cohort.folder import save_json
from Testing.cohort.scripted import analyse, runs, table, write_cases
from Testing.images.dicom_series import save, series
from Testing.images.volumes import assert_same, numbered
from Testing.results.test_folder import contents, write

ADVICE = "Close it in any program that has it open"


@pytest.mark.parametrize("readable", [True, False])
def test_a_cohort_resumes_while_a_table_is_open(tmp_path, held, readable):
    source, out = write_cases(tmp_path / "cases", a={}), tmp_path / "out"
    run_cohort("brain", source, out=out, analysis=analyse)
    write_cases(source, b={})
    with (
        held(out / "values.csv", readable=readable),
        pytest.raises(PermissionError, match=r"results are saved.*values\.csv"),
    ):
        run_cohort("brain", source, out=out, analysis=analyse)
    assert list(read_cohort(out).entries) == ["a", "b"]
    assert [row["case"] for row in table(out / "values.csv")] == ["a"]
    run_cohort("brain", source, out=out, analysis=analyse)
    assert [row["case"] for row in table(out / "values.csv")] == ["a", "b"]
    assert [len(runs(source / name)) for name in "ab"] == [1, 1]


@pytest.mark.parametrize("reader", ["an image", "a cohort's cases"])
def test_a_zip_can_be_moved_once_it_was_read(tmp_path, reader):
    shutil.make_archive(tmp_path / "cases" / "scan", "zip", save(series(numbered()), tmp_path / "files"))
    path = tmp_path / "cases" / "scan.zip"
    if reader == "an image":
        assert_same(read_image(path), numbered())
    else:
        assert tree_of(path).is_scanners
    # Windows tells by refusing the move.
    assert psutil.WINDOWS or str(path) not in [file.path for file in psutil.Process().open_files()]
    assert_same(read_image(path.rename(tmp_path / "moved.zip")), numbered())


@pytest.mark.parametrize(
    ("name", "read"),
    [
        *((name, read_image) for name in ("a.nii.gz", "a.nrrd", "a.mha", "a.zip", "a.dcm")),
        ("cases.csv", read_text),
        ("manifest.json", lambda path: read_manifest(path.parent)),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_remedy(tmp_path, held, name, read):
    (path := tmp_path / name).touch()
    with held(path, readable=False), pytest.raises(InputError, match=f"{name} cannot be .*{ADVICE}"):
        read(path)


def test_a_result_with_a_held_file_is_not_called_damaged(tmp_path, held):
    write_image(image := numbered(), tmp_path / "image.nrrd")
    write_image(Image(image.voxels > 100, image.grid), tmp_path / "mask.nrrd")
    inputs = [f"--{name}={tmp_path / name}.nrrd" for name in ("image", "mask")]
    out = tmp_path / "out"
    assert main(["mask", *inputs, "--out", str(out)]) == 0
    with (
        held(out / "samples.npz", readable=False),
        pytest.raises(InputError, match=rf"cannot be read.*samples\.npz.*{ADVICE}"),
    ):
        read_sampled(out)


def test_the_shell_gives_the_remedy_for_any_held_file(tmp_path, held, capsys):
    write_image(numbered(), path := tmp_path / "flair.nrrd")
    (out := tmp_path / "out").mkdir()
    with held(path, readable=False):
        assert main(["brain", "--flair", str(path), "--out", str(out)]) == 1
    said = capsys.readouterr().err
    assert path.name in said and ADVICE in said


def denied():
    raise PermissionError(errno.EACCES, "Permission denied", "flair.nii")


def test_a_child_process_gives_the_remedy_too():
    with closing(Worker()) as worker:
        worker.start(f"{__name__}:denied", {}, 60)
        while not worker.has_ended():
            time.sleep(0.01)
        with pytest.raises(OSError, match=rf"flair\.nii.*{ADVICE}"):
            worker.outcome()


@pytest.fixture
def scanned(held):
    """Hold a file for a moment, as a virus scanner does."""
    with ExitStack() as stack:
        timer = threading.Timer(0.3, stack.close)

        def scan(path):
            stack.enter_context(held(path, readable=True))
            timer.start()

        yield scan
        timer.join()


def test_a_result_replaces_one_that_a_virus_scanner_looks_at(tmp_path, scanned):
    write(tmp_path, {"result.json": "old"})
    with staged(tmp_path, Output.RESULT, overwrite=True) as folder:
        (folder / "result.json").write_text("new")
        scanned(tmp_path / "result.json")
    assert contents(tmp_path) == {"result.json": "new"}


def test_a_cohorts_record_outwaits_a_virus_scanner(tmp_path, scanned):
    save_json(path := tmp_path / "manifest.json", Manifest({"a": "old"}))
    scanned(path)
    save_json(path, Manifest({"a": "new"}))
    assert read_manifest(tmp_path).sha256 == {"a": "new"} and list(tmp_path.iterdir()) == [path]
