"""Read a scan, whatever its format, or refuse it with the reason."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from nrrd import NRRDError

from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.images import metaimage, nifti, nrrd_files
from SegmentationUncertaintyLib.images.header import Header
from SegmentationUncertaintyLib.images.image import Image

HEADER_READERS = {
    (".nii", ".nii.gz", ".hdr", ".img"): nifti.read_header,
    (".nrrd", ".nhdr"): nrrd_files.read_header,
    (".mha", ".mhd"): metaimage.read_header,
}
DAMAGE = (EOFError, ValueError, LookupError, ArithmeticError, NRRDError, zlib.error, gzip.BadGzipFile)


def read_image(path: Path) -> Image:
    """Read one 3D volume from a NIfTI, NRRD or MetaImage file, a DICOM folder or a multi-frame DICOM file.

    Voxels keep their stored order, with slope and intercept applied. NaN and infinities are kept.
    """
    with refusing(path):
        header = read_header(path)
        _require_slices(header)
        if header.volume_count > 1:
            raise InputError(
                f"it holds {header.volume_count} volumes (a 4D image), but one 3D volume is needed. "
                "Save the wanted volume on its own, or give a cine study as the cine input."
            )
        return Image(_native(header.read_voxels())[0], header.grid, str(path))


def read_header(path: Path) -> Header:
    if not path.exists():
        raise InputError("there is no such file or folder. Check the path.")
    for suffixes, reader in HEADER_READERS.items():
        if path.name.lower().endswith(suffixes) and path.is_file():
            return reader(path)
    raise InputError("it is no NIfTI, NRRD or MetaImage file.")


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading `path` into a refusal that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except DAMAGE as error:
        raise InputError(f"{path}: it is truncated or damaged. Copy or export it again.") from error
    except OSError as error:
        raise InputError(
            f"{path}: {Path(error.filename or path).name} cannot be read ({error.strerror or error}). "
            "Check that it is there, whole and readable."
        ) from error


def _require_slices(header: Header) -> None:
    if min(header.grid.shape) == 1:
        raise InputError(
            "it is a single slice, but a 3D volume is needed. Give the whole series: for DICOM, its folder."
        )


def _native(voxels: np.ndarray) -> np.ndarray:
    return np.require(voxels, voxels.dtype.newbyteorder("="), ["C", "W", "A"])
