"""Choose the generative model's parameters on a third of the patients, and measure it on the others.

python Scripts/tune_generative.py search ../shared/data/brain
python Scripts/tune_generative.py measure ../shared/data/brain [--sequences t1c flair] [--perturbation voxel]
"""

import argparse
import csv
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.crf.sampler import sample_crf
from SegmentationUncertaintyLib.crf.settings import Perturbation
from SegmentationUncertaintyLib.crf.tumor_layers import tumor_evidence
from SegmentationUncertaintyLib.generative.coarse_brain import coarse_brain
from SegmentationUncertaintyLib.generative.settings import ModelSettings
from SegmentationUncertaintyLib.generative.tumor_model import (
    GENERATIVE_CRF_SETTINGS,
    fitted_probabilities,
    tumor_probabilities,
)
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.images.grid import Grid
from SegmentationUncertaintyLib.prepare.brain import prepare_brain
from SegmentationUncertaintyLib.resources import RESOURCES

# Every third patient, in order of cohort and name.
TUNING_CASES = (RESOURCES / "Atlas" / "tuning_cases.txt").read_text().split()
SEQUENCES = ("t1", "t1c", "t2", "flair")
LABELS = {"whole_tumor": (1, 2, 3), "tumor_core": (1, 3), "enhancing_tumor": (3,)}
# A smaller gain in mean Dice would only fit the luck of these patients.
LEAST_GAIN = 0.003


@dataclass(frozen=True, eq=False)
class Case:
    scans: tuple[dict[str, np.ndarray], np.ndarray, Grid]
    references: dict[str, np.ndarray]


def read_case(folder: Path, sequences: tuple[str, ...]) -> Case:
    prepared = prepare_brain({name: read_image(folder / f"{name}.nii.gz") for name in sequences})
    labels = read_image(folder / "seg.nii.gz").resampled(prepared.grid, interpolator=sitk.sitkNearestNeighbor)
    references = {name: np.isin(labels.voxels, values) for name, values in LABELS.items()}
    return Case((prepared.sequences, prepared.brain, prepared.grid), references)


def dice(mask: np.ndarray, reference: np.ndarray) -> float:
    return float(
        2 * np.count_nonzero(mask & reference) / (np.count_nonzero(mask) + np.count_nonzero(reference))
    )


def average_precision(probability: np.ndarray, reference: np.ndarray) -> float:
    """Return the area under the precision-recall steps. Voxels that no sample holds earn nothing."""
    held = probability > 0
    ranks = np.unique(-probability[held], return_inverse=True)[1]
    hits = np.bincount(ranks, reference[held])
    return float(hits @ (hits.cumsum() / np.bincount(ranks).cumsum()) / reference.sum())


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


def measure(folder: Path, sequences: tuple[str, ...], perturbation: Perturbation) -> None:
    """Print the accuracy and the spread of 100 samples, on the cases that chose no parameter."""
    with (folder / "cases.csv").open() as table:
        names = [row["case"] for row in csv.DictReader(table) if row["case"] not in TUNING_CASES]
    rows: dict[str, list[list[float]]] = {}
    for name in names:
        case = read_case(folder / name, sequences)
        evidence = tumor_evidence(tumor_probabilities(*case.scans), *case.scans)
        samples = sample_crf(
            evidence, settings=GENERATIVE_CRF_SETTINGS, perturbation=perturbation, count=100, seed=0
        )
        for structure, one in samples.structures.items():
            reference = case.references[structure]
            if not reference.any():
                print(f"{name} has no {structure}; {one.estimate.sum() * samples.grid.voxel_ml:.1f} mL found")
                continue
            lower, upper = np.quantile(one.voxel_counts(), [0.05, 0.95]) / reference.sum()
            overlap = dice(one.on_grid(one.estimate, samples.grid), reference)
            precision = average_precision(one.on_grid(one.probability, samples.grid), reference)
            rows.setdefault(structure, []).append([overlap, precision, lower <= 1 <= upper, upper - lower])
    for structure, values in rows.items():
        means, medians = np.mean(values, axis=0), np.median(values, axis=0)
        print(
            f"{structure}, {len(values)} cases: Dice {means[0]:.3f} (median {medians[0]:.3f}), "
            f"average precision {means[1]:.3f}, 90% sample ranges hold {means[2]:.0%} "
            f"at a median width of {medians[3]:.1%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=("search", "measure"))
    parser.add_argument("folder", type=Path, help="the labelled cases, with their cases.csv")
    parser.add_argument("--sequences", nargs="+", choices=SEQUENCES, default=SEQUENCES)
    parser.add_argument("--perturbation", type=Perturbation, default=Perturbation.CORRELATED)
    options = parser.parse_args()
    if options.task == "search":
        search(options.folder, options.sequences)
    else:
        measure(options.folder, options.sequences, options.perturbation)


if __name__ == "__main__":
    main()
