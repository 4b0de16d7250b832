"""Measure `change` on simulated repeat scans and doubled tumours.

python -m Testing.benchmarks.follow_up --work DIR [--method unet] [--patients 20] [--half 1|2] [--tuning]

Each patient takes three analyses, which are kept in DIR. Two processes can each do a half; a run without
--half then finds the analyses done, and prints the figures of all.
"""

import argparse
import csv
import zlib
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.analysis import predict
from SegmentationUncertaintyLib.calibration.calibration import available_calibrations
from SegmentationUncertaintyLib.change import wording
from SegmentationUncertaintyLib.change.follow_up import measure_change
from SegmentationUncertaintyLib.change.summary import Trend
from SegmentationUncertaintyLib.conclusion import conclude
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.resources import RESOURCES
from SegmentationUncertaintyLib.results.result import write_result
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from Testing.change.follow_up_scans import Testing, Tuning, later_scans
from Testing.conftest import SHARED_DATA

GROWTH = {"repeat": 1, "doubled": 2}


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


def analyse(case, options, simulation, folder):
    for visit, growth in {"baseline": None, **GROWTH}.items():
        if (folder / visit).exists():
            continue
        images, labels = read_case(case)
        if growth:
            random = np.random.default_rng([zlib.crc32(case["case"].encode()), growth])
            images, _ = later_scans(images, labels, simulation, random, growth=growth)
        sampled = predict(BRAIN, images, options, blind_to=case["patient"])
        if not growth:  # So that the benchmark of corrections finds the labels.
            sampled = replace(sampled, sources={"t1c": SHARED_DATA / "brain" / case["case"] / "t1c.nii.gz"})
        write_result(conclude(sampled, options, available_calibrations(options)), folder / visit)


def describe(change):
    for row, response in zip(wording.change_rows(change), change.response, strict=True):
        yield f"{row.from_baseline} {response.verdict}"
    yield f"likeness {change.provenance.likeness_to_latest[0]:.2f}"
    yield from (flag.code for flag in change.qc.flags)


def print_figures(chosen, changes):
    """Count the verdicts. What the raters' labels leave unmeasurable when doubled cannot progress."""
    print(
        f"\n{len(chosen)} patients. Targets: repeats, none changed and 80% stable; doubled, 90% progression."
    )
    for visit, structure in product(GROWTH, reversed(BRAIN.labels)):
        counts = Counter(
            change[visit].response_of(structure).verdict
            for case, change in zip(chosen, changes, strict=True)
            if visit == "repeat"
            or GROWTH[visit] * float(case[f"{structure}_ml"]) >= BRAIN.follow_up.criteria["measurable_ml"]
        )
        shares = (
            f"{trend} {counts[trend]} ({counts[trend] / max(counts.total(), 1):.0%})" for trend in Trend
        )
        print(f"{visit:8} {structure:16} of {counts.total()}:", ", ".join(shares))
    for structure in reversed(BRAIN.labels):
        ranges = [
            one
            for change in changes
            for one in change["repeat"].measurements
            if (one.structure, one.quantity) == (structure, "volume_change") and one.value is not None
        ]
        print(
            f"repeat   {structure:16} median change {np.median([abs(one.value) for one in ranges]):.1f}%; "
            f"{sum(one.lower <= 0 <= one.upper for one in ranges)} of {len(ranges)} ranges hold 0"
        )
    everything = [change for one in changes for change in one.values()]
    flagged = Counter(code for change in everything for code in {flag.code for flag in change.qc.flags})
    print(f"Flags in {len(everything)} comparisons:", dict(flagged))
    points = [point for change in everything for series in change.series for point in series.points]
    print(f"Calibrated bounds: {np.mean([point.calibrated for point in points]):.0%} of the volumes")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--method", default=BRAIN.methods[0].name)
    parser.add_argument("--patients", type=int, default=20)
    parser.add_argument("--half", type=int, choices=(1, 2))
    parser.add_argument("--tuning", action="store_true", help="the tuning patients and simulation")
    arguments = parser.parse_args()
    chosen = cases(tuning=arguments.tuning)[: arguments.patients]
    chosen = chosen[arguments.half - 1 :: 2] if arguments.half else chosen

    changes = []
    for case in chosen:
        folder = arguments.work / arguments.method / case["case"]
        analyse(case, Options(method=arguments.method), Tuning() if arguments.tuning else Testing(), folder)
        changes.append({visit: measure_change([folder / "baseline", folder / visit]) for visit in GROWTH})
        for visit, change in changes[-1].items():
            print(case["case"], visit, *describe(change), sep="  ", flush=True)
    print_figures(chosen, changes)


if __name__ == "__main__":
    main()
