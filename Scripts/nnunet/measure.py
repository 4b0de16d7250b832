"""Test `--model` on the folds that `Scripts.nnunet.train` made, and fill the validation page's tables.

python -m Scripts.nnunet.measure WORK
"""

import argparse
import csv
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from Scripts.fit_masks.makers import cached
from Scripts.nnunet.train import TASKS
from Scripts.validation.page import fill_tables
from SegmentationUncertaintyLib import read_image
from SegmentationUncertaintyLib.assess.calibration.calibration import available_calibrations
from SegmentationUncertaintyLib.core.boxes import placed
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.images.segmentation_sources import read_segmentation
from SegmentationUncertaintyLib.io.results.names import segmentation_file
from SegmentationUncertaintyLib.workflows.evaluation.commands import unseen_cases
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row, interval_rows
from SegmentationUncertaintyLib.workflows.evaluation.fitting import HeldOut, cross_validated, fit_calibration
from SegmentationUncertaintyLib.workflows.evaluation.nnunet_cases import with_model_labels
from SegmentationUncertaintyLib.workflows.evaluation.references import References
from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial, run_trials

LEVEL, COMPARED_CASES = 0.9, 3
STUDIES = {"hippocampus": "mask", "cardiac": "cardiac"}


def model_of(work: Path, anatomy: str) -> Path:
    return next((work / "nnUNet_results" / TASKS[anatomy].dataset(anatomy)).iterdir())


def trials_of(study: Study, source: Path, model: Path) -> list[Trial]:
    cases, _, options = unseen_cases(study, source, Options(model=model))
    labels, options = with_model_labels(study, source, None, options)
    return run_trials(study, cases, options, References(study, cases, labels))


def tests_of(work: Path, anatomy: str) -> dict[str, list[HeldOut]]:
    study, model = study_named(STUDIES[anatomy]), model_of(work, anatomy)
    raw, table = work / "nnUNet_raw" / TASKS[anatomy].dataset(anatomy), work / f"{anatomy}-unseen.csv"
    trained, unseen, mirrored = (
        cached(work / "trials" / f"{anatomy}-{name}", partial(trials_of, study, *where))
        for name, where in (
            ("trained", (raw, model)),
            ("unseen", (table, model)),
            ("one", (table, model / "fold_0")),
        )
    )
    own, constant = (fit_calibration(trained, "", constant_width=each) for each in (False, True))
    shipped = available_calibrations(study, Options())
    return {
        "its own training cases": [HeldOut(trial, [own], constant) for trial in unseen],
        "other unseen patients": cross_validated(unseen),
        "the same, with one fold mirrored": cross_validated(mirrored),
        "nothing": [HeldOut(trial, shipped) for trial in unseen],
    }


def interval_rows_of(work: Path, anatomy: str) -> Iterator[Row]:
    """Average over the quantities. A case whose scan may hide something keeps an estimated range."""
    for calibrated_on, tests in tests_of(work, anatomy).items():
        rows = interval_rows(tests, LEVEL)
        by_kind = {kind: list(own) for kind, own in groupby(rows, lambda row: row["intervals"])}
        ours = by_kind.get("calibrated") or by_kind["estimated"]
        gains = [
            1 - own["interval_score"] / constant["interval_score"]
            for own, constant in zip(ours, by_kind.get("constant", ()), strict=False)
        ]
        yield {
            "network": anatomy,
            "calibrated on": calibrated_on,
            "cases": max(row["cases"] for row in ours),
            "coverage": np.mean([row["coverage"] for row in ours]),
            "lowest coverage": min(row["coverage"] for row in ours),
            "width": 100 * np.median([row["median_relative_width"] for row in ours]),
            "gain over a constant width": np.mean(gains) if gains else None,
        }


def compared_row(work: Path, anatomy: str) -> Row:
    """Run both programs as whole commands, in turn, on each of the first unseen cases."""
    study, model, times_s, dice = study_named(STUDIES[anatomy]), model_of(work, anatomy), [], []
    with (work / f"{anatomy}-unseen.csv").open(encoding="utf-8") as table:
        cases = list(islice(csv.DictReader(table), COMPARED_CASES))
    for case in cases:
        with TemporaryDirectory() as temporary:
            scans, theirs, ours = (Path(temporary) / name for name in ("scans", "theirs", "ours"))
            scans.mkdir()
            roles = dict(zip(study.phases, (role for role, _ in TASKS[anatomy].scans.values()), strict=True))
            for role in roles.values():
                shutil.copy(case[role], scans / f"{role}_0000.nii.gz")
            inputs = [word for role in roles.values() for word in (f"--{role}", case[role])]
            times_s.append(
                [
                    _seconds(
                        "segmentation-uncertainty", study.name, *inputs, "--model", model, "--out", ours
                    ),
                    _seconds(
                        "nnUNetv2_predict_from_modelfolder",
                        *("-i", scans, "-o", theirs, "-m", model, "-device", "cpu"),
                    ),
                ]
            )
            for phase, role in roles.items():
                labels = read_image(theirs / f"{role}.nii.gz")
                for segment in read_segmentation(ours / segmentation_file(phase)).segments:
                    mask = placed(segment.mask, segment.box, tuple(slice(0, n) for n in labels.grid.shape))
                    counts = np.bincount(labels.voxels[mask].astype(int))
                    dice.append(2 * counts.max() / (mask.sum() + (labels.voxels == counts.argmax()).sum()))
    ours_s, theirs_s = np.sum(times_s, axis=0)
    return {"network": anatomy, "lowest Dice": f"{min(dice):.4f}", "our time / its time": ours_s / theirs_s}


def _seconds(program: str, *arguments: object) -> float:
    start = time.perf_counter()
    command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    folder = parser.parse_args().work.resolve()
    fill_tables(
        {
            "nnunet intervals": [row for name in STUDIES for row in interval_rows_of(folder, name)],
            "nnunet compared": [compared_row(folder, name) for name in STUDIES],
        }
    )
