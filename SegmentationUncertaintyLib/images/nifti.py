"""NIfTI-1 and NIfTI-2.

Read here because ITK fills a truncated file with zeros, replaces NaN and has no NIfTI-2, and because
importing nibabel takes longer than reading a study.
"""

import gzip
import io
import math
from pathlib import Path
from typing import Final

import numpy as np

from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.images.header import (
    MAX_SHEAR_DEGREES,
    NOT_SCALAR,
    Header,
    check_size,
    is_invertible,
    orthogonal_grid,
    shear_degrees,
)
from SegmentationUncertaintyLib.images.voxels import read_array, rescaled

# Each field's type and offset, by the size of the header, from nifti1.h and nifti2.h.
LAYOUTS = {
    348: {
        "dim": ("8i2", 40),
        "datatype": ("i2", 70),
        "pixdim": ("8f4", 76),
        "vox_offset": ("f4", 108),
        "scl": ("2f4", 112),
        "xyzt_units": ("u1", 123),
        "qform_code": ("i2", 252),
        "sform_code": ("i2", 254),
        "quatern": ("3f4", 256),
        "qoffset": ("3f4", 268),
        "srow": ("(3,4)f4", 280),
        "magic": ("S3", 344),
    },
    540: {
        "magic": ("S3", 4),
        "datatype": ("i2", 12),
        "dim": ("8i8", 16),
        "pixdim": ("8f8", 104),
        "vox_offset": ("i8", 168),
        "scl": ("2f8", 176),
        "qform_code": ("i4", 344),
        "sform_code": ("i4", 348),
        "quatern": ("3f8", 352),
        "qoffset": ("3f8", 376),
        "srow": ("(3,4)f8", 400),
        "xyzt_units": ("i4", 500),
    },
}
TYPES = {
    2: "u1",
    4: "i2",
    8: "i4",
    16: "f4",
    64: "f8",
    256: "i1",
    512: "u2",
    768: "u4",
    1024: "i8",
    1280: "u8",
}
BYTE_ORDERS: Final = ("<", ">")
MM_PER_UNIT = {1: 1000.0, 3: 0.001}
MS_PER_UNIT = {8: 1000.0, 16: 1.0, 24: 0.001}
SCANNER_SPACE, ALIGNED_SPACE = 1, 2
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0])


def read_header(path: Path) -> Header:
    fields, byte_order = _read_fields(_part(path, ".img", ".hdr"))
    dimensions = int(fields["dim"][0])
    if not 1 <= dimensions <= 7:
        raise ValueError("dim[0]")
    sizes = fields["dim"][1 : dimensions + 1].tolist()
    columns, rows, slices, volume_count, *components = sizes + [1] * (7 - dimensions)
    if fields["datatype"] not in TYPES or math.prod(components) > 1:
        raise InputError(NOT_SCALAR)
    dtype = np.dtype(byte_order + TYPES[fields["datatype"]])
    check_size(sizes, dtype.itemsize)

    units = int(fields["xyzt_units"])
    affine = _index_to_lps(fields) * MM_PER_UNIT.get(units & 0x07, 1.0)
    grid = orthogonal_grid((slices, rows, columns), affine[:, :3], affine[:, 3])
    frame_ms = float(fields["pixdim"][4]) * MS_PER_UNIT.get(units & 0x38, math.nan)

    def read_voxels() -> np.ndarray:
        # Some writers leave the offset at zero in a single file, where voxels follow the header.
        earliest = fields.dtype.itemsize if fields["magic"].startswith(b"n+") else 0
        with _open(_part(path, ".hdr", ".img")) as stream:
            stream.seek(max(int(fields["vox_offset"]), earliest))
            stored = read_array(stream, (volume_count, *grid.shape), dtype)
        slope, intercept = np.nan_to_num(fields["scl"], posinf=0, neginf=0)
        return rescaled(stored, slope, intercept) if slope else stored

    return Header(grid, volume_count, read_voxels, np.arange(volume_count) * frame_ms)


