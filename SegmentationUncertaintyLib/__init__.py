"""Segmentation with per-voxel uncertainty, volume intervals and quality control."""

import importlib
from functools import partial
from typing import Any

__version__ = "0.2.0"

# Loaded on first use, so that importing the package costs nothing.
_MODULE_OF = {
    "Cine": "images.cine",
    "Grid": "images.grid",
    "Image": "images.image",
    "InputError": "errors",
    "MissingPackageError": "errors",
    "Options": "options",
    "Result": "results.result",
    "accept_case": "cohort.decisions",
    "analyse": "analysis",
    "analyse_brain": "studies.brain.analysis",
    "analyse_cardiac": "studies.cardiac.analysis",
    "analyse_demo": "demo",
    "analyse_mask": "studies.mask.analysis",
    "calibrate": "evaluation.commands",
    "choose_scans": "survey.choice",
    "draw_for_calibration": "cohort.draw",
    "edit_case": "cohort.decisions",
    "evaluate": "evaluation.commands",
    "export_dicom": "export.dicom",
    "make_phantom": "studies.phantom",
    "measure_change": "change.follow_up",
    "plan_review": "cohort.selection",
    "read_change": "change.summary",
    "read_cine": "images.files",
    "read_cohort": "cohort.entries",
    "read_image": "images.files",
    "read_result": "results.result",
    "read_sampled": "results.result",
    "read_summary": "results.summary",
    "reject_case": "cohort.decisions",
    "run_cohort": "cohort.run",
    "train": "training.command",
    "uncertain_regions": "correction.regions",
    "update_result": "correction.update",
    "write_calibration_table": "cohort.draw",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name.startswith("analyse_") and name not in _MODULE_OF:
        return partial(__getattr__("analyse"), name.removeprefix("analyse_"))
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
