"""Count the real studies that the checks stop, as they are and with a fault put in.

python -m Testing.benchmarks.faults [hearts] [stacks] [brains] [numberings]

Thresholds were set on the hearts with odd numbers, and on the brains that `held_out` leaves.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.assess.calibration.calibration import available_calibrations
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Severity
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.labels import LabelMap, drawn_in
from SegmentationUncertaintyLib.io.outlines import read_outlines
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain
from SegmentationUncertaintyLib.studies.cardiac import STUDY
from SegmentationUncertaintyLib.studies.cardiac.likeness import stack_flags
from SegmentationUncertaintyLib.studies.cardiac.prepare import prepare_heart
from SegmentationUncertaintyLib.workflows.analysis import predict
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from Testing.benchmarks.raw_scans import held_out, patients
from Testing.builders import LV, RV
from Testing.conftest import SHARED_DATA
from Testing.prepare.simulation import study
from Testing.quality.drawn import HEART_VALUES

HEARTS = sorted((SHARED_DATA / "cardiac").glob("patient*"))
PHASES = ("ed", "es")


def predicted(images, patient, samples=None):
    """Sample with the networks that never saw the patient."""
    return predict(STUDY, images, Options(samples=samples), blind_to=patient)


def stopping(flags):
    return {flag.code for flag in flags if flag.severity != Severity.NOTE}


def faulty_hearts(images, labels):
    grid = labels.grid
    slices, count = (
        np.flatnonzero((labels.voxels == LV).any(axis=(1, 2))).tolist(),
        round(20 / grid.spacing_mm[0]),
    )
    right, left = (np.nonzero(labels.voxels == value)[2] for value in (RV, LV))
    first, last = np.percentile(right, [30, 70]).astype(int).tolist()
    whole = [slice(0, size) for size in grid.shape]
    boxes = {
        "20 mm of the base missing": (slice(slices[0] + count, grid.shape[0]), *whole[1:]),
        "20 mm of the apex missing": (slice(0, slices[-1] + 1 - count), *whole[1:]),
        "30% of the RV out of view": (
            *whole[:2],
            slice(first, grid.shape[2]) if right.mean() < left.mean() else slice(0, last),
        ),
    }
    for fault, box in boxes.items():
        yield fault, {phase: image.cropped(box) for phase, image in images.items()}
    lost = Grid.axial(grid.shape, (grid.spacing_mm[0], 1, 1))
    yield "pixels at 1 mm", {phase: replace(image, grid=lost) for phase, image in images.items()}


def hearts():
    stopped, held = defaultdict(list), defaultdict(list)
    calibrations = available_calibrations(STUDY, Options())
    for folder in HEARTS:
        images, labels = (
            {phase: read_image(folder / f"{phase}{end}.nii.gz") for phase in PHASES} for end in ("", "_seg")
        )
        number, clean = int(folder.name[-3:]), predicted(images, folder.name, samples=6)
        stopped[f"as they are, {'odd' if number % 2 else 'even'}"].append(
            stopping([*clean.flags, *STUDY.check(clean)])
        )
        for fault, changed in faulty_hearts(images, labels["ed"]) if number % 4 == 0 else ():
            summary = conclude(predicted(changed, folder.name), Options(), calibrations).summary
            stopped[fault].append(codes := stopping(summary.qc.flags))
            for phase in PHASES if codes else ():
                for name, value in HEART_VALUES.items():
                    true_ml = (labels[phase].voxels == value).sum() * labels[phase].grid.voxel_ml
                    measured = summary.measurement(name, phase=phase)
                    held[fault, name].append(measured.lower <= true_ml <= measured.upper)
    show(stopped)
    for (fault, name), each in held.items():
        print(f"{fault}: the bounds of {name} held {sum(each)} of {len(each)} volumes")


def stacks():
    random, stopped = np.random.default_rng(0), defaultdict(list)
    folders = [*HEARTS[1::2], *SHARED_DATA.glob("sunnybrook/*/"), *SHARED_DATA.glob("children/*/")]
    for folder, other in zip(folders, [*folders[1:], folders[0]], strict=True):
        heart = prepare_heart([read_image(folder / f"{phase}.nii.gz") for phase in PHASES])
        (ed, es), stranger = heart.frames, read_image(other / "es.nii.gz").voxels
        stretched = np.ix_(
            *(np.arange(new) * old // new for new, old in zip(es.shape, stranger.shape, strict=True))
        )
        order, place = np.arange(len(ed)), random.integers(1, len(ed) - 2)
        faults = {
            "as they are": heart.frames,
            "another patient's end systole": [ed, stranger[stretched] - stranger.min()],
            "end systole one slice off": [ed[1:], es[:-1]],
            "slices shuffled": heart.frames[:, random.permutation(order)],
            "two neighbours exchanged": heart.frames[:, np.insert(np.delete(order, place), place + 1, place)],
            "a slice repeated": heart.frames[:, np.insert(order, place, place)],
            "a slice left out": heart.frames[:, np.delete(order, place)],
        }
        for fault, frames in faults.items():
            stopped[fault].append(stopping(stack_flags(replace(heart, frames=np.array(frames, np.float32)))))
    show(stopped)


def brains():
    stopped, unseen = defaultdict(list), held_out()
    for folder, other in zip(unseen, [*unseen[3:], *unseen[:3]], strict=True):
        stopped["as they are"].append(stopping(prepare_brain(study(folder)).flags))
        if patients()[folder.name] == patients()[other.name]:
            continue
        try:
            flags = prepare_brain(study(other, ["t1c"]) | study(folder, ["flair"])).flags
            failures = {flag.code for flag in flags if flag.severity == Severity.FAIL}
        except InputError:
            failures = {"refused"}
        stopped["another patient's T1c, failed"].append(failures)
    show(stopped)


def numberings():
    """Each numbering says what becomes of the data set's values 0 to 3."""
    outcomes = defaultdict(Counter)
    for name, pattern, changes in (
        ("cardiac", "*/ed_seg.nii.gz", [(0, 3, 2, 1), (0, 4, 2, 1), (0, 0, 2, 1), (0, 0, 0, 1)]),
        ("brain", "*/seg.nii.gz", [(0, 2, 1, 3), (0, 0, 1, 2), (0, 3, 2, 1)]),
    ):
        kind = study_named(name)
        for path in sorted((SHARED_DATA / name).glob(pattern)):
            true = read_image(path)
            true = true.cropped(bounding_box(true.voxels > 0, 3))
            scans = study(path.parent, ["t1c"] if name == "brain" else [])
            for change in [(0, 1, 2, 3), *changes]:
                outlines, _ = read_outlines(
                    replace(true, voxels=np.uint8(change)[true.voxels.astype(int)]), true.grid
                )
                label_map = LabelMap("", outlines, true.grid, kind, scans.get)
                try:
                    (labels,) = label_map.plausible([kind.labels])
                except InputError:
                    outcomes[name, change]["refused"] += 1
                    continue
                read = label_map.read({part: labels[part] for part in drawn_in(labels, label_map.values)})
                is_right = all(
                    read[part].mask.sum() == np.isin(true.voxels, kind.labels[part]).sum() for part in read
                )
                outcomes[name, change]["right" if is_right else "wrong"] += 1
    for key, counts in outcomes.items():
        print(*key, dict(counts))


def show(stopped):
    for fault, each in stopped.items():
        codes = Counter(code for codes in each for code in codes)
        print(
            f"{fault}: {sum(map(bool, each))} of {len(each)} stopped, by {dict(codes.most_common())}",
            flush=True,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (hearts, stacks, brains, numberings)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
