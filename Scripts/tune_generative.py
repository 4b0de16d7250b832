"""Choose the generative model's parameters on a third of the patients.

python Scripts/tune_generative.py ../shared/data/brain [--sequences t1c flair]
"""

import argparse
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.brain.generative.coarse_brain import coarse_brain
from SegmentationUncertaintyLib.studies.brain.generative.settings import ModelSettings
from SegmentationUncertaintyLib.studies.brain.generative.tumor_model import fitted_probabilities
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain

# Every third patient, in order of cohort and name.
TUNING_CASES = (RESOURCES / "Atlas" / "tuning_cases.txt").read_text().split()
# A smaller gain in mean Dice would only fit the luck of these patients.
LEAST_GAIN = 0.003


@dataclass(frozen=True, eq=False)
class Case:
    scans: tuple[dict[str, np.ndarray], np.ndarray, Grid]
    references: dict[str, np.ndarray]


def read_case(folder: Path, sequences: tuple[str, ...]) -> Case:
    prepared = prepare_brain({name: read_image(folder / f"{name}.nii.gz") for name in sequences})
    labels = read_image(folder / "seg.nii.gz").resampled(prepared.grid, interpolator=sitk.sitkNearestNeighbor)
    references = {name: np.isin(labels.voxels, values) for name, values in BRAIN.labels.items()}
    return Case((prepared.sequences, prepared.brain, prepared.grid), references)


def dice(mask: np.ndarray, reference: np.ndarray) -> float:
    return float(
        2 * np.count_nonzero(mask & reference) / (np.count_nonzero(mask) + np.count_nonzero(reference))
    )


def search(folder: Path, sequences: tuple[str, ...]) -> None:
    """Try each parameter a quarter lower and higher, keeping what raises the mean Dice of the evidence."""
    cases = [read_case(folder / name, sequences) for name in TUNING_CASES]
    brains = [coarse_brain(*case.scans) for case in cases]

    def score(settings: ModelSettings) -> float:
        scores = [
            dice(probability > 0.5, case.references[name])
            for case, brain in zip(cases, brains, strict=True)
            for name, probability in fitted_probabilities(brain, *case.scans, settings).items()
            if name != "tumor_core" and case.references[name].any()
        ]
        return float(np.mean(scores))

    best = ModelSettings()
    best_score = score(best)
    for name, value in asdict(best).items():
        for trial in (replace(best, **{name: round(value * factor, 2)}) for factor in (0.75, 1.25)):
            trial_score = score(trial)
            print(f"{name} = {getattr(trial, name)}: {trial_score:.3f} against {best_score:.3f}", flush=True)
            if trial_score > best_score + LEAST_GAIN:
                best, best_score = trial, trial_score
    print(best)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="the labelled cases")
    parser.add_argument("--sequences", nargs="+", choices=BRAIN.inputs, default=BRAIN.inputs)
    options = parser.parse_args()
    search(options.folder, options.sequences)


if __name__ == "__main__":
    main()
