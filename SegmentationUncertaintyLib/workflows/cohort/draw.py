"""A random draw of cases, which a reader contours afresh for calibration. Cheap to import.

Contours that were accepted or corrected began as ours, and would show our errors as smaller than they are.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.cases.finder import CASES_FILE
from SegmentationUncertaintyLib.io.cases.layouts import case_folders
from SegmentationUncertaintyLib.io.cases.roles import reference_role
from SegmentationUncertaintyLib.io.results.folder import Output, staged
from SegmentationUncertaintyLib.io.results.names import SOURCES_FILE
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintyLib.io.results.tables import write_table
from SegmentationUncertaintyLib.workflows.cohort.entries import UNFINISHED, Cohort, Entry
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, folder_name
from SegmentationUncertaintyLib.workflows.cohort.selection import shuffled

DRAW_ADVICE = (
    "Contour each drawn case from its scans alone, without seeing the result or starting from it. "
    "Accepted and edited results cannot calibrate, because they began as the result itself."
)
MOST_NAMES_SHOWN = 8


def draw_for_calibration(cohort: Cohort, count: int, *, seed: int = 0) -> list[Entry]:
    """Draw from all results, flagged or not. A larger count extends the draw of a smaller one."""
    if any(case.problem == UNFINISHED for case in cohort.cases):
        raise InputError(f"{cohort.folder} is unfinished, and a draw must be from all cases. Run it again.")
    if not 1 <= count <= len(cohort.entries):
        raise InputError(f"{count} cases cannot be drawn. Give 1 to {len(cohort.entries)}.")
    if not all(entry.case.inputs for entry in cohort.entries.values()):
        raise InputError(f"{cohort.folder} has lost its {SOURCES_FILE}, which names the scans. Run it again.")
    return shuffled(cohort.entries.values(), "calibration", seed)[:count]


def contour_files(cohort: Cohort, entry: Entry) -> dict[Phase, Path]:
    """Say where the reader saves a drawn case's contours. A label map may have another suffix."""
    folder = CohortFolder(cohort.folder).independent / folder_name(entry.name)
    return {phase: folder / f"{reference_role(phase)}.seg.nrrd" for phase in cohort.study.phases}


def chosen_frames(cohort: Cohort, entry: Entry) -> dict[str, int]:
    """Return the frames of a sequence that were analysed, and so are to be contoured, by their settings."""
    curve = read_summary(entry.result).curve
    return {name: getattr(curve, name) for name in cohort.study.settings if hasattr(curve, name)}


def write_calibration_table(cohort: Cohort, count: int, *, seed: int = 0) -> Path:
    """Write the draw as a table for `calibrate`, with the reader's own contours as references.

    Raises
    ------
    InputError
        While a drawn case lacks them. Without the hard cases, intervals would be too narrow.
    """
    drawn, folder = draw_for_calibration(cohort, count, seed=seed), CohortFolder(cohort.folder)
    saved = case_folders(folder.independent, cohort.study) if folder.independent.is_dir() else []
    files = {found.name: found.files for found in saved}
    roles = list(map(reference_role, cohort.study.phases))
    rows: list[dict[str, Any]] = []
    lacking = []
    for entry in drawn:
        own = files.get(folder_name(entry.name), {})
        if any(len(own.get(role, ())) != 1 for role in roles):
            lacking.append(entry.name)
            continue
        references = {role: os.path.relpath(own[role][0], folder.calibration) for role in roles}
        rows.append({"case": entry.name, **references, **chosen_frames(cohort, entry), **entry.case.columns})
    if lacking:
        raise InputError(
            f"{len(lacking)} of the {count} drawn cases have no independent contours: {_some(lacking)}. "
            f"{DRAW_ADVICE} Save one file each for {' and '.join(roles)} in {folder.independent / '<case>'}. "
            "If a scan is unusable, remove it from the cohort's source and run the cohort again."
        )
    sources = {entry.name: {role: str(path) for role, path in entry.case.inputs.items()} for entry in drawn}
    with staged(folder.calibration, Output.DRAW, overwrite=True) as staging:
        write_table(staging / CASES_FILE, rows, list(dict.fromkeys(column for row in rows for column in row)))
        (staging / SOURCES_FILE).write_text(json.dumps(sources, indent=1), encoding="utf-8")
    return folder.calibration / CASES_FILE


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:MOST_NAMES_SHOWN]) + (", ..." if len(names) > MOST_NAMES_SHOWN else "")
