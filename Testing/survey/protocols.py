"""Examinations with the vendors' usual descriptions and timings, and the input that each series is."""

import json
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from pydicom import uid

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from Testing.images.dicom_series import save, series

DERIVED = ["DERIVED", "SECONDARY", "MPR"]
AXES = {"axial": (0, 1, 2), "coronal": (1, 0, 2), "sagittal": (2, 0, 1)}


class Scan(NamedTuple):
    """`timing` is ScanningSequence, TR, TE and TI."""

    number: int
    description: str
    timing: tuple = ()
    role: str | None = None
    tags: dict = {}
    step_mm: float = 6
    plane: str = "axial"
    extent_mm: float = 132


GADOLINIUM = {"ContrastBolusAgent": "Gadovist"}
SIEMENS = [
    Scan(1, "AAHead_Scout_64ch-head-coil", ("GR", 3.15, 1.37), plane="sagittal"),
    Scan(2, "AAHead_Scout_64ch-head-coil_MPR_tra", ("GR", 3.15, 1.37), tags={"ImageType": DERIVED}),
    Scan(5, "t1_mprage_sag_p2_iso", ("GR\\IR", 2300, 2.32, 900), "t1", step_mm=2, plane="sagittal"),
    Scan(6, "t2_tirm_tra_dark-fluid", ("SE\\IR", 9000, 81, 2500), "flair"),
    Scan(7, "ep2d_diff_3scan_trace_p2_TRACEW", ("EP", 6400, 98)),
    Scan(
        8, "ep2d_diff_3scan_trace_p2_ADC", ("EP", 6400, 98), tags={"ImageType": ["DERIVED", "PRIMARY", "ADC"]}
    ),
    Scan(9, "t2_fl2d_tra_hemo", ("GR", 620, 19.9)),
    Scan(10, "t2_tse_cor", ("SE", 5000, 100), step_mm=5, plane="coronal"),
    Scan(11, "t2_tse_tra_512", ("SE", 6000, 100), "t2", GADOLINIUM),
    Scan(12, "t1_se_tra KM", ("SE", 500, 8.4), tags=GADOLINIUM),
    Scan(13, "t1_mprage_sag_p2_iso KM", ("GR\\IR", 2300, 2.32, 900), "t1c", GADOLINIUM, 2, "sagittal"),
    Scan(
        14, "t1_mprage_sag_p2_iso KM_MPR_tra", ("GR\\IR", 2300, 2.32, 900), None, {"ImageType": DERIVED}, 1.5
    ),
    Scan(15, "t1_mprage KM_SUB", ("GR\\IR", 2300, 2.32, 900), None, {"ImageType": [*DERIVED, "SUB"]}, 2),
]
GE = [
    Scan(1, "3-Plane Loc SSFSE", ("SE", 700, 80)),
    Scan(2, "ASSET Cal", ("GR", 1.4, 0.5)),
    Scan(3, "Ax DWI b1000", ("EP\\SE", 8000, 81)),
    Scan(4, "Ax T1 FLAIR", ("SE\\IR", 2500, 24, 920), "t1"),
    Scan(5, "Ax T2 PROPELLER", ("RM", 5800, 104, 0)),
    Scan(6, "Ax T2 PROPELLER repeat", ("RM", 5800, 104, 0), "t2"),
    Scan(7, "Sag CUBE T2 FLAIR", ("SE", 6000, 115), "flair", step_mm=2, plane="sagittal"),
    Scan(8, "Ax T2* GRE", ("GR", 600, 20)),
    Scan(9, "Ax 3D SWAN", ("GR", 40, 24), step_mm=2),
    Scan(10, "+C Ax BRAVO", ("GR", 8.2, 3.2, 450), "t1c", step_mm=2),
    Scan(11, "Cor T1 FS +C PITUITARY", ("SE", 500, 12), step_mm=1.5, plane="coronal", extent_mm=30),
    Scan(350, "Apparent Diffusion Coefficient (mm2/s)", ("EP\\SE", 8000, 81)),
]
PHILIPS = [
    Scan(101, "SmartBrain", ("GR", 3.2, 1.5), plane="sagittal"),
    Scan(201, "sT1W_3D_TFE", ("GR", 8.1, 3.7), "t1", step_mm=2),
    Scan(301, "FLAIR longTR", ("IR", 11000, 125, 2800), "flair"),
    Scan(401, "T2W_TSE", ("SE", 3000, 80), "t2"),
    Scan(501, "T2W_FFE", ("GR", 860, 16)),
    Scan(601, "s3DI_MC", ("GR", 23, 3.5), step_mm=1.5, extent_mm=70),
    Scan(701, "sT1W_3D_TFE GADO", ("GR", 8.1, 3.7), "t1c", step_mm=2),
    Scan(801, "T1W_SE GADO", ("SE", 600, 10)),
]
CANON = [
    Scan(1000, "Locator", ("GR", 50, 5)),
    Scan(2000, "Map", ("GR", 160, 4)),
    Scan(3000, "AX T2WI", ("SE", 4500, 105), "t2"),
    Scan(4000, "AX FLAIR", ("IR", 10000, 120, 2600), "flair"),
    Scan(5000, "AX T1WI", ("SE", 550, 15), "t1"),
    Scan(6000, "isoDWI", ("EP", 5000, 90)),
    Scan(7000, "FSBB", ("GR", 29, 20)),
    Scan(8000, "CE 3D FFE", ("GR", 6.2, 2.7, 900), "t1c", step_mm=2),
]
# The descriptions are gone, and the second T1 is known by the agent of the series before it.
ANONYMISED = [
    Scan(1, "", ("GR", 23, 3.5), step_mm=3),
    Scan(2, "", ("SE", 500, 10), "t1"),
    Scan(3, "", ("SE\\IR", 9000, 90, 2500), "flair"),
    Scan(4, "", ("SE\\IR", 4000, 70, 160)),
    Scan(5, "", ("SE", 3000, 14)),
    Scan(6, "", ("SE", 4000, 100), "t2", GADOLINIUM),
    Scan(7, "", ("SE", 500, 10), "t1c"),
]
PROTOCOLS = {"Siemens": SIEMENS, "GE": GE, "Philips": PHILIPS, "Canon": CANON, "anonymised": ANONYMISED}


