"""Fit the checks of a heart's stack on ACDC: for a missing slice, and for a base that is cut off."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from Scripts.validation.regression import logistic_weights
from Scripts.validation.sources import ACDC, Roots, unseen
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.stored import json_text
from SegmentationUncertaintyLib.studies.cardiac.contours import Contours
from SegmentationUncertaintyLib.studies.cardiac.coverage import BASE_FIT_FILE, base_signs
from SegmentationUncertaintyLib.studies.cardiac.fitted_rule import FittedRule
from SegmentationUncertaintyLib.studies.cardiac.gaps import GAP_FIT_FILE, gap_signs
from SegmentationUncertaintyLib.studies.cardiac.prepare import prepare_heart
from SegmentationUncertaintyLib.workflows.evaluation.trial import sample_unseen

FALSE_ALARM_SHARE = 0.08
CUT_MM, SAMPLES, FOLDS = 20.0, 6, 5
# Whole and cut stacks are almost separable.
BASE_RIDGE = 0.1


def fitted_rule(whole: Sequence[np.ndarray], faulty: np.ndarray, ridge: float = 0) -> FittedRule:
    """`whole` has the rows of each intact stack, and `faulty` one row for each fault."""
    signs = np.concatenate([faulty, *whole])
    weights = logistic_weights(signs, np.arange(len(signs)) < len(faulty), ridge=ridge)[1:].round(2)
    scores = [max(own @ weights, default=-np.inf) for own in whole]
    return FittedRule(weights.tolist(), round(float(np.quantile(scores, 1 - FALSE_ALARM_SHARE)), 2))


def fit_gaps(data: Path) -> None:
    sets = {
        name: [_with_gaps(path.parent) for path in sorted(data.glob(f"{name}/*/ed_seg.nii.gz"))]
        for name in ("cardiac", "sunnybrook", "children")
    }
    # Without its n-th middle slice, a stack has its gap in row n.
    gaps = np.array([signs[row] for _, lacking in sets["cardiac"] for row, signs in enumerate(lacking)])
    rule = fitted_rule([intact for intact, _ in sets["cardiac"]], gaps)
    GAP_FIT_FILE.write_text(json_text(rule), encoding="utf-8")
    for name, hearts in sets.items():
        alarms = [rule.fires(intact) for intact, _ in hearts]
        caught = [rule.fires(signs) for _, lacking in hearts for signs in lacking]
        print(f"{name}: flagged {sum(alarms)} of {len(alarms)} stacks, {sum(caught)} of {len(caught)} gaps")


def fit_base(roots: Roots) -> None:
    whole, cut = np.array([_with_base_cut(case) for case in unseen(ACDC, roots, "unet")]).swapaxes(0, 1)
    BASE_FIT_FILE.write_text(json_text(fitted_rule(list(whole), cut[:, 0], BASE_RIDGE)), encoding="utf-8")
    folds, alarms, caught = np.arange(len(whole)) % FOLDS, 0, 0
    for fold in range(FOLDS):
        rule = fitted_rule(list(whole[folds != fold]), cut[folds != fold, 0], BASE_RIDGE)
        alarms += sum(map(rule.fires, whole[folds == fold]))
        caught += sum(map(rule.fires, cut[folds == fold]))
    print(f"Of {len(whole)} hearts, out of fold: flagged {alarms} whole, and {caught} with the base cut off")


def _with_gaps(folder: Path) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the signs of a whole stack, and of the stack without each slice of the heart's middle."""
    heart = prepare_heart([read_image(folder / f"{phase}.nii.gz") for phase in ("ed", "es")])
    found = read_image(folder / "ed_seg.nii.gz").resampled(heart.grid, interpolator=1).voxels > 0
    return gap_signs(heart, found), [
        gap_signs(replace(heart, frames=np.delete(heart.frames, gone, 1)), np.delete(found, gone, 0))
        for gone in np.flatnonzero(found.any(axis=(1, 2)))[2:-2]
    ]


def _with_base_cut(case: Case) -> list[np.ndarray]:
    """Return the signs of a whole stack, and of the stack without the ventricle's base. ACDC begins there."""
    images, drawn = (
        {name: read_image(path) for name, path in case.inputs.items()},
        read_image(case.references["ed"]),
    )
    first = int(np.isin(drawn.voxels, ACDC.labels["lv"]).any(axis=(1, 2)).argmax())
    box = tuple(map(slice, (first + round(CUT_MM / drawn.grid.spacing_mm[0]), 0, 0), drawn.grid.shape))
    stacks: list[dict[str, Any]] = [images, {name: image.cropped(box) for name, image in images.items()}]
    options = Options(samples=SAMPLES)
    return [
        base_signs(Contours(sample_unseen(ACDC.study, replace(case, inputs=own), options))) for own in stacks
    ]
