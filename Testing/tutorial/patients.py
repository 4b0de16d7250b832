"""The demo's phantoms, as a user would have them: in files, and as DICOM."""

from unittest.mock import patch

import numpy as np

from SegmentationUncertaintyLib.core.cine import Cine
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from SegmentationUncertaintyLib.studies import brain
from SegmentationUncertaintyLib.studies.cardiac import phantom
from SegmentationUncertaintyLib.studies.phantom import RADII_MM, make_phantom
from Testing.images.dicom_series import cine_series, save

CONTRACTIONS = (0, 0.2, 0.6, 0.9, 1, 0.9, 0.6, 0.35, 0.25, 0.2, 0.15, 0.05)
FRAME_MS = 70.0
GROWTH = 1.2
# Of its oedema, and of its enhancing core.
NODULE_RADII_MM = (10, 7)


def write_all(folder):
    write_scans(brain.STUDY.phantom().scans, folder / "phantom brain")
    write_scans(later_brain(), folder / "phantom later")
    for seed in range(3):
        write_scans(phantom.make_heart(seed).scans, folder / "hearts" / f"phantom{seed + 1}")
    relaxed, contracted = np.array(list(phantom.SHAPES_MM.values()))
    shapes = {frame: relaxed + share * (contracted - relaxed) for frame, share in enumerate(CONTRACTIONS)}
    with patch.dict(phantom.SHAPES_MM, shapes):
        scans = phantom.make_heart().scans
    cine = Cine(
        np.array([scans[frame].voxels for frame in shapes]), phantom.GRID, FRAME_MS * np.array([*shapes])
    )
    tags = {"PatientName": "Phantom^Heart", "PatientID": "1", "SeriesDescription": "short axis"}
    save(cine_series(cine, **tags), folder / "dicom")


def later_brain():
    """The tumour has grown, and a nodule has appeared in the other hemisphere."""
    with patch.dict(RADII_MM, {part: GROWTH * radius_mm for part, radius_mm in RADII_MM.items()}):
        later = make_phantom(seed=1)
    grid = later.scans["t1c"].grid
    centre = np.argwhere(later.truth["tumor_core"]).mean(axis=0)
    centre[2] = grid.shape[2] - centre[2]
    distance_mm = np.linalg.norm(
        (np.moveaxis(np.indices(grid.shape), 0, -1) - centre) * grid.spacing_mm, axis=-1
    )
    core, whole = later.truth["tumor_core"], later.truth["whole_tumor"]
    for scan in later.scans.values():
        for tissue, radius_mm in zip(
            (whole & ~core, later.truth["enhancing_tumor"]), NODULE_RADII_MM, strict=True
        ):
            share = np.clip(radius_mm + 0.5 - distance_mm, 0, 1)
            scan.voxels[:] = scan.voxels + share * (np.median(scan.voxels[tissue]) - scan.voxels)
    return later.scans


def write_scans(scans, folder):
    folder.mkdir(parents=True)
    for role, scan in scans.items():
        write_image(scan, folder / f"{role}.nrrd")
