"""What decides a case's numbers, apart from its images: the cohort's options and its own columns."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib import __version__
from SegmentationUncertaintyLib.calibration.calibration import read_calibrations
from SegmentationUncertaintyLib.cases.case import Case
from SegmentationUncertaintyLib.catalogue import CARDIAC, Study
from SegmentationUncertaintyLib.cohort.folder import digest
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.studies.common import model_folder
from SegmentationUncertaintyLib.studies.conclusion import available_calibrations
from SegmentationUncertaintyLib.unet.description import model_digest, read_description

TRUTHS = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
BODY_COLUMNS = ("height_cm", "weight_kg")
FRAME_COLUMNS = ("ed_frame", "es_frame")


def settings_digest(study: Study, options: Options) -> str:
    """Identify the shared settings by content, wherever the model lies and whatever device runs it."""
    method = options.method_for(study)
    model = None
    if method != "crf":
        folder = model_folder(study, options)
        description = read_description(folder)
        if description.study != study.name:
            raise InputError(f"{folder} is a {description.study} model. Give one trained for {study.name}.")
        model = model_digest(folder, description)
    calibrations = [one for one in available_calibrations(options) if one.conditions.study == study.name]
    return digest(
        asdict(options)
        | {
            "version": __version__,
            "method": method,
            "samples": options.sample_count(method),
            "model": model,
            "calibration": [one.to_json() for one in calibrations],
            "device": None,
        }
    )


def shared_arguments(options: Options) -> dict[str, Any]:
    """Spell the options for a worker, whose working directory may be another."""
    folders = {"model": options.model, "calibration": options.calibration}
    return asdict(options) | {name: str(Path(one).absolute()) for name, one in folders.items() if one}


def own_calibration(options: Options) -> str | None:
    """Return the folder of the user's calibration, which may be that of their model."""
    folder = options.calibration or options.model
    return str(Path(folder).absolute()) if folder and read_calibrations(Path(folder)) else None


def own_arguments(study: Study, case: Case) -> dict[str, Any]:
    """Turn the columns that the analysis uses into its arguments."""
    arguments: dict[str, Any] = {}
    if text := case.columns.get("post_operative"):
        if text.casefold() not in TRUTHS:
            raise InputError(f"post_operative is {text!r}. Write yes or no.")
        if TRUTHS[text.casefold()]:
            arguments["post_operative"] = True
    if study == CARDIAC:
        if all(column in case.columns for column in BODY_COLUMNS):
            arguments |= {column: _number(case, column) for column in BODY_COLUMNS}
        for column in FRAME_COLUMNS if "cine" in case.inputs else ():
            if column in case.columns:
                if not (frame := _number(case, column)).is_integer():
                    raise InputError(f"{column} is {case.columns[column]!r}. Write a whole number, from 0.")
                arguments[column] = int(frame)
    return arguments


def _number(case: Case, column: str) -> float:
    # No height, weight or frame reaches a thousand, so a comma is a decimal mark.
    text = case.columns[column].casefold().removesuffix(column.rpartition("_")[2]).replace(",", ".")
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{column} is {case.columns[column]!r}. Write a plain number.") from None
