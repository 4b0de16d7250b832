import zipfile

import pytest

from SegmentationUncertaintyLib import InputError, read_image
from SegmentationUncertaintyLib.io.images import archives
from Testing.images.dicom_series import save, series
from Testing.images.volumes import numbered


def zipped(tmp_path, prefix="", method=zipfile.ZIP_DEFLATED):
    (tmp_path / "export").mkdir()
    path = tmp_path / "export" / "scan.ZIP"
    with zipfile.ZipFile(path, "w", method) as archive:
        for file in save(series(numbered()), tmp_path / "files").iterdir():
            archive.writestr(prefix + file.name, file.read_bytes())
            archive.writestr(f"__MACOSX/._{file.name}.dcm", b"")
    return path


@pytest.mark.parametrize("prefix", ["../", "a\\b\\", "Müller 患者/"])
def test_the_names_in_a_zip_are_never_used_as_paths(tmp_path, prefix):
    path = zipped(tmp_path, prefix)
    before = set(tmp_path.rglob("*"))
    assert (read_image(path).voxels == numbered().voxels).all()
    assert (read_image(path.parent).voxels == numbered().voxels).all()
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("MAX_FILES", "more than 4 files"),
        ("MAX_ARCHIVE_BYTES", "would unpack"),
        ("MAX_MEMBER_BYTES", "would unpack"),
    ],
)
def test_a_zip_beyond_the_limits_is_refused(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(archives, limit, 4)
    with pytest.raises(InputError, match=cause):
        read_image(zipped(tmp_path))


def test_a_zip_that_cannot_be_read_names_the_cause(tmp_path):
    path = zipped(tmp_path, method=zipfile.ZIP_BZIP2)
    whole = path.read_bytes()
    flags = whole.index(b"PK\1\2") + 8
    locked = whole[:flags] + b"\1" + whole[flags + 1 :]
    for content, cause in ((whole, "unusual compression"), (whole[:-99], "truncated"), (locked, "password")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            read_image(path)
