"""The demo's phantoms, as a user would have them: in files, and as DICOM."""

from unittest.mock import patch

import numpy as np

from SegmentationUncertaintyLib.images.cine import Cine
from SegmentationUncertaintyLib.images.nrrd_files import write_image
from SegmentationUncertaintyLib.studies import brain
from SegmentationUncertaintyLib.studies.cardiac import phantom
from Testing.images.dicom_series import cine_series, save

CONTRACTIONS = (0, 0.2, 0.6, 0.9, 1, 0.9, 0.6, 0.35, 0.25, 0.2, 0.15, 0.05)
FRAME_MS = 70.0


def write_all(folder):
    write_scans(brain.STUDY.phantom().scans, folder / "phantom brain")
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


def write_scans(scans, folder):
    folder.mkdir(parents=True)
    for role, scan in scans.items():
        write_image(scan, folder / f"{role}.nrrd")
