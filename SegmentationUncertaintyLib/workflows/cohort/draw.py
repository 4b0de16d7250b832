"""A random draw of cases, which a reader contours afresh for group means or a calibration. Cheap to import.

Contours that were accepted or corrected began as ours, and would show our errors as smaller than they are.
"""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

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
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, digest, folder_name
from SegmentationUncertaintyLib.workflows.cohort.selection import shuffled

DRAW_ADVICE = (
    "Contour each drawn case from its scans alone, without seeing the result or starting from it. "
    "Results that were accepted, edited or checked on some slices do not count, because they began as the "
    "result itself."
)
MOST_NAMES_SHOWN = 8


def draw_for_calibration(cohort: Cohort, count: int, *, seed: int = 0) -> list[Entry]:
    """Draw from all results, flagged or not. A larger count extends the draw of a smaller one.

    Each group has its share, and no patient comes twice before all have come once.
    """
    require_finished(cohort)
    if not 1 <= count <= len(cohort.entries):
        raise InputError(f"{count} cases cannot be drawn. Give 1 to {len(cohort.entries)}.")
    if not all(entry.case.inputs for entry in cohort.entries.values()):
        raise InputError(f"{cohort.folder} has lost its {SOURCES_FILE}, which names the scans. Run it again.")
    scans: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in shuffled(cohort.entries.values(), "calibration", seed):
        scans[entry.case.group, entry.case.patient].append(entry)
    # By the patient's name, so that having more scans does not make one more likely.
    patients = sorted(scans, key=lambda key: digest(["calibration", seed, key[1]]))
    in_turn = [scans[patients[place]] for place in stratified([group for group, _ in patients])]
    return [entry for round_ in zip_longest(*in_turn) for entry in round_ if entry][:count]


def stratified(groups: Sequence[str]) -> list[int]:
    """Order the places of shuffled patients so that any first few hold each group in its proportion."""
    sizes, taken, shares = Counter(groups), Counter[str](), []
    for group in groups:
        shares.append((taken[group] + 0.5) / sizes[group])
        taken[group] += 1
    return sorted(range(len(groups)), key=shares.__getitem__)


def require_finished(cohort: Cohort) -> None:
    if any(case.problem == UNFINISHED for case in cohort.cases):
        raise InputError(f"{cohort.folder} is unfinished, and a draw must be from all cases. Run it again.")


def independent_contours(cohort: Cohort, drawn: Sequence[Entry]) -> dict[str, dict[Phase, Path]]:
    """Find the reader's files. Refuse while a drawn case lacks them, since the hard cases must count too."""
    folder, roles = CohortFolder(cohort.folder).independent, list(map(reference_role, cohort.study.phases))
    saved = {
        found.name: found.files for found in (case_folders(folder, cohort.study) if folder.is_dir() else ())
    }
    files = {
        entry.name: [saved.get(folder_name(entry.name), {}).get(role, ()) for role in roles]
        for entry in drawn
    }
    if lacking := [name for name, own in files.items() if set(map(len, own)) != {1}]:
        raise InputError(
            f"{len(lacking)} of the {len(drawn)} drawn cases have no independent contours: {_some(lacking)}. "
            f"{DRAW_ADVICE} Save one file each for {' and '.join(roles)} in {folder / '<case>'}. "
            "If you drew more than you need, delete the folders of the last ones. If a scan is unusable, "
            "remove it from the cohort's source and run the cohort again."
        )
    return {
        name: {phase: next(iter(paths)) for phase, paths in zip(cohort.study.phases, own, strict=True)}
        for name, own in files.items()
    }


def contour_files(cohort: Cohort, entry: Entry) -> dict[Phase, Path]:
    """Say where the reader saves a drawn case's contours. A label map may have another suffix."""
    folder = CohortFolder(cohort.folder).independent / folder_name(entry.name)
    return {phase: folder / f"{reference_role(phase)}.seg.nrrd" for phase in cohort.study.phases}


def chosen_frames(cohort: Cohort, entry: Entry) -> dict[str, int]:
    """Return the frames of a sequence that were analysed, and so are to be contoured, by their settings."""
    curve = read_summary(entry.result).curve
    return {name: getattr(curve, name) for name in cohort.study.settings if hasattr(curve, name)}


def write_calibration_table(cohort: Cohort, count: int, *, seed: int = 0) -> Path:
    """Write the draw as a table for `calibrate`, with the reader's own contours as references."""
    drawn, folder = draw_for_calibration(cohort, count, seed=seed), CohortFolder(cohort.folder)
    contours, rows = independent_contours(cohort, drawn), []
    for entry in drawn:
        files = {
            reference_role(phase): os.path.relpath(path, folder.calibration)
            for phase, path in contours[entry.name].items()
        }
        rows.append({"case": entry.name, **files, **chosen_frames(cohort, entry), **entry.case.columns})
    sources = {entry.name: {role: str(path) for role, path in entry.case.inputs.items()} for entry in drawn}
    with staged(folder.calibration, Output.DRAW, overwrite=True) as staging:
        write_table(staging / CASES_FILE, rows)
        (staging / SOURCES_FILE).write_text(json.dumps(sources, indent=1), encoding="utf-8")
    return folder.calibration / CASES_FILE


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:MOST_NAMES_SHOWN]) + (", ..." if len(names) > MOST_NAMES_SHOWN else "")