def _part(path: Path, other_suffix: str, suffix: str) -> Path:
    """Return the wanted half of a .hdr and .img pair, or `path` itself."""
    if path.suffix.lower() != other_suffix:
        return path
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def _open(path: Path) -> io.BufferedIOBase:
    with path.open("rb") as stream:
        compressed = stream.read(2) == b"\x1f\x8b"
    return gzip.open(path) if compressed else path.open("rb")


def _read_fields(path: Path) -> tuple[np.void, str]:
    with _open(path) as stream:
        start = stream.read(544).ljust(544, b"\0")
    for byte_order in BYTE_ORDERS:
        size = int(np.frombuffer(start, byte_order + "i4", 1)[0])
        if size in LAYOUTS:
            formats, offsets = zip(*LAYOUTS[size].values(), strict=True)
            layout = np.dtype(
                {"names": list(LAYOUTS[size]), "formats": formats, "offsets": offsets, "itemsize": size + 4}
            )
            fields = np.frombuffer(start, layout.newbyteorder(byte_order), 1)[0]
            if fields["magic"] in (b"n+1", b"ni1", b"n+2", b"ni2"):
                return fields, byte_order
    raise InputError(
        "it has no whole NIfTI header: it is damaged, or in another format such as Analyze. "
        "Export it again as NIfTI or NRRD."
    )


def _index_to_lps(fields: np.void) -> np.ndarray:
    """Choose among the sform, the qform and pixdim, as ITK and thus Slicer do wherever they are right."""
    pixdim = np.nan_to_num(np.abs(fields["pixdim"][1:4].astype(float)), posinf=0)
    if fields["dim"][0] < 3:
        pixdim[2] = 1
    has_qform = fields["qform_code"] > 0
    qform = RAS_TO_LPS @ _qform(fields, pixdim) if has_qform else np.eye(3, 4) * [*pixdim, 0]
    sform = RAS_TO_LPS @ fields["srow"]
    if fields["sform_code"] <= 0 or not is_invertible(sform[:, :3]):
        return qform

    sform_spacing = np.linalg.norm(sform[:, :3], axis=0)
    same_spacing = np.allclose(sform_spacing, pixdim, rtol=2e-3)
    sheared = shear_degrees(sform[:, :3]) > MAX_SHEAR_DEGREES
    # Writers leave a size that they do not set at 0 or 1.
    only_sform_has_size = not same_spacing and (np.allclose(pixdim, 1) or not (pixdim > 0).all())
    if only_sform_has_size and not (has_qform and fields["sform_code"] > ALIGNED_SPACE):
        return sform
    # An sform of another space may stretch the patient. A qform that is only its copy, less the shear that
    # a qform cannot hold, is no better.
    is_copy = np.allclose(sform, qform, atol=1e-3) or (sheared and np.allclose(sform[:, 3], qform[:, 3]))
    if has_qform and fields["sform_code"] != SCANNER_SPACE and not is_copy:
        return qform
    if same_spacing or sheared:
        return sform
    if np.allclose(sform_spacing, 1, rtol=2e-3):
        return sform * [*(pixdim / sform_spacing), 1]
    sform_text, pixdim_text = ("×".join(f"{size:.4g}" for size in one) for one in (sform_spacing, pixdim))
    raise InputError(
        f"its header gives two voxel sizes, {sform_text} in the sform and {pixdim_text} in pixdim. "
        "Correct the wrong one, or convert the original scan again."
    )


def _qform(fields: np.void, pixdim: np.ndarray) -> np.ndarray:
    vector = fields["quatern"].astype(float)
    scalar_squared = 1 - vector @ vector
    # As in nifti1_io.c: what is left of a half turn after rounding to 32 bits counts as zero.
    a = math.sqrt(scalar_squared) if scalar_squared > 1e-7 else 0.0
    b, c, d = vector if a else vector / np.linalg.norm(vector)
    cross = np.array([[0, -d, c], [d, 0, -b], [-c, b, 0]])
    rotation = np.eye(3) + 2 * a * cross + 2 * cross @ cross
    handedness = -1 if fields["pixdim"][0] < 0 else 1
    return np.column_stack([rotation * pixdim * [1, 1, handedness], fields["qoffset"]])
