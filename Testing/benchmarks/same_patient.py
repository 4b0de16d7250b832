"""Measure how well the stored images tell one patient from another. No analysis is run.

python -m Testing.benchmarks.same_patient [--patients 20] [--tuning]
"""

import argparse
from dataclasses import replace
from itertools import combinations

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.assess.change.matching import Anatomy, match
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.studies.cardiac.analysis import SHOWN_MARGIN_MM
from Testing.benchmarks.follow_up import cases, read_case
from Testing.change.follow_up_scans import Testing, Tuning, later_scans
from Testing.conftest import SHARED_DATA
from Testing.prepare.simulation import moved, noisy, random_motion, shaded

OTHERS_COMPARED = 2


def brains(count, random, *, tuning):
    """Yield each patient's scan, and a later one with the tumour doubled."""
    for case in cases(tuning=tuning)[:count]:
        images, labels = read_case(case, ["t1c"])
        later, _ = later_scans(images, labels, Tuning() if tuning else Testing(), random, growth=2)
        yield Anatomy(images["t1c"]), Anatomy(later["t1c"])


def hearts(count, random, *, tuning):
    """Yield each patient's end diastole, and the same moved by 8 mm and 8°, shaded and noisy."""
    for number in random.choice(np.arange(1 if tuning else 2, 101, 2), count, replace=False):
        folder = SHARED_DATA / "cardiac" / f"patient{number:03}"
        image, labels = (read_image(folder / f"{name}.nii.gz") for name in ("ed", "ed_seg"))
        motion = random_motion(image, random, 8, 8)
        later = moved(image, motion)
        later = replace(later, voxels=noisy(shaded(later, random), random).voxels * (later.voxels > 0))
        carried = labels.resampled(
            image.grid, interpolator=sitk.sitkNearestNeighbor, transform=motion.GetInverse()
        )
        yield tuple(
            Anatomy(scan.cropped(bounding_box(heart.voxels > 0, SHOWN_MARGIN_MM / image.grid.spacing_mm)))
            for scan, heart in ((image, labels), (later, carried))
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=20)
    parser.add_argument("--tuning", action="store_true", help="the tuning patients and simulation")
    arguments = parser.parse_args()
    for study, patients in (("brain", brains), ("cardiac", hearts)):
        scans = list(patients(arguments.patients, np.random.default_rng(0), tuning=arguments.tuning))
        others = [(a, b) for a, b in combinations(range(len(scans)), 2) if b - a <= OTHERS_COMPARED]
        for kind, pairs in (
            ("one patient", scans),
            ("two patients", [(scans[a][0], scans[b][0]) for a, b in others]),
        ):
            likeness = np.array([match(*pair).likeness for pair in pairs])
            warned = np.sum(likeness < study_named(study).follow_up.same_patient_likeness)
            print(
                f"{study}, {kind}: {warned} of {len(pairs)} warned of; "
                f"likeness {likeness.min():.2f} to {likeness.max():.2f}, median {np.median(likeness):.2f}"
            )


if __name__ == "__main__":
    main()
