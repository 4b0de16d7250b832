"""Write the inputs that `speed` times. All are made from real scans, and nothing was tuned on them.

python -m Testing.benchmarks.inputs NAME FOLDER [RESULT]
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib import read_sampled, read_summary
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.images.nrrd_files import write_image
from Testing.benchmarks.correction import write_corrected, write_top_region_corrected
from Testing.benchmarks.timing import BRAIN_FILES, BRAIN_LABELS, HEART_FILES, HEART_FOLDER
from Testing.change.follow_up_scans import Tuning, later_scans
from Testing.images.dicom_series import save, series
from Testing.prepare.simulation import as_acquired, raw, with_head

LARGE_TUMOUR_ML = 300


def read(files):
    return {name: read_image(path) for name, path in files.items()}


def write(images, folder, scale=1):
    """As 16-bit integers, as a scanner does."""
    for name, image in images.items():
        voxels = np.rint(image.voxels * scale).astype(np.int16)
        write_image(replace(image, voxels=voxels), folder / f"{name}.nrrd")


def finer(files, factors, folder):
    """The same field of view, with so many times the voxels along each axis."""
    for name, image in read(files).items():
        shape = np.rint(np.multiply(image.grid.shape, factors)).astype(int).tolist()
        write({name: image.resampled(image.grid.resized(shape))}, folder)


def raw_head(folder):
    """With a skull, shading and noise, and with FLAIR and T2 moved and in thick slices."""
    random = np.random.default_rng(0)
    images = read(BRAIN_FILES)
    box = bounding_box(images["t1"].voxels > 0)
    heads = with_head({name: image.cropped(box) for name, image in images.items()}, random)[0]
    write(raw(as_acquired(heads, random)[0], random), folder)


def large_tumour(folder):
    labels = read_image(BRAIN_LABELS)
    growth = LARGE_TUMOUR_ML / (np.count_nonzero(labels.voxels) * labels.grid.voxel_ml)
    grown = later_scans(read(BRAIN_FILES), labels, Tuning(), np.random.default_rng(0), growth=growth)[0]
    write(grown, folder, scale=1000)


def opinions(folder):
    """The raters' whole tumour, and the same a voxel smaller and larger."""
    labels = read_image(BRAIN_LABELS)
    tumour = labels.voxels > 0
    masks = tumour, ndimage.binary_erosion(tumour), ndimage.binary_dilation(tumour)
    write({number: replace(labels, voxels=mask) for number, mask in enumerate(masks)}, folder)


def checked(folder, result):
    """A brain's result, with the slices that it proposes drawn as the raters drew them."""
    rows = [own.slice - 1 for own in read_summary(result).slices_to_check]
    write_corrected(result, read_sampled(result).phases, None, lambda at: np.isin(at[:, 0], rows), folder)


def network(folder):
    """A small nnU-Net with weights set by hand, and a heart's labels as its scan."""
    from Testing.nnunet.trained import HEART, painted, write_trained

    labels = read_image(HEART_FOLDER / "ed_seg.nii.gz")
    write_trained(folder / "model", HEART, labels.grid.spacing_mm.tolist())
    write_image(painted(labels.voxels, labels.grid), folder / "image.nrrd")


def dicom_export(folder):
    descriptions = {"t1": "T1 MPRAGE", "t1c": "T1 MPRAGE post Gd", "t2": "T2 SPACE", "flair": "T2 FLAIR"}
    for number, (name, image) in enumerate(read(BRAIN_FILES).items(), 1):
        save(series(image, number, SeriesDescription=descriptions[name]), folder)


MAKERS = {
    "raw_head": raw_head,
    "large_tumour": large_tumour,
    "opinions": opinions,
    "checked": checked,
    "network": network,
    "dicom_export": dicom_export,
    "fine_brain": partial(finer, BRAIN_FILES, 2),
    "fine_heart": partial(finer, HEART_FILES, [1, 10**0.5, 10**0.5]),
    "correction": lambda folder, result: write_top_region_corrected(result, folder),
}

if __name__ == "__main__":
    MAKERS[sys.argv[1]](*map(Path, sys.argv[2:]))
