"""Measure `change` on simulated later scans, or on real pairs of visits.

python -m Testing.benchmarks.follow_up --work DIR [--patients 20] [--samples N] [--tuning | --treated DIR]

The analyses are kept in DIR. --tuning takes other patients and another simulation, for trying changes.
--treated takes a folder with cases.csv (case, patient, day), and t1c.nii.gz and seg.nii.gz for each case.
"""

import argparse
import csv
import json
import math
import zlib
from collections import Counter
from dataclasses import replace
from itertools import groupby, product
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib import read_result
from SegmentationUncertaintyLib.assess.calibration.calibration import available_calibrations
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.report.result import write_result
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.workflows.analysis import predict
from SegmentationUncertaintyLib.workflows.change import measure_change
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from Testing.benchmarks.checked_slices import checked_as, estimates
from Testing.change.follow_up_scans import Testing, Tuning, later_scans, with_new_lesions
from Testing.conftest import SHARED_DATA

GROWTH = {"repeat": 1, "doubled": 2, "pasted": 1}
ENHANCING = "enhancing_tumor"
LEAST_DONOR_ML = 1.0
FOUND_WITHIN_MM = 8.0


def cases(*, tuning):
    """Return one case of each patient, shuffled. The tuning patients are those of the generative model."""
    with (SHARED_DATA / "brain" / "cases.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    listed = (RESOURCES / "Atlas" / "tuning_cases.txt").read_text().split()
    tuned = {row["patient"] for row in rows if row["case"] in listed}
    chosen = list({row["patient"]: row for row in rows if (row["patient"] in tuned) == tuning}.values())
    return [chosen[index] for index in np.random.default_rng(0).permutation(len(chosen))]


def read_case(case, names=BRAIN.inputs):
    folder = SHARED_DATA / "brain" / case["case"]
    return {name: read_image(folder / f"{name}.nii.gz") for name in names}, read_image(folder / "seg.nii.gz")


def analysed(images, options, patient, out, **changed):
    prediction = replace(predict(BRAIN, images, options, blind_to=patient), **changed)
    write_result(conclude(prediction, options, available_calibrations(BRAIN, options)), out)


def analyse(case, options, simulation, folder):
    """Analyse the baseline and each later visit that is not there yet, and return the later ones' names."""
    visits = [name for name in GROWTH if name != "pasted" or float(case[f"{ENHANCING}_ml"]) >= LEAST_DONOR_ML]
    if not (folder / "baseline").exists():
        # With its source, so that the benchmark of corrections finds the labels.
        sources = {"t1c": SHARED_DATA / "brain" / case["case"] / "t1c.nii.gz"}
        analysed(read_case(case)[0], options, case["patient"], folder / "baseline", sources=sources)
    for number, visit in enumerate(visits, 1):
        if (folder / visit).exists():
            continue
        images, labels = read_case(case)
        random = np.random.default_rng([zlib.crc32(case["case"].encode()), number])
        if visit == "pasted":
            images, labels = with_new_lesions(images, labels, random)
        images, labels = later_scans(images, labels, simulation, random, growth=GROWTH[visit])
        if visit == "pasted":
            centres = [np.argwhere(labels.voxels == value).mean(axis=0) for value in (5, 6)]
            (folder / "pasted.json").write_text(json.dumps(labels.grid.to_lps_mm(centres).tolist()))
        analysed(images, options, case["patient"], folder / visit)
    return visits


def range_of(change, structure):
    return next(
        cell
        for cell in change.measurements
        if (cell.structure, cell.quantity) == (structure, "volume_change")
    )


def describe(change):
    for response in change.response:
        cell = range_of(change, response.structure)
        span = (
            "from zero"
            if cell.value is None
            else f"{cell.value:+.0f}% ({cell.lower:+.0f} to {cell.upper:+.0f})"
        )
        yield f"{span} {response.verdict}"
    yield f"diameters {change.by_diameters and change.by_diameters.verdict}"
    yield f"likeness {change.provenance.likeness_to_latest[0]:.2f}"
    yield from (
        f"new {lesion.structure} {lesion.volume_ml:.2f} {lesion.probability:.2f}"
        for lesion in change.new_lesions
    )
    yield from sorted({flag.code for flag in change.qc.flags})


def new_in(change):
    return [lesion.position_lps_mm for lesion in change.lesions if lesion.status == "new"]


def print_figures(chosen, changes, work):
    """Count the verdicts. What the raters' labels leave unmeasurable when doubled cannot progress."""
    least_ml = BRAIN.follow_up.criteria["measurable_ml"]
    for visit, structure in product(("repeat", "doubled"), reversed(BRAIN.labels)):
        compared = [
            changes[case["case"], visit]
            for case in chosen
            if visit == "repeat" or 2 * float(case[f"{structure}_ml"]) >= least_ml
        ]
        counts = Counter(str(change.response_of(structure).verdict) for change in compared)
        ranges = [cell for change in compared if (cell := range_of(change, structure)).value is not None]
        held = sum(cell.lower <= 100 * (GROWTH[visit] - 1) <= cell.upper for cell in ranges)
        print(
            f"{visit:8} {structure:16} of {len(compared)}: {dict(counts)}; "
            f"{held} of {len(ranges)} ranges hold, "
            f"median width {np.median([cell.upper - cell.lower for cell in ranges]):.0f} points"
        )
    for visit in ("repeat", "doubled"):
        compared = [changes[case["case"], visit] for case in chosen]
        print(
            f"{visit}: by diameters", dict(Counter(str(change.by_diameters.verdict) for change in compared))
        )
        print(
            f"{visit}: {sum(bool(new_in(change)) for change in compared)} of {len(compared)} name one as new"
        )
    named = [
        [
            any(math.dist(centre, position) < FOUND_WITHIN_MM for position in new_in(change))
            for centre in json.loads((work / name / "pasted.json").read_text())
        ]
        for (name, visit), change in changes.items()
        if visit == "pasted"
    ]
    print(f"Pasted copies and nodules named as new: {np.sum(named, axis=0)} of {len(named)} each")


def has_drawn_new_lesion(change, earlier, later):
    """Tell whether the readers drew a measurable lesion that we call new, and nothing near it before."""

    def gap_mm(labels, position_mm):
        return np.linalg.norm(labels.grid.to_lps_mm(np.argwhere(labels.voxels)) - position_mm, axis=1).min()

    return any(
        gap_mm(later, lesion.position_lps_mm) < FOUND_WITHIN_MM
        and gap_mm(earlier, lesion.earlier_position_lps_mm) > 3 * FOUND_WITHIN_MM
        for lesion in change.lesions
        if lesion.status == "new" and lesion.measurable
    )


def treated(folder, options, work):
    """A verdict is wrong if the readers' labels give another, by their volumes or by a new lesion."""
    with (folder / "cases.csv").open() as stream:
        rows = sorted(csv.DictReader(stream), key=lambda row: (row["patient"], int(row["day"])))
    for patient, visits in groupby(rows, lambda row: row["patient"]):
        names = [row["case"] for row in visits]
        for name in names:
            if not (work / name).exists():
                analysed({"t1c": folder / name / "t1c.nii.gz"}, options, patient, work / name)
        drawn = [read_image(folder / name / "seg.nii.gz") for name in names]
        print(patient, *judged([work / name for name in names], drawn), sep="  ", flush=True)
        for name, labels in zip(names, drawn, strict=True):
            check({ENHANCING: labels.voxels > 0}, work / name)
        print(
            "  checked:", *judged([work / f"{name} checked" for name in names], drawn), sep="  ", flush=True
        )


def check(masks, folder):
    """The structures that the readers did not draw only grow to hold those that they did."""
    out = folder.with_name(f"{folder.name} checked")
    if not out.exists():
        result = read_result(folder)
        ours = estimates(result)
        references = {part: masks.get(part[0], mask | masks[ENHANCING]) for part, mask in ours.items()}
        checked_as(references, result, folder, out)


def judged(folders, drawn):
    change = measure_change(folders)
    before_ml, now_ml = (np.count_nonzero(labels.voxels) * labels.grid.voxel_ml for labels in drawn)
    true, cell = 100 * (now_ml / before_ml - 1), range_of(change, ENHANCING)
    expected = "progression" if true >= 40 else "response" if true <= -65 else "stable"
    if has_drawn_new_lesion(change, *drawn):
        expected = "progression"
    verdict = change.response_of(ENHANCING).verdict
    outcome = "undecided" if verdict == "indeterminate" else "right" if verdict == expected else "WRONG"
    held = "held" if cell.value is not None and cell.lower <= true <= cell.upper else "MISSED"
    return f"true {true:+.0f}%", outcome, held, *describe(change)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--method")
    parser.add_argument("--patients", type=int, default=20)
    parser.add_argument("--samples", type=int)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--treated", type=Path)
    arguments = parser.parse_args()
    options = Options(method=arguments.method, samples=arguments.samples)
    work = arguments.work / BRAIN.method(options).name
    work.mkdir(parents=True, exist_ok=True)
    if arguments.treated:
        return treated(arguments.treated, options, work)

    chosen, changes = cases(tuning=arguments.tuning)[: arguments.patients], {}
    for case in chosen:
        folder = work / case["case"]
        for visit in analyse(case, options, Tuning() if arguments.tuning else Testing(), folder):
            change = changes[case["case"], visit] = measure_change([folder / "baseline", folder / visit])
            print(case["case"], visit, *describe(change), sep="  ", flush=True)
    print_figures(chosen, changes, work)
    return None


if __name__ == "__main__":
    main()
