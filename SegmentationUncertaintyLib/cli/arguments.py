"""The arguments that commands share."""

import argparse
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.cli.display import PROGRESS_STYLES
from SegmentationUncertaintyLib.core.catalogue import studies
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.options import (
    CRF_SAMPLES,
    UNET_SAMPLES,
    Perturbation,
    named_calibrations,
)
from SegmentationUncertaintyLib.io.label_tables import read_table

Commands = argparse._SubParsersAction
Outcome = tuple[str, int]
"""What to print, and the exit status."""


def add_command(
    commands: Commands, name: str, summary: str, run: Callable[..., Outcome]
) -> argparse.ArgumentParser:
    """Add a command with an output folder. An option that is left out keeps the library's default."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        argument_default=argparse.SUPPRESS,
    )
    parser.set_defaults(run=run)
    output = parser.add_argument_group("output")
    output.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    output.add_argument("--overwrite", action="store_true", help="replace our earlier files in that folder")
    output.add_argument("--progress", choices=PROGRESS_STYLES, default="bar", help="how to show progress")
    return parser


def add_scan(parser: argparse.ArgumentParser, name: str, summary: str, **more: Any) -> None:
    parser.add_argument(f"--{name}", type=Path, metavar="X", help=summary, **more)


def add_corrected(parser: argparse.ArgumentParser) -> None:
    add_scan(
        parser, "edited", "the corrected segmentation; of several phases, its name or content tells which"
    )
    phases = {phase: terms for study in studies().values() for phase, terms in study.phases.items() if phase}
    for phase, terms in phases.items():
        add_scan(parser, phase, f"the corrected segmentation at {terms.label}")
    add_labels(parser)
    parser.add_argument(
        "--checked",
        nargs="+",
        action="extend",
        metavar="[PHASE:]SLICE",
        help="these slices are right as drawn; the others follow them, and the bounds narrow",
    )
    parser.add_argument(
        "--answer",
        dest="answers",
        nargs="+",
        action=_Answers,
        metavar="ID=yes|no",
        help="settle the result's questions",
    )
    for decision, meaning in (("accept", "lesions that are real"), ("reject", "lesions that are not")):
        parser.add_argument(
            f"--{decision}-lesions", type=int, nargs="+", action="extend", metavar="N", help=meaning
        )


def add_labels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        nargs="+",
        type=_labels,
        action=_Labels,
        metavar="NAME=VALUE",
        help="each structure's values in the label maps, such as inner=2 outer=1,2; or a colour table "
        "or a dataset.json",
    )


def add_analysis_options(parser: argparse.ArgumentParser, methods: Sequence[str] = ()) -> None:
    """Add the fields of `Options`. Without `methods`, the study that is chosen checks the method."""
    group = parser.add_argument_group("analysis")
    default = methods[0] if methods else "the one that measures best"
    group.add_argument("--method", choices=methods or None, help=f"default: {default}")
    group.add_argument(
        "--samples",
        type=int,
        metavar="N",
        help=f"default: {CRF_SAMPLES} from the CRF, {UNET_SAMPLES} from a U-Net",
    )
    group.add_argument("--seed", type=int, metavar="N", help="default: 0")
    group.add_argument("--level", type=float, help="of the intervals; default: 0.9")
    group.add_argument(
        "--perturbation", choices=list(map(str, Perturbation)), help="the CRF's noise; default: correlated"
    )
    group.add_argument(
        "--model", type=Path, metavar="DIR", help="a trained nnU-Net, or a model made by `train`"
    )
    group.add_argument(
        "--calibration",
        type=Path,
        metavar="NAME_OR_DIR",
        help=f"a folder made by `calibrate`, or {', '.join(named_calibrations())}",
    )
    group.add_argument("--device", help="auto (the default), cpu or cuda")
    group.add_argument("--post-operative", action="store_true", help="the scan was taken after surgery")


def _labels(text: str) -> list[tuple[str, tuple[int, ...]]]:
    if os.path.isfile(text):  # noqa: PTH113
        try:
            table = read_table(Path(text))
        except (InputError, OSError) as error:
            raise argparse.ArgumentTypeError(str(error)) from error
        if not table:
            raise argparse.ArgumentTypeError(f"{text} is no colour table, labels.csv or dataset.json")
        return [(label.name, label.values) for label in table]
    name, _, values = (part.strip() for part in text.rpartition("="))
    numbers = values.replace("+", ",").split(",")
    if not name or not all(number.strip().isdecimal() and int(number) for number in numbers):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not NAME=VALUE or NAME=VALUE,VALUE with values above 0"
        )
    return [(name, tuple(map(int, numbers)))]


class _Labels(argparse.Action):
    """Gathers the values of a name that is given more than once."""

    def __call__(
        self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None
    ) -> None:
        labels = vars(namespace).setdefault(self.dest, {})
        for name, numbers in (label for labels_given in values for label in labels_given):
            labels[name] = (*labels.get(name, ()), *numbers)


class _Answers(argparse.Action):
    def __call__(
        self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None
    ) -> None:
        answers = getattr(namespace, self.dest, None) or {}
        for name, _, answer in (text.partition("=") for text in values):
            if answers.setdefault(name, answer) != answer:
                raise argparse.ArgumentError(self, f"{name} has two answers")
        setattr(namespace, self.dest, answers)
