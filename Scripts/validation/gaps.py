"""Fit the check for a missing slice on ACDC, and try it on the other hospitals."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import optimize

from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.stored import json_text
from SegmentationUncertaintyLib.studies.cardiac.gaps import GAP_FIT_FILE, GapFit, gap_signs
from SegmentationUncertaintyLib.studies.cardiac.prepare import prepare_heart

FALSE_ALARM_SHARE = 0.08


def signs_of(folder: Path) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the signs of a whole stack, and of the stack without each slice of the heart's middle."""
    heart = prepare_heart([read_image(folder / f"{phase}.nii.gz") for phase in ("ed", "es")])
    found = read_image(folder / "ed_seg.nii.gz").resampled(heart.grid, interpolator=1).voxels > 0
    return gap_signs(heart, found), [
        gap_signs(replace(heart, frames=np.delete(heart.frames, gone, 1)), np.delete(found, gone, 0))
        for gone in np.flatnonzero(found.any(axis=(1, 2)))[2:-2]
    ]


def fitted_weights(hearts: list[tuple[np.ndarray, list[np.ndarray]]]) -> np.ndarray:
    """Fit a logistic regression. Without its n-th middle slice, a stack has its gap in row n."""
    whole = np.concatenate([intact for intact, _ in hearts])
    gaps = np.array([signs[row] for _, lacking in hearts for row, signs in enumerate(lacking)])

    def loss(terms: np.ndarray) -> float:
        logits = np.concatenate([whole @ terms[1:] + terms[0], -gaps @ terms[1:] - terms[0]])
        return float(np.logaddexp(0, logits).sum())

    return optimize.minimize(loss, np.zeros(whole.shape[1] + 1)).x[1:].round(2)


def fit_gaps(data: Path) -> None:
    sets = {
        name: [signs_of(path.parent) for path in sorted(data.glob(f"{name}/*/ed_seg.nii.gz"))]
        for name in ("cardiac", "sunnybrook", "children")
    }
    weights = fitted_weights(sets["cardiac"])
    scores = [max(intact @ weights, default=-np.inf) for intact, _ in sets["cardiac"]]
    fit = GapFit(weights.tolist(), round(float(np.quantile(scores, 1 - FALSE_ALARM_SHARE)), 2))
    GAP_FIT_FILE.write_text(json_text(fit), encoding="utf-8")
    for name, hearts in sets.items():
        alarms = [fit.finds_gap(intact) for intact, _ in hearts]
        caught = [fit.finds_gap(signs) for _, lacking in hearts for signs in lacking]
        print(f"{name}: flagged {sum(alarms)} of {len(alarms)} stacks, {sum(caught)} of {len(caught)} gaps")
