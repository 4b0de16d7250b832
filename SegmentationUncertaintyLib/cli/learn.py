"""The commands that take labelled cases."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import SegmentationUncertaintyLib as library
from SegmentationUncertaintyLib.cli.arguments import (
    Commands,
    Outcome,
    add_analysis_options,
    add_command,
    add_labels,
)
from SegmentationUncertaintyLib.core.catalogue import studies
from SegmentationUncertaintyLib.io.results.tables import text_rows
from SegmentationUncertaintyLib.io.text_tables import aligned
from SegmentationUncertaintyLib.methods.unet.settings import Posterior

NUMBER_SETTINGS = (
    ("members", int, "networks in the ensemble; default: 6"),
    ("steps", int, "training steps per member"),
    ("batch-size", int, "default: 16"),
    ("learning-rate", float, "default: 0.016"),
    ("crop-px", int, "side of a training crop"),
    ("pixel-mm", float, "the spacing that slices are resampled to"),
    ("encoder-depth", int, "convolutions per level of the encoder"),
    ("decoder-divisor", int, "how many times narrower the decoder is"),
    ("patch-px", int, "pixels a side that the finest level takes together; default: 2"),
    ("dropout-rate", float, "default: 0.2"),
    ("unfamiliar-share", float, "share of crops made unlike the cases in size, shape and look; default: 0"),
    ("usual-section-mm2", float, "in use, anatomy with a smaller widest slice may be magnified to it"),
    ("dice-weight", float, "weight of the Dice loss beside the cross-entropy; default: 1"),
    ("kl-weight", float, "alpha, for Bayes by Backprop; default: 30"),
    ("prior-sd", float, "sigma of the prior, for Bayes by Backprop; default: 1"),
    ("seed", int, "default: 0"),
)


def add_commands(commands: Commands) -> None:
    train = _add_labelled(commands, "train", "train a U-Net ensemble on labelled cases", _train)
    train.add_argument("--start-from", type=Path, metavar="DIR", help="a model whose weights to start with")
    train.add_argument("--terms", metavar="TEXT", help="the terms of use, for the model card")
    train.add_argument("--device", help="auto (the default), cpu or cuda")
    train.add_argument("--posterior", choices=list(map(str, Posterior)), help="default: central-dropout")
    train.add_argument("--widths", type=int, nargs="+", metavar="N", help="channels per level")
    train.add_argument(
        "--neighbours-mm",
        type=float,
        nargs="*",
        metavar="N",
        help="slices this far away are further channels",
    )
    for name, kind, summary in NUMBER_SETTINGS:
        train.add_argument(f"--{name}", type=kind, metavar="N", help=summary)

    calibrate = _add_labelled(
        commands,
        "calibrate",
        "fit confidence intervals to a site's own cases",
        partial(_measure, "calibrate"),
    )
    calibrate.add_argument("--population", metavar="TEXT", help="who the patients are, as reports will say")
    add_analysis_options(calibrate)
    evaluate = _add_labelled(
        commands, "evaluate", "measure a method on labelled cases", partial(_measure, "evaluate")
    )
    evaluate.add_argument(
        "--refit", action="store_true", help="cross-validate new calibrations on these cases"
    )
    add_analysis_options(evaluate)


def _add_labelled(commands: Commands, name: str, summary: str, run: Any) -> argparse.ArgumentParser:
    parser = add_command(commands, name, summary, run)
    parser.add_argument("study", choices=list(studies()))
    parser.add_argument("source", type=Path, metavar="TABLE_OR_FOLDER")
    add_labels(parser)
    return parser


def _train(**arguments: Any) -> Outcome:
    accuracy = aligned(text_rows(library.train(**arguments)))
    return f"On held-out patients:\n{accuracy}\n\nModel: {arguments['out']}", 0


def _measure(function: str, **arguments: Any) -> Outcome:
    tables = getattr(library, function)(**arguments)
    columns = ("quantity", "unit", "intervals", "cases", "coverage", "median_width")
    shown = [row for row in tables["intervals"] if row["intervals"] in ("calibrated", "estimated")]
    coverage = aligned(text_rows([{column: row[column] for column in columns} for row in shown]))
    left_out = tables["studies"][0]["left_out_as_calibration_cases"]
    paragraphs = [
        *([aligned(text_rows(tables["accuracy"]))] if tables["accuracy"] else []),
        f"Coverage, on patients that the calibration was not fitted on:\n{coverage}",
        *([f"{left_out} cases were left out, because it was fitted on them."] if left_out else []),
        f"Files: {arguments['out']}",
    ]
    return "\n\n".join(paragraphs), 0
