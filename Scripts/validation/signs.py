"""Which signs of difficulty make the heart's intervals better? Each is tried alone, beside a constant.

python -m Scripts.validation.signs --cache /the/validation/cache
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from Scripts.validation.page import LEVEL, fill_tables
from Scripts.validation.runs import RUNS, trials_of
from SegmentationUncertaintyLib.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.calibration.difficulty import carried, difficulty
from SegmentationUncertaintyLib.calibration.reliability import BIN_EDGES
from SegmentationUncertaintyLib.cases.case import Case
from SegmentationUncertaintyLib.catalogue import CARDIAC
from SegmentationUncertaintyLib.evaluation.figures import Row, interval_scores
from SegmentationUncertaintyLib.evaluation.fitting import FOLDS
from SegmentationUncertaintyLib.evaluation.trial import Trial
from SegmentationUncertaintyLib.images.boxes import bounding_box
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.measures.agreement import pairs_of
from SegmentationUncertaintyLib.measures.findings import Part
from SegmentationUncertaintyLib.measures.quantities import Key
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.studies.cardiac.prepare import heart_stacks, prepare_heart
from SegmentationUncertaintyLib.studies.cardiac.region import find_heart
from SegmentationUncertaintyLib.studies.common import model_folder
from SegmentationUncertaintyLib.unet.loading import open_model
from SegmentationUncertaintyLib.unet.planes import Planes
from SegmentationUncertaintyLib.unet.sampler import context_window


@torch.inference_mode()
def mirrored_ml(case: Case) -> dict[Part, float]:
    """Return the volume on which a member's views of the heart and of its mirror image differ."""
    ensemble = open_model(model_folder(CARDIAC, Options()), CARDIAC.name, device="cpu", blind_to=case.patient)
    heart = prepare_heart([read_image(case.inputs[phase]) for phase in ("ed", "es")])
    found, _ = find_heart(ensemble, heart)
    architecture = ensemble.description.architecture
    voxel_ml = architecture.pixel_mm**2 * heart.grid.spacing_mm[0] / 1000
    differences = {}
    for phase, stack in zip(CARDIAC.phases, heart_stacks(heart, found), strict=True):
        planes = Planes(stack, architecture)
        window = context_window(planes.window_around(bounding_box(found)[1:]), planes)
        slices = ensemble.placed(planes.slices(np.arange(stack.grid.shape[0]), window))
        views = [
            (one(slices).argmax(1), one(slices.flip(3)).argmax(1).flip(2))
            for one in ensemble.networks.values()
        ]
        for name, (index,) in ensemble.description.structures.items():
            differences[name, phase] = voxel_ml * np.mean(
                [((a == index) != (b == index)).sum() for a, b in views]
            )
    return differences


def between_contours_ml(trial: Trial) -> dict[Part, float]:
    between = (BIN_EDGES[:-1] > 0.1) & (BIN_EDGES[1:] < 0.9)
    return {
        part: bins[0, between].sum() * trial.traits["cardiac/voxel size"] for part, bins in trial.bins.items()
    }


def end_slice_ml(trial: Trial) -> dict[Part, float]:
    """Return the volume of the larger end slice, which is the basal one."""
    slices_ml = {part: np.trim_zeros(one.volume_ml[:-1]) for part, one in trial.findings.agreements.items()}
    return {part: max(one[0], one[-1]) if len(one) else 0 for part, one in slices_ml.items()}


def all_signs(case: Case, trial: Trial) -> dict[Key, dict[str, float]]:
    findings = trial.findings
    signs = difficulty(findings)
    volumes = {
        "end slice": end_slice_ml(trial),
        "contours": between_contours_ml(trial),
        "mirrored": mirrored_ml(case),
    }
    for name, doubts_ml in volumes.items():
        for key, value in carried(findings, doubts_ml).items():
            signs[key][name] = value
    for key, one in findings.quantities.items():
        signs[key]["spread"] = np.abs(one.draws[:, None] - one.draws)[
            pairs_of(findings.members, len(one.draws))
        ].mean()
    return signs


def compare(data: Path, cache: Path) -> Iterator[Row]:
    trials = trials_of("cardiac-unet", data, cache)
    signs = [all_signs(*pair) for pair in zip(RUNS["cardiac-unet"].cases(data), trials, strict=True)]
    folds = np.arange(len(trials)) % FOLDS

    def scores(key: Key, names: tuple[str, ...]) -> np.ndarray:
        """Return, for the fit that leaves out each fold, every patient's interval score."""
        table = np.array([{name: one[key][name] for name in ("constant", *names)} for one in signs])
        errors = np.array([one.true_values[key] - one.findings.quantities[key].value for one in trials])
        models = [
            ErrorModel.fit(table[folds != fold].tolist(), errors[folds != fold]) for fold in range(FOLDS)
        ]
        lower, upper = np.array([[model.error_bounds(one, LEVEL) for one in table] for model in models]).T
        return interval_scores(lower.T, upper.T, errors, LEVEL)

    patients = np.arange(len(trials))
    constant = {key: scores(key, ())[folds, patients].mean() for key in signs[0]}
    names = tuple(next(iter(signs[0].values())))[1:]
    choices = {name: (name,) for name in names} | {
        "disputed and boundary, as shipped": names[:2],
        "all": names,
    }
    relative = np.array(
        [np.mean([scores(key, one) / constant[key] for key in constant], axis=0) for one in choices.values()]
    )
    for label, one in zip(choices, relative, strict=True):
        yield {"signs": label, "score / constant's": float(one[folds, patients].mean())}
    best = np.array([relative[:, fold, folds != fold].mean(axis=1).argmin() for fold in range(FOLDS)])
    yield {
        "signs": "the best of these, chosen within each fold",
        "score / constant's": float(relative[best[folds], folds, patients].mean()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--cache", type=Path, required=True)
    fill_tables({"signs": list(compare(**vars(parser.parse_args())))})
