"""Measure the preparation of brain scans on simulated raw studies.

python -m Testing.benchmarks.raw_scans [checks] [registration] [colin] [extraction] [tumour] [bias] [speed]
"""

import argparse
import csv
import time
from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.analysis import predict
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.flags import Severity
from SegmentationUncertaintyLib.images.boxes import bounding_box
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.brain.prepare.bias import unshaded
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain
from Testing.conftest import SHARED_DATA
from Testing.prepare import simulation
from Testing.prepare.simulation import COLIN, dice, on_grid, registration_errors_mm, study

SAMPLES = 6
LESION_DIRECTIONS_LPS = [
    (1, 0, 0.5),
    (-1, 0, -0.4),
    (0.4, -1, 0.3),
    (-0.4, 1, 0.3),
    (0.3, 0, 1),
    (0.6, 1, -1),
]


def whole_tumour(folder):
    labels = read_image(folder / "seg.nii.gz")
    return Image(labels.voxels > 0, labels.grid)


def patients():
    with (SHARED_DATA / "brain" / "cases.csv").open() as file:
        return {row["case"]: row["patient"] for row in csv.DictReader(file)}


def held_out(count=None):
    """Every second case, and both of a patient who has two. The others set the thresholds."""
    patient_of = patients()
    scans = Counter(patient_of.values())
    cases = [
        case for index, case in enumerate(sorted(patient_of)) if index % 2 or scans[patient_of[case]] > 1
    ]
    chosen = np.linspace(0, len(cases) - 1, count or len(cases)).astype(int)
    return [SHARED_DATA / "brain" / cases[index] for index in chosen]


def segmented(images, method, patient=None):
    """Return each structure's mask on the reference's grid, by networks that never saw `patient`."""
    samples = predict(BRAIN, images, Options(method=method, samples=SAMPLES), blind_to=patient).phases[None]
    return {
        name: Image(one.on_grid(one.estimate, samples.grid), samples.grid)
        for name, one in samples.structures.items()
    }


def dice_with(found, expected):
    return dice(on_grid(found.voxels, found.grid, expected.grid), expected.voxels)


def tumour_dice(images, folder, method):
    return dice_with(segmented(images, method, patients()[folder.name])["whole_tumor"], whole_tumour(folder))


def show(title, values):
    print(
        f"{title:58} mean {np.mean(values):.3f}, from {min(values):.3f} to {max(values):.3f}, n={len(values)}"
    )


def checks(folders):
    """Count the studies with a flag that stops a pass: clean ones, and those with a fault put in."""
    flagged, other_flair = Counter(), study(folders[-1])["flair"]
    for folder in folders:
        scans = study(folder)
        t1c, flair, t2, t1 = scans.values()
        top_cut = flair.voxels.copy()
        top_cut[-round(20 / flair.grid.spacing_mm[0]) :] = 0
        faults = {
            "FLAIR and T2 exchanged": ({"flair": t2, "t2": flair}, "wrong_sequence"),
            "T1 and T1c exchanged": ({"t1c": t1, "t1": t1c}, "wrong_sequence"),
            "FLAIR and T1c exchanged": ({"t1c": flair, "flair": t1c}, "wrong_sequence"),
            "T1 alone, as FLAIR": ({"flair": t1}, "wrong_sequence"),
            "T1 alone, as T1c": ({"t1c": t1}, "no_contrast"),
            "another patient's FLAIR": ({"t1c": t1c, "flair": other_flair}, "registration_failed"),
            "top 20 mm missing": ({"flair": replace(flair, voxels=top_cut)}, "brain_cut_short"),
        }
        for fault, (images, code) in faults.items():
            try:
                flagged[fault] += code in {flag.code for flag in prepare_brain(images).flags}
            except InputError:
                flagged[fault] += 1
        prepared = prepare_brain(scans)
        alarms = [flag.message for flag in prepared.flags if flag.severity != Severity.NOTE]
        flagged["as they are"] += bool(alarms)
        if alarms or prepared.steps:
            print(folder.name, *alarms, *prepared.steps, sep="\n    ")
        other_flair = flair
    for fault, count in flagged.items():
        print(f"{fault:30} {count} of {len(folders)} flagged or refused")


def registration(folders):
    """The error is the mean distance over the brain between the motion applied and the one found."""
    errors_mm = {}
    for seed, folder in enumerate(folders):
        random = np.random.default_rng(seed)
        scans = study(folder, ("t1c", "flair", "t2"))
        heads = simulation.raw(simulation.with_head(scans, random)[0], random)
        for kind, images in {"stripped": scans, "with skull": heads}.items():
            for slices, thickness_mm in {"5 mm": 5, "same grid": None}.items():
                acquired = simulation.as_acquired(images, random, thickness_mm=thickness_mm)
                errors_mm.setdefault(f"{kind}, {slices}", []).extend(registration_errors_mm(*acquired))
    for title, values in errors_mm.items():
        show(f"error in mm, {title} ({sum(np.less(values, 1))} under 1 mm)", values)


