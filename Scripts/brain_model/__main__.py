"""Fine-tune the brain ensemble on all labelled sets and on simulated findings, keeping its folds."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from Scripts.brain_model.data import example_of, sources
from Scripts.brain_model.mixture import extended, simulated, weighted
from SegmentationUncertaintyLib.methods.unet.description import DESCRIPTION_FILE, read_description
from SegmentationUncertaintyLib.methods.unet.trainer.ensemble import train_ensemble

RECIPE: dict[str, Any] = {
    "steps": 760,
    "batch_size": 16,
    "crop_px": 96,
    "learning_rate": 0.003,
    "resliced_share": 0.2,
    "seed": 1,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m Scripts.brain_model", description=__doc__)
    parser.add_argument("--brain", type=Path, required=True, help="the BraTS cases")
    parser.add_argument("--heads", type=Path, required=True, help="holds lgg, treated, slices and healthy")
    parser.add_argument("--start-from", type=Path, required=True, help="a model trained on the BraTS cases")
    parser.add_argument("--cache", type=Path, required=True, help="keeps the prepared cases")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=RECIPE["steps"])
    arguments = parser.parse_args()

    cases = list(sources(arguments.brain, arguments.heads))
    start = read_description(arguments.start_from)
    # A patient of two sets belongs to the group of the first.
    folds = extended(start.folds, {case.patient: case.group for case in reversed(cases)})
    description = replace(
        start, folds=folds, recipe=replace(start.recipe, **RECIPE | {"steps": arguments.steps})
    )
    for folder in (arguments.cache, arguments.out):
        folder.mkdir(parents=True, exist_ok=True)
    (arguments.out / DESCRIPTION_FILE).write_text(description.to_json(), encoding="utf-8")

    prepared = ((case.kind, example_of(case, arguments.cache)) for case in tqdm(cases, "Preparing"))
    real = [(kind, example) for kind, example in prepared if example]
    examples = weighted([*real, *simulated(real, folds)])
    with tqdm(total=1.0, desc="Training", bar_format="{l_bar}{bar}| {remaining}") as bar:
        train_ensemble(
            description,
            examples,
            arguments.out,
            start_from=arguments.start_from,
            progress=lambda done, _: bar.update(done - bar.n),
        )


if __name__ == "__main__":
    main()
