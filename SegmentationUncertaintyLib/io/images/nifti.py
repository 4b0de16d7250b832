"""NIfTI-1 and NIfTI-2, read by nibabel: ITK pads a truncated file, replaces NaN and has no NIfTI-2."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from isal import igzip

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.images.archives import File
from SegmentationUncertaintyLib.io.images.header import (
    MAX_SHEAR_DEGREES,
    NOT_SCALAR,
    Header,
    check_size,
    is_invertible,
    orthogonal_grid,
    rescaled,
    shear_degrees,
)
from SegmentationUncertaintyLib.io.input_files import MOST_HEADER_BYTES

MM_PER_UNIT = {1: 1000.0, 3: 0.001}
MS_PER_UNIT = {8: 1000.0, 16: 1.0, 24: 0.001}
SCANNER_SPACE, ALIGNED_SPACE = 1, 2
RAS_TO_LPS = np.eye(3, 4) * [-1, -1, 1, 0]


def read_header(path: File) -> Header:
    # Imported here because it takes longer than reading a study in another format.
    import nibabel

    with _open(_part(path, ".img", ".hdr")) as stream:
        start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    kind = next(
        (kind for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header) if kind.may_contain_header(start)),
        None,
    )
    if kind is None:
        raise InputError(
            "it has no whole NIfTI header: it is damaged, or in another format such as Analyze. "
            "Export it again as NIfTI or NRRD."
        )
    # nibabel's checks would repair a header, and so make up a voxel size that it lacks.
    header: Any = kind(start[: kind.sizeof_hdr], check=False)
    sizes, dtype = header.get_data_shape(), header.get_data_dtype()
    columns, rows, slices, volume_count, *components = list(sizes) + [1] * 3
    if dtype.kind not in "iuf" or dtype.itemsize > 8 or math.prod(components) > 1:
        raise InputError(NOT_SCALAR)
    check_size(sizes, dtype.itemsize)

    units = int(header["xyzt_units"])
    affine = affine_lps_mm(header)
    grid = orthogonal_grid((slices, rows, columns), affine[:, :3], affine[:, 3])
    frame_ms = float(header["pixdim"][4]) * MS_PER_UNIT.get(units & 0x38, math.nan)

    def read_voxels() -> np.ndarray:
        # Some writers leave the offset at zero in a single file, where voxels follow the header.
        earliest = header.single_vox_offset if header["magic"] == header.single_magic else 0
        with _open(_part(path, ".hdr", ".img")) as stream:
            offset = max(header.get_data_offset(), earliest)
            stored = nibabel.volumeutils.array_from_file(
                (volume_count, *grid.shape), dtype, stream, offset, "C", mmap=False
            )
            stream.read(1)  # gzip verifies its checksum only on reaching the end.
        slope, intercept = np.nan_to_num([header["scl_slope"], header["scl_inter"]], posinf=0, neginf=0)
        return rescaled(stored, slope, intercept) if slope else stored

    def read_extensions() -> list[bytes]:
        with _open(_part(path, ".img", ".hdr")) as stream, suppress(nibabel.spatialimages.HeaderDataError):
            start = io.BytesIO(stream.read(min(max(header.get_data_offset(), 0), MOST_HEADER_BYTES)))
            if len(start.getvalue()) > header.single_vox_offset:
                return [extension.content for extension in kind.from_fileobj(start, check=False).extensions]
        return []

    times_ms = np.arange(volume_count) * frame_ms
    is_oriented = bool(header["qform_code"] > 0 or header["sform_code"] > 0)
    return Header(
        grid, volume_count, read_voxels, times_ms, read_extensions=read_extensions, is_oriented=is_oriented
    )


def affine_lps_mm(header: Any) -> np.ndarray:
    """Return the 3×4 affine from (i, j, k, 1)."""
    return _index_to_lps(header) * MM_PER_UNIT.get(int(header["xyzt_units"]) & 0x07, 1.0)


def _part(path: File, other_suffix: str, suffix: str) -> File:
    """Return the wanted half of a .hdr and .img pair, or `path` itself."""
    if path.suffix.lower() != other_suffix:
        return path
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


@contextmanager
def _open(path: File) -> Iterator[io.BufferedIOBase]:
    with path.open("rb") as stream:
        yield igzip.open(stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream


def _index_to_lps(header: Any) -> np.ndarray:
    """Choose among the sform, the qform and pixdim, as ITK and thus Slicer do wherever they are right."""
    pixdim = np.nan_to_num(np.abs(header["pixdim"][1:4].astype(float)), posinf=0)
    if header["dim"][0] < 3:
        pixdim[2] = 1
    # nibabel refuses signs that are unset, and a half turn that was rounded up, which other programs read.
    header["pixdim"][:4] = -1 if header["pixdim"][0] < 0 else 1, *pixdim
    quaternion = {key: float(header[key]) for key in ("quatern_b", "quatern_c", "quatern_d")}
    for key, part in quaternion.items():
        header[key] = part / max(math.hypot(*quaternion.values()), 1)
    has_qform = header["qform_code"] > 0
    qform = RAS_TO_LPS @ header.get_qform() if has_qform else np.eye(3, 4) * [*pixdim, 0]
    sform = RAS_TO_LPS @ header.get_sform()
    if header["sform_code"] <= 0 or not is_invertible(sform[:, :3]):
        return qform

    sform_spacing = np.linalg.norm(sform[:, :3], axis=0)
    same_spacing = np.allclose(sform_spacing, pixdim, rtol=2e-3)
    sheared = shear_degrees(sform[:, :3]) > MAX_SHEAR_DEGREES
    # Writers leave a size that they do not set at 0 or 1.
    only_sform_has_size = not same_spacing and (np.allclose(pixdim, 1) or not (pixdim > 0).all())
    if only_sform_has_size and not (has_qform and header["sform_code"] > ALIGNED_SPACE):
        return sform
    # An sform of another space may stretch the patient. A qform that is only its copy, less the shear that
    # a qform cannot hold, is no better.
    is_copy = np.allclose(sform, qform, atol=1e-3) or (sheared and np.allclose(sform[:, 3], qform[:, 3]))
    if has_qform and header["sform_code"] != SCANNER_SPACE and not is_copy:
        return qform
    if same_spacing or sheared:
        return sform
    if np.allclose(sform_spacing, 1, rtol=2e-3):
        return sform * [*(pixdim / sform_spacing), 1]
    sform_text, pixdim_text = ("×".join(f"{size:.4g}" for size in sizes) for sizes in (sform_spacing, pixdim))
    raise InputError(
        f"its header gives two voxel sizes, {sform_text} in the sform and {pixdim_text} in pixdim. "
        "Correct the wrong one, or convert the original scan again."
    )
