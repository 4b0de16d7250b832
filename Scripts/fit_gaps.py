"""Fit the weights of `studies.cardiac.gaps` on ACDC, and try them on the other hospitals.

python -m Scripts.fit_gaps [DATA]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import optimize

from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.studies.cardiac.gaps import gap_signs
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


if __name__ == "__main__":
    data = Path(sys.argv[1] if sys.argv[1:] else "../shared/data")
    sets = {
        name: [signs_of(path.parent) for path in sorted(data.glob(f"{name}/*/ed_seg.nii.gz"))]
        for name in ("cardiac", "sunnybrook", "children")
    }
    weights = fitted_weights(sets["cardiac"])

    def score(signs: np.ndarray) -> float:
        return max(signs @ weights, default=-np.inf)

    least = np.quantile([score(intact) for intact, _ in sets["cardiac"]], 1 - FALSE_ALARM_SHARE)
    print(f"WEIGHTS = np.array({weights.tolist()})\nLEAST_SCORE = {least:.2f}")
    for name, hearts in sets.items():
        alarms = [score(intact) >= least for intact, _ in hearts]
        caught = [score(signs) >= least for _, lacking in hearts for signs in lacking]
        print(f"{name}: flagged {sum(alarms)} of {len(alarms)} stacks, {sum(caught)} of {len(caught)} gaps")
