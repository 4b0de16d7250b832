"""The files of an export: a folder at any depth, or a zip, which is read in place and never unpacked."""

import io
import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from SegmentationUncertaintyLib.core.errors import InputError

MAX_FILES = 50_000
MAX_MEMBER_BYTES = 4 * 2**30
MAX_ARCHIVE_BYTES = 32 * 2**30
# Python unpacks the other methods without a limit on what one read may return.
BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
ENCRYPTED = 0x1
READ_BYTES = 2**16

Stamp = tuple[int, ...]


@dataclass(frozen=True)
class Member:
    """A file in a zip, with as much of `Path` as the readers use."""

    archive: Path
    stamp: Stamp
    inner: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.inner.replace("\\", "/")).name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    def with_suffix(self, suffix: str) -> "Member":
        return Member(self.archive, self.stamp, self.inner.removesuffix(self.suffix) + suffix)

    def open(self, mode: str = "rb") -> io.BufferedReader:
        unbuffered: Any = _archive(self.archive, self.stamp).open(self.inner)
        return io.BufferedReader(unbuffered)

    def __str__(self) -> str:
        return f"{self.archive}/{self.inner}"


File = Path | Member


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def is_hidden(name: str) -> bool:
    """Tell what a file browser or a zip tool leaves beside the files."""
    return name.startswith(("._", "__MACOSX"))


def files_in(path: Path) -> list[File]:
    """List a folder or a zip in order. Any other file stands for itself."""
    if is_zip(path):
        return list(_members(path))
    if not path.is_dir():
        return [path]
    files = list(islice(_walk(path), MAX_FILES + 1))
    _check_count(len(files))
    return list(map(Path, sorted(files)))


def zipped_files(files: list[File]) -> list[File]:
    """List what the zips among `files` hold, as where an archive packs each series on its own."""
    members: list[File] = []
    for file in files:
        if isinstance(file, Path) and is_zip(file):
            members += _members(file)
            _check_count(len(members))
    return members


def stamp_of(file: File) -> Stamp:
    """Return what changes whenever the file does."""
    if isinstance(file, Member):
        return file.stamp
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def on_disk(file: File) -> Path:
    return file.archive if isinstance(file, Member) else file


def _walk(folder: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, _, names in os.walk(folder, onerror=refuse):
        paths = (f"{parent}{os.sep}{name}" for name in names if not is_hidden(name))
        yield from filter(os.path.isfile, paths)


def _check_count(count: int) -> None:
    if count > MAX_FILES:
        raise InputError(f"it holds more than {MAX_FILES:,} files. Give the folder of one series or study.")


def _members(path: Path) -> Iterator[Member]:
    stamp = stamp_of(path)
    entries = [entry for entry in _archive(path, stamp).infolist() if not entry.is_dir()]
    _check_count(len(entries))
    sizes = [entry.file_size for entry in entries]
    if sum(sizes) > MAX_ARCHIVE_BYTES or max(sizes, default=0) > MAX_MEMBER_BYTES:
        raise InputError(
            f"it would unpack to {sum(sizes) / 2**30:.0f} GiB, but the limit is {MAX_ARCHIVE_BYTES >> 30} "
            f"GiB, and {MAX_MEMBER_BYTES >> 30} GiB for one file. Give a zip of one study."
        )
    if any(entry.flag_bits & ENCRYPTED for entry in entries):
        raise InputError("it is a zip with a password. Unpack it, and give the folder.")
    if any(entry.compress_type not in BOUNDED_METHODS for entry in entries):
        raise InputError("it is a zip with an unusual compression. Unpack it, and give the folder.")
    members = (Member(path, stamp, name) for name in sorted(entry.filename for entry in entries))
    return (member for member in members if not is_hidden(member.name))


class _Unheld(io.RawIOBase):
    """A file that is open only during each read, since on Windows nobody can move or delete an open one."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as stream:
            self._path, self._position, self._size = path, 0, stream.seek(0, io.SEEK_END)

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._path.open("rb") as stream:
            stream.seek(self._position)
            self._position += (count := stream.readinto(buffer))
        return count


@lru_cache(maxsize=1)
def _archive(path: Path, stamp: Stamp) -> zipfile.ZipFile:
    """Remember the list of members, which is too slow to read again for each of them."""
    return zipfile.ZipFile(io.BufferedReader(_Unheld(path), READ_BYTES))
