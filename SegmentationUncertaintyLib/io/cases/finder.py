"""From a table or a folder to its cases."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from SegmentationUncertaintyLib.core.errors import InputError, Reason, private
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.cases.layouts import CaseFolder, case_folders, is_bids, several_files
from SegmentationUncertaintyLib.io.cases.roles import opinion_role, reference_role, roles_by_name
from SegmentationUncertaintyLib.io.input_files import matches, split_address, spread_out
from SegmentationUncertaintyLib.io.results.names import SOURCES_FILE
from SegmentationUncertaintyLib.io.stored import read_json
from SegmentationUncertaintyLib.io.typed_tables import Row, read_rows, words

CASES_FILE = "cases.csv"
SCANS_COLUMN = "scans"
OTHER_HEADINGS = {
    "case_id": "case",
    "case_name": "case",
    "patient_id": "patient",
    "postoperative": "post_operative",
}
FOOTERS = ("", "total", "sum", "mean", "average")


def find_cases(study: Study, source: Path) -> list[Case]:
    """List the cases of a table in its order, or of a folder by name. Only exports are opened.

    The names differ in more than letter case. A case that cannot run is listed with its `problem`.

    Raises
    ------
    InputError
        If the source cannot be read, or names no input at all.
    """
    source = source.absolute()
    if source.is_dir() or source.suffix.lower() == ".zip":
        cases = list(_folder_cases(study, source))
        remedy = "Give a folder with one subfolder per case, holding files named"
    else:
        cases = list(_table_cases(study, source))
        remedy = "Give a table with one row per case, and paths in columns named"
    if not any(case.inputs or case.references for case in cases):
        cause = f" {cases[0].problem}" if cases else ""
        raise InputError(f"{source} holds no {study.name} case. {remedy} {', '.join(study.inputs)}.{cause}")
    return _without_twins(cases)


def _table_cases(study: Study, table: Path) -> Iterator[Case]:
    rows, sources = read_rows(table, "case", _headings(study)), table.with_name(SOURCES_FILE)
    # The table of a cohort's draw names no scans, whose paths may name patients.
    is_draw = sources.is_file() and not any(row.cells.keys() & study.inputs for row in rows)
    scans = read_json(sources, dict[str, dict[str, str]], "Write the table again.") if is_draw else {}
    for row in rows:
        files, columns, problem = _split(study, row, table)
        files |= {role: [Path(path)] for role, path in scans.get(row.name, {}).items()}
        place = Reason.of(f"Line {row.line} of ", private(table.name))
        if not files and not problem and words(row.name) in FOOTERS:
            continue
        problem = (row.problem or problem) if row.name else Reason.of(place, " has no case name. Add one.")
        yield _case(study, row.name or f"line {row.line}", place, files, columns, problem)


def _folder_cases(study: Study, root: Path) -> Iterator[Case]:
    table = root / CASES_FILE
    rows: dict[str, list[Row]] = {}
    for row in read_rows(table, "case", _headings(study)) if table.is_file() else []:
        rows.setdefault(_loosely(row.name), []).append(row)
    for folder in _folders(study, root):
        name, files, columns, problem = folder.name, folder.files, folder.columns, folder.problem
        # A table may still know a case by a folder whose name has given way to a digest.
        alike = rows.get(_loosely(name)) or rows.get(_loosely(folder.path.name), [])
        matches = [row for row in alike if row.name == name] or alike
        if len(matches) > 1:
            problem = Reason.of(table, f" has {len(matches)} rows for {name}. Keep one.")
        elif matches:
            is_overruled = folder.export and matches[0].cells.keys() & study.inputs
            named_files, named_columns, doubt = _split(
                study, matches[0], table, folder.export if is_overruled else None
            )
            if is_overruled:
                files, problem = (
                    {role: paths for role, paths in files.items() if role not in study.inputs},
                    None,
                )
            files, columns = files | named_files, columns | named_columns
            problem = problem or matches[0].problem or doubt
        yield _case(study, name, private(folder.path), files, columns, problem)


def _folders(study: Study, root: Path) -> list[CaseFolder]:
    plain = list(case_folders(root, study)) if root.is_dir() else []
    if not study.takes_exports or is_bids(root):
        return plain
    # Imported here because tables, and the panel that lists their cases, need no numerical package.
    from SegmentationUncertaintyLib.io.cases.exports import export_cases

    return export_cases(root, study, plain)


def _headings(study: Study) -> dict[str, str]:
    settings = {words(setting.option): name for name, setting in study.settings.items()}
    judged = {name: name for name in study.judged_inputs}
    return OTHER_HEADINGS | roles_by_name(study) | judged | settings | {SCANS_COLUMN: SCANS_COLUMN}


def _loosely(name: str) -> str:
    """A spreadsheet turns the id 007 into 7, while the folder keeps its name."""
    return name.casefold().lstrip("0")


def _split(
    study: Study, row: Row, table: Path, export: Path | None = None
) -> tuple[dict[str, list[Path]], dict[str, str], str | None]:
    """Part a row into its files, its other columns, and what keeps its export's series from being chosen."""

    def path_in(cell: str) -> Path:
        return table.parent / cell.strip('"').replace("\\", "/")

    # Only a table asks for a second opinion: a file called "mask" among scans is often something else.
    roles, columns = {*roles_by_name(study), *study.judged_inputs}, {}
    files: dict[str, list[Path]] = {}
    for heading, cell in row.cells.items():
        if name := opinion_role(study, heading):
            files.setdefault(name, []).extend(_opinions(cell, path_in))
        elif heading in roles:
            files[heading] = [path_in(cell)]
        else:
            columns[heading] = cell
    if study.takes_exports and SCANS_COLUMN in columns:
        export = path_in(columns.pop(SCANS_COLUMN))
    # A no-break space that came with pasted text would make a second group or patient.
    columns = {heading: " ".join(cell.split()) for heading, cell in columns.items()}
    if export is None:
        return files, columns, None
    from SegmentationUncertaintyLib.io.survey.choice import choose_scans, is_left_out, is_number

    given = {role: cell for role, cell in row.cells.items() if role in study.inputs}
    unnamed = {role for role, cell in given.items() if is_number(cell) or is_left_out(cell)}
    files = {role: paths for role, paths in files.items() if role not in unnamed}
    try:
        chosen = choose_scans(study, export, **given).inputs
    except InputError as error:
        return files, columns, error.reason
    return files | {role: [address] for role, address in chosen.items()}, columns, None


