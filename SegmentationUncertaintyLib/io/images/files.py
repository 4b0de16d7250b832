"""Read a scan, whatever its format, or refuse it with the reason."""

from functools import partial
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.images.formats import header_reader, refusing
from SegmentationUncertaintyLib.io.images.header import SINGLE_SLICE, Header

PHASE_MS = (1, 1000)


def read_image(path: Path | str) -> Image:
    """Read one 3D volume from a NIfTI, NRRD or MetaImage file, a DICOM folder or a multi-frame DICOM file.

    Voxels keep their stored order, with slope and intercept applied. NaN and infinities are kept.
    """
    with refusing(Path(path)):
        return as_image(read_header(Path(path)), str(path))


def read_cine(path: Path | str) -> Cine:
    """Read a cine stack from DICOM, or from a 4D NIfTI, NRRD or MetaImage file."""
    with refusing(Path(path)):
        return as_cine(read_header(Path(path), cine=True), str(path))


def as_image(header: Header, name: str) -> Image:
    _require_slices(header)
    require_one_volume(header)
    return Image(header.read()[0], header.grid, name, header.is_oriented)


def as_cine(header: Header, name: str) -> Cine:
    _require_slices(header)
    if header.volume_count == 1:
        raise InputError(
            "it holds one 3D volume, so it is no cine. Give all phases in one 4D file, or the ED and ES "
            "volumes separately."
        )
    return Cine(
        header.read(),
        header.grid,
        _heartbeat_times_ms(header),
        name,
        header.beats_per_minute,
        header.is_oriented,
    )


def read_header(path: Path, *, cine: bool = False) -> Header:
    """Read and check a header. `cine` says what to look for among the series of a DICOM folder."""
    if reader := header_reader(path):
        return reader(path)
    # Imported here because pydicom takes longer to import than a NIfTI study takes to read.
    from SegmentationUncertaintyLib.io.images import stacks
    from SegmentationUncertaintyLib.io.images.dicom import pixels

    stack = stacks.find_stack(path, cine=cine)
    read_voxels = partial(pixels.read_voxels, stack)
    return Header(
        stack.grid,
        len(stack.frames),
        read_voxels,
        stack.times_ms,
        beats_per_minute=stack.beats_per_minute,
        notes=stack.notes,
    )


def require_one_volume(header: Header) -> None:
    if header.volume_count > 1:
        raise InputError(
            f"it holds {header.volume_count} volumes (a 4D image), but one 3D volume is needed. "
            "Save the wanted volume on its own, or give a cine study as the cine input."
        )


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
