"""Measure the preparation of brain scans.

python -m Testing.benchmarks.raw_scans HEADS [gliomas] [healthy] [faults] [registration] [stripped] [blood]

HEADS holds the real heads, in the folders lgg, treated and healthy.
"""

import argparse
import csv
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.registration import mapped
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.brain.analysis import BrainScans
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain
from SegmentationUncertaintyLib.studies.brain.subtraction import ENHANCING
from SegmentationUncertaintyLib.studies.brain.surgery import surgery_flags
from SegmentationUncertaintyLib.workflows.analysis import predict
from Testing.conftest import SHARED_DATA
from Testing.prepare.simulation import dice, on_grid, random_motion, study, turned

SAMPLES = 6
BEYOND_MM = 5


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


def unseen_gliomas(heads):
    """Every second patient, unless the tumour networks know them. The others trained and set thresholds."""
    with (heads / "lgg" / "cases.csv").open() as file:
        rows = list(csv.DictReader(file))[1::2]
    return [heads / "lgg" / row["case"] for row in rows if row["case"] == row["patient"]]


def scans_of(folder):
    return study(folder, [name for name in BRAIN.inputs if (folder / f"{name}.nii.gz").exists()])


def stopping(flags):
    return {f"{flag.code} ({flag.severity})" for flag in flags if flag.severity != Severity.NOTE}


def show(title, values):
    low, median, high = np.percentile(values, [0, 50, 100])
    print(
        f"{title}: mean {np.mean(values):.3f}, median {median:.3f}, {low:.3f} to {high:.3f}, n={len(values)}"
    )


def show_flags(title, each):
    codes = Counter(code for codes in each for code in codes)
    print(f"{title}: {sum(map(bool, each))} of {len(each)}", dict(codes.most_common()), flush=True)


def gliomas(heads):
    """Analyse real heads: what the mask keeps of the labelled tumour, what is found, and what is flagged."""
    sets = {"whole_tumor": unseen_gliomas(heads), ENHANCING: sorted((heads / "treated").glob("*/"))}
    for structure, folders in sets.items():
        kept, overlaps, prepared, checked, operated = [], [], [], [], []
        for folder in folders:
            scans, labels = scans_of(folder), read_image(folder / "seg.nii.gz")
            brain, tumor = prepare_brain(scans), labels.voxels > 0
            with mock.patch(
                "SegmentationUncertaintyLib.studies.brain.analysis.prepare_brain", return_value=brain
            ):
                prediction = predict(BRAIN, scans, Options(samples=SAMPLES))
            part = prediction.phases[None].structures[structure]
            kept.append(on_grid(brain.brain, brain.grid, labels.grid)[tumor].mean())
            overlaps.append(dice(part.on_grid(part.estimate, labels.grid), tumor))
            prepared.append(stopping(prediction.flags))
            checked.append(stopping(BRAIN.check(prediction)))
            operated.append({flag.message for flag in prediction.flags if flag.code == "signs_of_surgery"})
            print(
                folder.name, f"{kept[-1]:.3f} {overlaps[-1]:.2f}", *prepared[-1], *checked[-1], *operated[-1]
            )
        show("share of the tumour inside the mask", kept)
        show(f"Dice of {structure}", overlaps)
        show_flags("stopped by a check of the scans", prepared)
        show_flags("stopped by a check of the segmentation", checked)
        show_flags("taken as post-operative", operated)


def healthy(heads):
    """Compare with the model-labelled brains of volunteers whom the network did not see."""
    from Scripts.extraction.heads import closed_depth_mm  # It needs torch.

    overlaps, beyond_ml, stopped = [], [], []
    for folder in sorted((heads / "healthy").glob("IXI*"))[1::6]:
        brain = prepare_brain({"t1c": read_image(folder / "t1.nii.gz")})
        depth_mm = closed_depth_mm(read_image(folder / "brain.nii.gz"))
        found = on_grid(brain.brain, brain.grid, depth_mm.grid)
        overlaps.append(dice(found, depth_mm.voxels > 0))
        beyond_ml.append(np.sum(depth_mm.voxels[found] < -BEYOND_MM) * depth_mm.grid.voxel_ml)
        stopped.append(stopping(flag for flag in brain.flags if flag.code != "no_contrast"))
    show("brain Dice", overlaps)
    show(f"mL more than {BEYOND_MM} mm outside", beyond_ml)
    show_flags("stopped, other than for having no contrast", stopped)


