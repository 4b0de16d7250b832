"""Segmentation with per-voxel uncertainty, volume intervals and quality control."""

import importlib
from functools import partial
from typing import Any

__version__ = "0.3.0"

# Loaded on first use, so that importing the package costs nothing.
_MODULE_OF = {
    "Cine": "core.cine",
    "Grid": "core.grid",
    "Image": "core.image",
    "InputError": "core.errors",
    "MissingPackageError": "core.errors",
    "Options": "core.options",
    "Result": "report.result",
    "accept_case": "workflows.cohort.decisions",
    "analyse": "workflows.analysis",
    "analyse_brain": "workflows.by_study",
    "analyse_cardiac": "workflows.by_study",
    "analyse_demo": "workflows.demo",
    "analyse_mask": "workflows.by_study",
    "calibrate": "workflows.evaluation.commands",
    "choose_scans": "io.survey.choice",
    "draw_for_calibration": "workflows.cohort.draw",
    "edit_case": "workflows.cohort.decisions",
    "estimate_means": "workflows.cohort.estimating",
    "evaluate": "workflows.evaluation.commands",
    "export_dicom": "report.dicom.export",
    "make_phantom": "studies.phantom",
    "measure_change": "workflows.change",
    "plan_review": "workflows.cohort.selection",
    "read_change": "assess.change.summary",
    "read_cine": "io.images.files",
    "read_cohort": "workflows.cohort.entries",
    "read_image": "io.images.files",
    "read_result": "report.result",
    "read_sampled": "io.results.reading",
    "read_summary": "io.results.summary",
    "reject_case": "workflows.cohort.decisions",
    "run_cohort": "workflows.cohort.run",
    "train": "workflows.training.command",
    "uncertain_regions": "workflows.correction.regions",
    "update_result": "workflows.correction.update",
    "write_calibration_table": "workflows.cohort.draw",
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