def expected(scans):
    return {scan.role: str(scan.number) for scan in scans if scan.role}


def stand_in(scan):
    """A few voxels of the scan's extent, each of which holds its series number."""
    shape = (round(scan.extent_mm / scan.step_mm), 4, 4)
    affine = Grid.axial(shape).index_to_lps[:, [*AXES[scan.plane], 3]] * [scan.step_mm, 1, 1, 1]
    return Image(np.full(shape, scan.number, np.int16), Grid(shape, affine))


def datasets_of(scan, image=None, **tags):
    keywords = ("ScanningSequence", "RepetitionTime", "EchoTime", "InversionTime")
    tags = {"SeriesDescription": scan.description, **dict(zip(keywords, scan.timing, strict=False))} | tags
    return series(image or stand_in(scan), scan.number, SpecificCharacterSet="ISO_IR 192", **tags | scan.tags)


def write_export(scans, folder, *, flat=True, images=None, **tags):
    """`images` are by role. Each export is a study of its own."""
    tags = {"StudyInstanceUID": uid.generate_uid()} | tags
    for scan in scans:
        datasets = datasets_of(scan, (images or {}).get(scan.role), **tags)
        save(datasets, folder if flat else folder / f"SE{scan.number:06}")
    return folder


def convert(scans, folder):
    """Write what dcm2niix does: NIfTI files, and JSON files with times in seconds."""
    folder.mkdir(parents=True)
    for scan in scans:
        stem = f"export_protocol_20200304101112_{scan.number}"
        sitk.WriteImage(stand_in(scan).to_itk(), folder / f"{stem}.nii.gz")
        keys = ("RepetitionTime", "EchoTime", "InversionTime")
        stated = {key: ms / 1000 for key, ms in zip(keys, scan.timing[1:], strict=False)}
        stated |= {"SeriesNumber": scan.number, "SeriesDescription": scan.description, **scan.tags}
        (folder / f"{stem}.json").write_text(json.dumps(stated | {"ScanningSequence": scan.timing[0]}))
    return folder