def faults(heads):
    folders = [folder for folder in unseen_gliomas(heads) if len(scans_of(folder)) == 3][::3]
    stopped = defaultdict(list)
    for folder, other in zip(folders, [*folders[1:], folders[0]], strict=True):
        t1c, flair, t1 = scans_of(folder).values()
        for fault, images in {
            "FLAIR and T1c exchanged": {"t1c": flair, "flair": t1c},
            "T1 and T1c exchanged": {"t1c": t1, "t1": t1c},
            "T1 as FLAIR, beside T1c": {"t1c": t1c, "flair": t1},
            "another patient's FLAIR": {"t1c": t1c, "flair": scans_of(other)["flair"]},
            "upside down": {"flair": turned(flair, (0, 1, 2), 0)},
            "back to front": {"flair": turned(flair, (0, 1, 2), 1)},
            "axial stored as coronal": {"flair": turned(flair, (1, 0, 2))},
        }.items():
            stopped[fault].append(stopping(prepare_brain(images).flags))
    for fault, each in stopped.items():
        show_flags(fault, each)


def registration(heads):
    """Move a FLAIR's header by 10 mm and 10°, and compare what is found with what was found before."""
    errors_mm = []
    folders = [folder for folder in unseen_gliomas(heads) if (folder / "t1c.nii.gz").exists()][::2]
    for seed, folder in enumerate(folders):
        scans = study(folder, ("t1c", "flair"))
        flair, still = scans["flair"], prepare_brain(scans)
        motion = random_motion(flair, np.random.default_rng(seed))
        affine = flair.grid.index_to_lps.copy()
        affine[:3, :3] = np.reshape(motion.GetMatrix(), (3, 3)) @ affine[:3, :3]
        affine[:3, 3] = motion.TransformPoint(affine[:3, 3])
        moved = prepare_brain(scans | {"flair": replace(flair, grid=Grid(flair.grid.shape, affine))})
        points_mm = still.grid.to_lps_mm(np.argwhere(still.brain)[::100])
        expected_mm = mapped(motion, mapped(still.transforms.get("flair", sitk.Transform()), points_mm))
        errors_mm.append(
            np.linalg.norm(mapped(moved.transforms["flair"], points_mm) - expected_mm, axis=1).mean()
        )
    show("mean distance over the brain in mm", errors_mm)


def blood(_):
    """Measure on pre-operative, stripped scans what the rules for blood and for cavities do wrongly."""
    overlaps, operated, stopped = [], [], []
    for folder in held_out():
        brain, labels = prepare_brain(study(folder)), read_image(folder / "seg.nii.gz")
        stopped.append(stopping(brain.flags))
        operated.append(
            {flag.code for flag in surgery_flags(brain, on_grid(labels.voxels > 0, labels.grid, brain.grid))}
        )
        if (enhancing := on_grid(labels.voxels == 3, labels.grid, brain.grid)).any():
            sampler = BRAIN.sampler(Options(samples=SAMPLES), blind_to=patients()[folder.name])
            scans = BrainScans(brain)
            bright, scans.bright_already = scans.bright_already, np.zeros_like(enhancing)
            part = sampler.sample(scans).structures[ENHANCING]
            found = part.on_grid(part.estimate, brain.grid)
            overlaps.append((dice(found, enhancing), dice(found & ~bright, enhancing)))
    show_flags("stopped by a check of the scans", stopped)
    without, with_rule = np.transpose(overlaps)
    show("enhancing Dice without the rule", without)
    show("change by the rule", with_rule - without)
    show_flags("taken as post-operative", operated)


def stripped(_):
    """Count the studies with a flag that stops a pass: clean ones, and those with a fault put in."""
    folders = held_out()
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


def main():
    parts = {part.__name__: part for part in (gliomas, healthy, faults, registration, stripped, blood)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("heads", type=Path)
    parser.add_argument("parts", nargs="*", help="all by default")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.heads)


if __name__ == "__main__":
    main()
