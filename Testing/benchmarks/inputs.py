"""Inputs to time, by the option that takes each. Only the two usual studies were looked at while tuning."""

import nrrd
import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.images.files import read_cine, read_image
from SegmentationUncertaintyLib.images.nrrd_files import write_image
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from Testing.change.follow_up_scans import Tuning, later_scans
from Testing.conftest import SHARED_DATA
from Testing.prepare.simulation import COLIN, with_surface_lesion

BRAIN_FOLDER = SHARED_DATA / "brain-full" / "Brats18_CBICA_ASG_1"
BRAIN_FILES = {name: BRAIN_FOLDER / f"{name}.nii.gz" for name in BRAIN.inputs}
HEART_FILES = {name: SHARED_DATA / "cardiac" / "patient001" / f"{name}.nii.gz" for name in ("ed", "es")}
CINE_FOLDER = SHARED_DATA / "cine-dicom"


def saved(images, folder):
    folder.mkdir(parents=True)
    for name, image in images.items():
        write_image(image, folder / f"{name}.nrrd")
    return {name: folder / f"{name}.nrrd" for name in images}


def finer(files, factors, folder):
    """The same field of view, with so many times the voxels along each axis."""

    def refined(image):
        shape = np.rint(np.multiply(image.grid.shape, factors)).astype(int).tolist()
        return image.resampled(image.grid.resized(shape))

    return saved({name: refined(read_image(path)) for name, path in files.items()}, folder)


def small_lesion(folder):
    """A contrast T1 of a whole head, with a lesion of about half a millilitre."""
    head, brain = (read_image(COLIN / f"{name}.nii.gz") for name in ("ch2", "ch2bet"))
    return saved({"t1c": with_surface_lesion(head, brain.voxels > 0, (1, 0, 0.5), radius_mm=5)[0]}, folder)


def large_tumour(folder, volume_ml=300):
    labels = read_image(BRAIN_FOLDER / "seg.nii.gz")
    growth = volume_ml / (np.count_nonzero(labels.voxels) * labels.grid.voxel_ml)
    images = {name: read_image(path) for name, path in BRAIN_FILES.items()}
    return saved(later_scans(images, labels, Tuning(), np.random.default_rng(0), growth=growth)[0], folder)


def long_cine(folder, phases=30):
    cine = read_cine(CINE_FOLDER)
    frames = ndimage.zoom(cine.frames, (phases / len(cine.frames), 1, 1, 1), order=1)
    *steps, origin = cine.grid.index_to_lps[:3].T
    header = {
        "space": "left-posterior-superior",
        "space origin": origin,
        "space directions": np.array([*steps[::-1], np.full(3, np.nan)]),
        "kinds": ["domain", "domain", "domain", "list"],
    }
    folder.mkdir(parents=True)
    nrrd.write(str(folder / "cine.nrrd"), frames, header, compression_level=1, index_order="C")
    return {"cine": folder / "cine.nrrd"}
