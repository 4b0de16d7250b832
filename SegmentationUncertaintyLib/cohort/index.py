"""A cohort's list of cases. It names no file: paths are in `sources.json` alone, which may be deleted."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.cases.case import Case
from SegmentationUncertaintyLib.cohort.folder import CohortFolder, save_json
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.stored import read_json

KEPT_COLUMNS = ("patient", "group", "cohort", "post_operative", "visit")
REMEDY = "Delete it, and run the cohort again: results and decisions are kept."
# From a root to the last separator of its clause, since folders may have spaces in their names.
_PATH = re.compile(r"""(?<![^\s'"(])(?:[A-Za-z]:)?[\\/](?=\S)(?:[^\n:]*[\\/])?(?:[^\s'"]*[^\s'",.:;)])?""")
_FILE_NAME = re.compile(r"[^\s,:(]+\.(?:nii|gz|nrrd|nhdr|mha|mhd|z?raw|hdr|img|dcm|ima|csv)\b", re.IGNORECASE)
# An archive may name its files after their UIDs.
_UID = re.compile(r"[\w.]*\d+(?:\.\d+){4}[\w.]*")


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
    problems = {case.name: case.problem for case in cases if case.problem}
    save_json(folder.sources, Sources(inputs, problems, calibration))
    listed = [
        ListedCase(
            case.name,
            {column: case.columns[column] for column in KEPT_COLUMNS if column in case.columns},
            case.problem and without_paths(case),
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


def without_paths(case: Case, problem: str | None = None) -> str:
    """Spell a case's problem without the names of files and folders, which often hold the patient's."""
    text = problem or case.problem or ""
    for role, path in sorted(case.inputs.items(), key=lambda item: -len(str(item[1]))):
        text = text.replace(str(path), f"<{role}>")
    text = _PATH.sub("<path>", text)
    if _FILE_NAME.search(text):
        # A name may have spaces in it, so those of the files nearby are looked up.
        for folder in {place for path in case.paths for place in (path, path.parent)}:
            with suppress(OSError):
                for name in filter(_FILE_NAME.search, (path.name for path in folder.iterdir())):
                    text = text.replace(name, "<file>")
    return _UID.sub("<file>", _FILE_NAME.sub("<file>", text))
