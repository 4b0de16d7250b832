"""Read a scan, whatever its format, or refuse it with the reason."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib
from nrrd import NRRDError

from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.images import metaimage, nifti, nrrd_files
from SegmentationUncertaintyLib.images.cine import Cine
from SegmentationUncertaintyLib.images.header import SINGLE_SLICE, Header
from SegmentationUncertaintyLib.images.image import Image

HEADER_READERS = {
    (".nii", ".nii.gz", ".hdr", ".img"): nifti.read_header,
    (".nrrd", ".nhdr"): nrrd_files.read_header,
    (".mha", ".mhd"): metaimage.read_header,
}
PHASE_MS = (1, 1000)
# ITK raises RuntimeError, and nibabel and gzip an OSError that has no number.
LIBRARY_ERRORS = (RuntimeError, OSError, NRRDError, zlib.error, isal_zlib.error)
DAMAGE: Any = (EOFError, ValueError, LookupError, ArithmeticError, *LIBRARY_ERRORS)


def read_image(path: Path) -> Image:
    """Read one 3D volume from a NIfTI, NRRD or MetaImage file, a DICOM folder or a multi-frame DICOM file.

    Voxels keep their stored order, with slope and intercept applied. NaN and infinities are kept.
    """
    with refusing(path):
        header = read_header(path)
        _require_slices(header)
        require_one_volume(header)
        return Image(header.read()[0], header.grid, str(path))


def read_cine(path: Path) -> Cine:
    """Read a cine stack from DICOM, or from a 4D NIfTI, NRRD or MetaImage file."""
    with refusing(path):
        header = read_header(path, cine=True)
        _require_slices(header)
        if header.volume_count == 1:
            raise InputError(
                "it holds one 3D volume, so it is no cine. Give all phases in one 4D file, or the ED and ES "
                "volumes separately."
            )
        return Cine(
            header.read(), header.grid, _heartbeat_times_ms(header), str(path), header.beats_per_minute
        )


def read_header(path: Path, *, cine: bool = False) -> Header:
    """Read and check a header. `cine` says what to look for among the series of a DICOM folder."""
    for suffixes, reader in HEADER_READERS.items():
        if path.name.lower().endswith(suffixes) and path.is_file():
            return reader(path)
    # Imported here because pydicom takes longer to import than a NIfTI study takes to read.
    from SegmentationUncertaintyLib.images.dicom import pixels, stacks

    stack = stacks.find_stack(path, cine=cine)
    read = partial(pixels.read_voxels, stack)
    return Header(
        stack.grid, len(stack.frames), read, stack.times_ms, beats_per_minute=stack.beats_per_minute
    )


def require_one_volume(header: Header) -> None:
    if header.volume_count > 1:
        raise InputError(
            f"it holds {header.volume_count} volumes (a 4D image), but one 3D volume is needed. "
            "Save the wanted volume on its own, or give a cine study as the cine input."
        )


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading `path` into a refusal that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except DAMAGE as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(
                f"{path}: {Path(error.filename or path).name} cannot be read ({error.strerror}). "
                "Check that it is there, whole and readable."
            ) from error
        raise InputError(f"{path}: it is truncated or damaged. Copy or export it again.") from error


def _require_slices(header: Header) -> None:
    if min(header.grid.shape) == 1:
        raise InputError(SINGLE_SLICE)


def _heartbeat_times_ms(header: Header) -> np.ndarray | None:
    """Return the times unless they are placeholders, such as the one second a frame that converters write."""
    times_ms = header.times_ms
    if times_ms is None or len(times_ms) != header.volume_count:
        return None
    steps_ms = np.diff(times_ms)
    return times_ms if (steps_ms > 0).all() and PHASE_MS[0] < steps_ms.mean() < PHASE_MS[1] else None
