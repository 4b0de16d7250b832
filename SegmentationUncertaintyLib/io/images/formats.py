"""Which reader a file's name asks for, and the refusal for whatever goes wrong in reading."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from isal import isal_zlib
from nrrd import NRRDError

from SegmentationUncertaintyLib.core.errors import InputError, Reason, private
from SegmentationUncertaintyLib.io.held_files import remedy_for
from SegmentationUncertaintyLib.io.images import metaimage, nifti, nrrd_files
from SegmentationUncertaintyLib.io.images.archives import File
from SegmentationUncertaintyLib.io.images.header import Header

HEADER_READERS: dict[tuple[str, ...], Callable[[Any], Header]] = {
    (".nii", ".nii.gz", ".hdr", ".img"): nifti.read_header,
    (".nrrd", ".nhdr"): nrrd_files.read_header,
    (".mha", ".mhd"): metaimage.read_header,
}
# ITK raises RuntimeError, and nibabel and gzip an OSError that has no number.
LIBRARY_ERRORS = (RuntimeError, OSError, NRRDError, zlib.error, isal_zlib.error, zipfile.BadZipFile)
DAMAGE: Any = (EOFError, ValueError, LookupError, ArithmeticError, *LIBRARY_ERRORS)


def header_reader(file: File) -> Callable[[Any], Header] | None:
    """Return the reader of a file that is not DICOM. Only NIfTI can be read within a zip."""
    for suffixes, reader in HEADER_READERS.items():
        if file.name.lower().endswith(suffixes):
            is_readable = file.is_file() if isinstance(file, Path) else reader is nifti.read_header
            return reader if is_readable else None
    return None


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading `path` into a refusal that names it."""
    try:
        yield
    except InputError as error:
        error.args = (Reason.of(path, ": ", error.reason),)
        raise error from None
    except DAMAGE as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(
                path,
                ": ",
                private(Path(error.filename or path).name),
                f" cannot be read ({error.strerror}). ",
                remedy_for(error, "Check that it is there, whole and readable."),
            ) from error
        raise InputError(path, ": it is truncated or damaged. Copy or export it again.") from error
