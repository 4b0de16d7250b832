"""A cohort's list of cases. It names no file: paths are in `sources.json` alone, which may be deleted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.errors import InputError, shareable
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.stored import read_json
from SegmentationUncertaintyLib.workflows.cohort.folder import CohortFolder, save_json

KEPT_COLUMNS = ("patient", "group", "cohort", "post_operative", "visit")
REMEDY = "Delete it, and run the cohort again: results and decisions are kept."


@dataclass(frozen=True)
class Sources:
    """By case: its inputs, and why it has no result, in full. `calibration` is the site's own."""

    inputs: dict[str, dict[str, str]] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    calibration: str | None = None


@dataclass(frozen=True)
class ListedCase:
    name: str
    columns: dict[str, str]
    problem: str | None


@dataclass(frozen=True)
class Index:
    """Only release 0.1.0 had the `sources` here, and they move out when the cohort is next written."""

    study: str
    cases: list[ListedCase]
    has_own_calibration: bool
    sources: Sources | None = None


def _gather_sources(plain: dict[str, Any]) -> None:
    plain["has_own_calibration"] = bool(plain["calibration"])
    plain["sources"] = {
        "inputs": {case["name"]: case["inputs"] for case in plain["cases"]},
        "problems": {case["name"]: case["problem"] for case in plain["cases"] if case["problem"]},
        "calibration": plain["calibration"],
    }


MIGRATIONS = (_gather_sources,)


def read_index(folder: CohortFolder) -> Index:
    if not folder.index.is_file():
        raise InputError(f"{folder.path} is no cohort. Give the folder that the cohort command wrote.")
    return read_json(folder.index, Index, REMEDY, MIGRATIONS)


def read_cases(folder: CohortFolder, index: Index) -> tuple[list[Case], str | None]:
    """Return the cases and the site's calibration, with the paths that are still known."""
    stored = folder.sources.exists() and not index.sources
    sources = read_json(folder.sources, Sources, REMEDY) if stored else index.sources or Sources()
    cases = [
        Case(
            case.name,
            {role: Path(path) for role, path in sources.inputs.get(case.name, {}).items()},
            columns=case.columns,
            problem=case.problem and sources.problems.get(case.name, case.problem),
        )
        for case in index.cases
    ]
    return cases, sources.calibration


def save_index(folder: CohortFolder, study: str, cases: Sequence[Case], calibration: str | None) -> None:
    """List the cases of a run. One that has no result has a `problem`."""
    inputs = {case.name: {role: str(path) for role, path in case.inputs.items()} for case in cases}
    label = study_named(study).input_label
    problems = {case.name: case.problem for case in cases if case.problem}
    save_json(folder.sources, Sources(inputs, problems, calibration))
    listed = [
        ListedCase(
            case.name,
            {column: case.columns[column] for column in KEPT_COLUMNS if column in case.columns},
            case.problem
            and shareable(case.problem, {path: label(role) for role, path in inputs[case.name].items()}),
        )
        for case in cases
    ]
    save_json(folder.index, Index(study, listed, bool(calibration)), MIGRATIONS)


def upgraded_index(folder: CohortFolder) -> Index:
    index = read_index(folder)
    if not index.sources:
        return index
    save_index(folder, index.study, *read_cases(folder, index))
    return read_index(folder)
