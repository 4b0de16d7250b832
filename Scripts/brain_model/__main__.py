"""Fine-tune the brain ensemble on all labelled sets and on simulated findings, keeping its folds."""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from tqdm import tqdm

from Scripts.brain_model.data import example_of, sources
from Scripts.brain_model.mixture import extended, simulated, weighted
from SegmentationUncertaintyLib.methods.unet.description import (
    DESCRIPTION_FILE,
    ModelDescription,
    read_description,
    weights_path,
)
from SegmentationUncertaintyLib.methods.unet.pytorch.weights import save_weights
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.methods.unet.trainer.ensemble import train_ensemble

RECIPE: dict[str, Any] = {
    "batch_size": 16,
    "crop_px": 96,
    "learning_rate": 0.003,
    "resliced_share": 0.2,
}
# Each member is the mean of these runs. The long one alone loses some accuracy on BraTS's tumour cores.
RUNS = ({"steps": 3800, "seed": 1}, {"steps": 760, "seed": 2})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m Scripts.brain_model", description=__doc__)
    parser.add_argument("--brain", type=Path, required=True, help="the BraTS cases")
    parser.add_argument("--heads", type=Path, required=True, help="holds lgg, treated, slices and healthy")
    parser.add_argument("--start-from", type=Path, required=True, help="a model trained on the BraTS cases")
    parser.add_argument("--cache", type=Path, required=True, help="keeps the prepared cases and each run")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()

    cases = list(sources(arguments.brain, arguments.heads))
    start = read_description(arguments.start_from)
    # A patient of two sets belongs to the group of the first.
    folds = extended(start.folds, {case.patient: case.group for case in reversed(cases)})
    arguments.cache.mkdir(parents=True, exist_ok=True)
    prepared = ((case.kind, example_of(case, arguments.cache)) for case in tqdm(cases, "Preparing"))
    real = [(kind, example) for kind, example in prepared if example]
    examples = weighted([*real, *simulated(real, folds)])
    folders = [arguments.cache / f"run{number}" for number in range(len(RUNS))]
    for run, folder in zip(RUNS, folders, strict=True):
        recipe = replace(start.recipe, **RECIPE | run)
        _fine_tune(replace(start, folds=folds, recipe=recipe), examples, arguments.start_from, folder)
    shutil.copytree(folders[0], arguments.out, dirs_exist_ok=True)
    for member in range(len(folds)):
        runs = [load_file(weights_path(folder, member)) for folder in folders]
        mean = {
            name: torch.stack([own[name].float() for own in runs]).mean(dim=0).to(first.dtype)
            for name, first in runs[0].items()
        }
        save_weights(mean, weights_path(arguments.out, member))


def _fine_tune(
    description: ModelDescription, examples: list[LabelledInput], start: Path, folder: Path
) -> None:
    folder.mkdir(exist_ok=True)
    (folder / DESCRIPTION_FILE).write_text(description.to_json(), encoding="utf-8")
    with tqdm(total=1.0, desc="Training", bar_format="{l_bar}{bar}| {remaining}") as bar:
        train_ensemble(
            description, examples, folder, start_from=start, progress=lambda done, _: bar.update(done - bar.n)
        )


if __name__ == "__main__":
    main()
