"""Ng et al.'s comparison of dropout placements and rates, priors and α, on small networks.

    python -m Scripts.validation.posteriors --cache /some/empty/folder

One small network is trained without randomness. Each setting then goes on from it for the same few steps,
and is measured on the fifth of the patients that none of them saw.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from Scripts.validation.page import fill_tables
from SegmentationUncertaintyLib.evaluation.figures import Row
from SegmentationUncertaintyLib.evaluation.references import References, labelled_cases
from SegmentationUncertaintyLib.evaluation.trial import run_trials
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.progress import silent
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from SegmentationUncertaintyLib.training.examples import examples
from SegmentationUncertaintyLib.training.plan import plan_model
from SegmentationUncertaintyLib.unet.description import DESCRIPTION_FILE
from SegmentationUncertaintyLib.unet.trainer.ensemble import train_ensemble

SMALL = {
    "widths": (16, 32, 48),
    "members": 1,
    "pixel_mm": 2.5,
    "neighbours_mm": (),
    "encoder_depth": 2,
    "decoder_divisor": 1,
    "crop_px": 64,
}
START = SMALL | {"steps": 1500, "dropout_rate": 0.0}
FURTHER = SMALL | {"steps": 300, "learning_rate": 0.008}
SAMPLES = 8
SETTINGS: list[dict[str, Any]] = [
    *(
        {"posterior": place, "dropout_rate": rate}
        for place in ("central-dropout", "all-dropout")
        for rate in (0.1, 0.3, 0.5)
    ),
    *(
        {"posterior": "bbb", "prior_sd": sd, "kl_weight": alpha}
        for sd in (0.1, 1, 10, 30)
        for alpha in (0.1, 1)
    ),
    {"posterior": "bbb", "prior_sd": 1, "kl_weight": 30},
]


def compare(data: Path, cache: Path) -> list[Row]:
    cases = labelled_cases(CARDIAC, data / "cardiac", for_network=True)
    plan = plan_model(CARDIAC, cases, CARDIAC.labels, START, None)
    stacks = list(examples(CARDIAC, cases, plan, References(CARDIAC, cases, None), silent))
    unseen = [case for case in cases if plan.members_blind_to(case.patient)]

    def trained(name: str, settings: dict[str, Any], start: Path | None) -> Path:
        description = plan_model(CARDIAC, cases, CARDIAC.labels, settings, start)
        train_ensemble(description, stacks, cache / name, start_from=start)
        (cache / name / DESCRIPTION_FILE).write_text(description.to_json(), encoding="utf-8")
        return cache / name

    start, rows = trained("start", START, None), []
    for number, setting in enumerate(SETTINGS):
        path = cache / f"setting{number}.json"
        if not path.exists():
            model = trained(path.stem, FURTHER | setting, start)
            trials = run_trials(CARDIAC, unseen, Options(model=model, samples=SAMPLES), None)
            truths = [one for trial in trials for one in trial.truth.values()]
            row = {
                "setting": ", ".join(f"{name} {value}" for name, value in setting.items()).removeprefix(
                    "posterior "
                ),
                "dice": np.mean([one.dice[-1] for one in truths]),
                "assd_mm": np.mean([one.assd_mm[-1] for one in truths]),
                "log-likelihood ×1000": 1000 * np.mean([trial.log_likelihood for trial in trials]),
                "dice to samples": np.mean(
                    [one.dice[-1] for trial in trials for one in trial.findings.agreements.values()]
                ),
            }
            path.write_text(json.dumps(row), encoding="utf-8")
        rows.append(json.loads(path.read_bytes()))
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--cache", type=Path, required=True)
    fill_tables({"posteriors": compare(**vars(parser.parse_args()))})