def colin(method):
    random = np.random.default_rng(0)
    head, brain = (simulation.padded(read_image(COLIN / f"{name}.nii.gz"), 10) for name in ("ch2", "ch2bet"))
    brain = replace(brain, voxels=(brain.voxels > 0).astype(np.float32))
    tilt = simulation.random_motion(head, random, degrees=20)
    tilted, tilted_brain = simulation.moved(head, tilt), simulation.moved(brain, tilt)
    variants = {
        "as it is": (head, brain),
        "tilted by 20°": (tilted, tilted_brain),
        "10% noise": (simulation.noisy(head, random, 0.1), brain),
        "5 mm slices": (simulation.thickened(head), brain),
        "all three": (simulation.noisy(simulation.thickened(tilted), random, 0.1), tilted_brain),
    }
    for title, (image, expected) in variants.items():
        prepared = prepare_brain({"t1c": image})
        overlap = dice(on_grid(prepared.brain, prepared.grid, expected.grid), expected.voxels > 0.5)
        tumour_ml = segmented({"t1c": image}, method)["tumor_core"].voxels.sum() * image.grid.voxel_ml
        print(f"Colin27, {title:14} brain Dice {overlap:.3f}, tumour found {tumour_ml:.2f} mL")

    kept, overlaps = [], []
    for direction in LESION_DIRECTIONS_LPS:
        image, lesion = simulation.with_surface_lesion(head, brain.voxels > 0, direction)
        scans = {"t1c": simulation.noisy(image, random, 0.03)}
        prepared = prepare_brain(scans)
        kept.append(on_grid(prepared.brain, prepared.grid, head.grid)[lesion].mean())
        overlaps.append(dice_with(segmented(scans, method)["tumor_core"], Image(lesion, head.grid)))
    show("surface lesion, share inside the mask", kept)
    show("surface lesion, Dice", overlaps)


def extraction(folders):
    figures = {}
    for seed, folder in enumerate(folders):
        random = np.random.default_rng(seed)
        heads, brain = simulation.with_head(study(folder, ("t1c", "flair", "t2")), random)
        heads = simulation.raw(heads, random)
        heads |= {name: simulation.thickened(heads[name]) for name in ("flair", "t2")}
        whole = whole_tumour(folder)
        whole = on_grid(whole.voxels, whole.grid, brain.grid)
        for names in (["t1c"], ["flair"], ["t2"], list(heads)):
            prepared = prepare_brain({name: heads[name] for name in names})
            found = on_grid(prepared.brain, prepared.grid, brain.grid)
            figures.setdefault(f"{'+'.join(names)}: brain Dice", []).append(dice(found, brain.voxels))
            figures.setdefault(f"{'+'.join(names)}: share of the tumour kept", []).append(found[whole].mean())
            for flag in prepared.flags:
                print(folder.name, *names, flag.code)
    for title, values in figures.items():
        show(title, values)


def tumour(folders, method):
    """Whole-tumour Dice on the prepared scans, and on what a clinic would have."""
    figures = {}
    for seed, folder in enumerate(folders):
        random = np.random.default_rng(seed)
        scans = study(folder)
        heads = simulation.raw(simulation.with_head(scans, random)[0], random)
        for title, images in {
            "as they are": scans,
            "only T1c and FLAIR": {name: scans[name] for name in ("t1c", "flair")},
            "moved and thickened": simulation.as_acquired(scans, random)[0],
            "the same with skull, shading and noise": simulation.as_acquired(heads, random)[0],
        }.items():
            figures.setdefault(title, []).append(tumour_dice(images, folder, method))
    for title, values in figures.items():
        show(f"whole-tumour Dice, {title}", values)


def bias(folders, method):
    """Whole-tumour Dice on simulated heads with our correction, with N4 in its place, and with none."""

    def n4(image, placement):
        small = sitk.Shrink(image.to_itk(), np.rint(4 / image.grid.spacing_mm[::-1]).astype(int).tolist())
        method = sitk.N4BiasFieldCorrectionImageFilter()
        method.SetMaximumNumberOfIterations([20, 20])
        method.Execute(small, small > 0)
        return image.voxels / np.exp(sitk.GetArrayFromImage(method.GetLogBiasFieldAsImage(image.to_itk())))

    figures = {}
    for seed, folder in enumerate(folders):
        random = np.random.default_rng(seed)
        heads = simulation.with_head(study(folder, ("t1c", "flair")), random)[0]
        for spread in (0, 0.15):
            images = simulation.raw(heads, random, shading=spread)
            for title, correction in {
                "ours": unshaded,
                "N4": n4,
                "none": lambda image, _: image.voxels,
            }.items():
                with mock.patch(
                    "SegmentationUncertaintyLib.studies.brain.prepare.pipeline.unshaded", correction
                ):
                    overlap = tumour_dice(images, folder, method)
                figures.setdefault(f"shading of {spread:.0%}, {title}", []).append(overlap)
    for title, values in figures.items():
        show(f"whole-tumour Dice, {title}", values)


def speed():
    random = np.random.default_rng(0)
    scans = study(next((SHARED_DATA / "brain-full").iterdir()))
    cropped = {name: image.cropped(bounding_box(scans["t1c"].voxels > 0)) for name, image in scans.items()}
    heads = simulation.as_acquired(simulation.with_head(cropped, random)[0], random)[0]
    heads["t1"] = simulation.moved(heads["t1"], simulation.random_motion(heads["t1"], random))
    for title, images in {"aligned and stripped": scans, "raw": simulation.raw(heads, random)}.items():
        start = time.process_time()
        steps = prepare_brain(images).steps
        print(f"{title}: {time.process_time() - start:.2f} CPU-seconds", *steps, sep="; ")


def main():
    parts = {
        "checks": lambda: checks(held_out()),
        "registration": lambda: registration(held_out(8)),
        "colin": lambda: colin(arguments.method),
        "extraction": lambda: extraction(held_out(3)),
        "tumour": lambda: tumour(held_out(8), arguments.method),
        "bias": lambda: bias(held_out(5), arguments.method),
        "speed": speed,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help="all by default")
    parser.add_argument("--method", default=BRAIN.methods[0].name)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