def _opinions(cell: str, path_in: Callable[[str], Path]) -> Iterator[Path]:
    """A cell may list several files with semicolons, or match them with asterisks."""
    for text in [cell] if _exists(path_in(cell)) else filter(None, map(str.strip, cell.split(";"))):
        yield from matches(path_in(text))


def _case(
    study: Study,
    name: str,
    place: Reason,
    files: Mapping[str, Sequence[Path]],
    columns: dict[str, str],
    problem: str | None,
) -> Case:
    present = [role for role in study.inputs if role in files]
    sets = study.input_sets
    used = next((names for names in sets if set(names) <= set(present)), ()) if sets else present
    taken = [*(used or present), *(role for role in study.judged_inputs if role in files)]
    pooled = [role for role in taken if study.all_inputs[role].takes_several]
    inputs = spread_out({role: list(files[role]) if role in pooled else files[role][0] for role in taken})
    labelled = {phase: role for phase in study.phases if (role := reference_role(phase)) in files}
    problems = [problem] if problem else []
    if not used:
        needed = ", or ".join(map(" and ".join, sets)) if sets else f"any of {', '.join(study.inputs)}"
        problems.append(Reason.of(place, f" has {' and '.join(present) or 'no input'}, but needs {needed}."))
    for role in (*taken, *labelled.values()):
        if len(files[role]) > 1 and role not in pooled:
            problems.append(Reason.of(place, several_files(role, files[role])))
    missing = (path for path in inputs.values() if not _exists(path))
    problems += [Reason.of(path, " does not exist. Check the path.") for path in missing]
    references = {phase: files[role][0] for phase, role in labelled.items()}
    return Case(name, inputs, references, columns, problems[0] if problems else None)


def _exists(path: Path) -> bool:
    return os.path.exists(split_address(path)[0])  # noqa: PTH110


def _without_twins(cases: Sequence[Case]) -> list[Case]:
    by_name: dict[str, Case] = {}
    for case in cases:
        if first := by_name.get(case.name.casefold()):
            case = replace(
                first, problem=Reason.of(f"More than one case is named {first.name}. Give each its own name.")
            )
        by_name[case.name.casefold()] = case
    return list(by_name.values())
