"""Test a cohort's order of review on reference masks, some of which have a fault put in."""

import csv
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from Scripts.fit_masks import spoiling
from SegmentationUncertaintyLib import read_image, run_cohort
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row

FAULTY_SHARE, SHIFT_VOXELS, DRAWS = 0.15, 4, 4
FILES = {"hippocampus": ("image", "seg"), "cardiac": ("ed", "ed_seg")}
Fault = Callable[[np.ndarray, int, Image, np.random.Generator], np.ndarray]


def omitted(labels: np.ndarray, value: int, image: Image, random: np.random.Generator) -> np.ndarray:
    return labels * (labels != value)


def halved(labels: np.ndarray, value: int, image: Image, random: np.random.Generator) -> np.ndarray:
    return labels * ((labels != value) | spoiling.halved(labels == value, image, random))


def leaked(labels: np.ndarray, value: int, image: Image, random: np.random.Generator) -> np.ndarray:
    return np.where(spoiling.leaked(labels == value, image, random), value, labels)


def shifted(labels: np.ndarray, value: int, image: Image, random: np.random.Generator) -> np.ndarray:
    """Move all structures together, within the slices."""
    angle = random.uniform(0, 2 * np.pi)
    return np.roll(labels, np.rint(SHIFT_VOXELS * np.r_[np.sin(angle), np.cos(angle)]).astype(int), (1, 2))


def exchanged(labels: np.ndarray, value: int, image: Image, random: np.random.Generator) -> np.ndarray:
    other = value % labels.max() + 1
    return np.where(labels == value, other, np.where(labels == other, value, labels))


FAULTS: tuple[Fault, ...] = (omitted, halved, leaked, shifted, exchanged)


def write_faulty_cohort(data: Path, anatomy: str, folder: Path, seed: int) -> dict[str, str]:
    """Write the references as masks, some with a fault. Return each case's fault, or "" for none."""
    with (data / anatomy / "cases.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    random, faults = np.random.default_rng(seed), {}
    chosen = random.permutation(len(rows))[: round(FAULTY_SHARE * len(rows))].tolist()
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "cases.csv").open("w", encoding="utf-8", newline="") as table:
        writer = csv.writer(table)
        writer.writerow(["case", "patient", "group", "image", "mask"])
        for number, row in enumerate(rows):
            scan, mask = (
                (data / anatomy / row["case"] / f"{name}.nii.gz").absolute() for name in FILES[anatomy]
            )
            faults[row["case"]] = ""
            if number in chosen:
                fault, labels = FAULTS[chosen.index(number) % len(FAULTS)], read_image(mask)
                value = int(random.integers(labels.voxels.max())) + 1
                voxels = fault(labels.voxels, value, read_image(scan), random).astype(np.uint8)
                mask, faults[row["case"]] = folder / f"{row['case']}.nii.gz", fault.__name__
                sitk.WriteImage(Image(voxels, labels.grid).to_itk(), mask)
            writer.writerow([row["case"], row.get("patient", ""), row.get("group", ""), scan, mask])
    return faults


def order_row(data: Path, anatomy: str, work: Path) -> Row:
    """Each draw of faults replaces the last, so that only the masks that changed are analysed again."""
    found, passed = defaultdict(list), []
    masks, out = work / f"{anatomy}-masks", work / f"{anatomy}-results"
    for seed in range(DRAWS):
        faults = write_faulty_cohort(data, anatomy, masks, seed)
        worklist = run_cohort("mask", masks / "cases.csv", out=out).worklist
        for place, entry in enumerate(worklist):
            if fault := faults[entry.name]:
                found[fault].append(place < len(worklist) // 5)
            else:
                passed.append(entry.verdict == "pass")
    first = np.concatenate(list(found.values()))
    return {
        "masks": anatomy,
        "faults": len(first),
        "in the first fifth": first.mean(),
        **{fault.__name__: np.mean(found[fault.__name__]) for fault in FAULTS},
        "intact ones that pass": np.mean(passed),
    }
