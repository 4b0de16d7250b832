"""The cases in a folder of scanner exports: one for each examination, named by no header's identifier."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.anonymity import DATE, is_harmless
from SegmentationUncertaintyLib.io.cases.layouts import CaseFolder, matched_folder
from SegmentationUncertaintyLib.io.cases.nesting import Tree, tree_of
from SegmentationUncertaintyLib.io.cases.roles import roles_by_name
from SegmentationUncertaintyLib.io.identity import Identity
from SegmentationUncertaintyLib.io.images.formats import refusing
from SegmentationUncertaintyLib.io.images.frames import grouped
from SegmentationUncertaintyLib.io.images.series import address_of, find_series
from SegmentationUncertaintyLib.io.survey.choice import choose_among
from SegmentationUncertaintyLib.io.survey.visits import visits_of
from SegmentationUncertaintyLib.io.typed_tables import words


@dataclass(frozen=True)
class Examination:
    folder: CaseFolder
    identity: Identity


def export_cases(root: Path, study: Study, plain: Sequence[CaseFolder]) -> list[CaseFolder]:
    """Put examinations in place of those of the `plain` subfolders that are exports or hold some."""
    if not (tree := tree_of(root)) or not (tree.is_scanners or tree.children):
        return list(plain)
    by_name = any(paths != [folder.path] for folder in plain for paths in folder.files.values())
    if root.is_file() or (tree.is_scanners and not tree.is_divisible and not by_name):
        return _named(root, list(_examinations(root, study)))
    by_path = {folder.path: folder for folder in plain}
    found = []
    for child in tree.children:
        folder = by_path.get(child.path)
        if folder and _is_complete(folder, child, study):
            if exposed := [each for each in child.identities if not is_harmless(folder.name, each)]:
                first = min(exposed, key=lambda each: (each.date, each.study_uid))
                found.append(Examination(by_path.pop(child.path), first))
            continue
        by_path.pop(child.path, None)
        is_known = bool(folder and folder.files.keys() & study.inputs)
        own = [
            each for path in ([child.path] if is_known else child.exports()) for each in _within(path, study)
        ]
        found += [_with_named_files(own[0], folder, study)] if folder and len(own) == 1 else own
    return sorted([*by_path.values(), *_named(root, found)], key=lambda folder: folder.path)


def _is_complete(folder: CaseFolder, tree: Tree, study: Study) -> bool:
    """Say whether the names of a subfolder's files account for all that came from a scanner."""
    known = {path for paths in folder.files.values() for path in paths}
    if not folder.files.keys() & study.inputs:
        return bool(known) and not tree.is_scanners and not tree.children
    has_loose = tree.is_leaf and tree.is_scanners and not all(path.is_file() for path in known)
    sidecars = {path.name.removesuffix(".json") for path in folder.path.glob("*.json")}
    unknown = (path for path in folder.path.glob("*.nii*") if path not in known)
    return not (
        has_loose
        or any(path.name.partition(".nii")[0] in sidecars for path in unknown)
        or any(child.is_scanners and child.path not in known for child in tree.children)
    )


def _within(path: Path, study: Study) -> list[Examination]:
    folder, tree = matched_folder(path.name, path, study, {}), tree_of(path)
    if tree and not tree.is_scanners and folder.files.keys() & study.inputs:
        return [Examination(folder, Identity())]
    return list(_examinations(path, study))


def _with_named_files(found: Examination, folder: CaseFolder, study: Study) -> Examination:
    """References count as in any case's folder, and so does an input that is named just as we name it."""
    names = roles_by_name(study)
    is_lost = bool(found.folder.problem)
    files = {
        role: paths
        for role, paths in folder.files.items()
        if role not in study.inputs
        or is_lost
        or paths == [folder.path]
        or words(paths[0].name.partition(".")[0]) in names
    }
    taken = {path for paths in files.values() for path in paths}
    chosen = {role: paths for role, paths in found.folder.files.items() if paths[0] not in taken}
    problem = None if files.keys() & study.inputs else found.folder.problem
    merged = replace(found.folder, files=chosen | files, columns=folder.columns, problem=problem)
    return Examination(merged, found.identity)


def _examinations(path: Path, study: Study) -> Iterator[Examination]:
    try:
        with refusing(path):
            everything = find_series(path)
    except InputError as error:
        # The other files still say whose name the folder may bear.
        met = sorted(tree.identities, key=lambda each: each.study_uid) if (tree := tree_of(path)) else []
        yield Examination(CaseFolder("", path, problem=error.reason), next(iter(met), Identity()))
        return
    visits = visits_of(everything, study)
    visits = [visit for visit in visits if visit.mr_series] or visits
    for visit in visits:
        export = address_of(visit.series, everything)
        place = Path(os.path.commonpath([file for each in visit.series for file in each.files]))
        folder = CaseFolder("", place if len(visits) > 1 else path, export=export)
        try:
            with refusing(export):
                choice = choose_among(study, visit.series, {}, everything)
            folder = replace(folder, files={role: [address] for role, address in choice.inputs.items()})
        except InputError as error:
            folder = replace(folder, problem=error.reason)
        yield Examination(folder, visit.identity)


def _named(root: Path, found: Sequence[Examination]) -> list[CaseFolder]:
    """Name each by its folders, less those that spell an identifier, and number each patient's visits."""
    spelt = [_spelling(root, each) for each in found]
    counts = Counter(name.casefold() for name, _ in spelt)
    folders = []
    for each, (name, is_whole) in zip(found, spelt, strict=True):
        if not (is_whole and counts[name.casefold()] == 1):
            # Unlike a patient's ID, a study's UID cannot be guessed from its digest.
            unique = each.identity.study_uid + each.identity.date + str(each.folder.path.relative_to(root))
            name = f"{name or 'case'}_{hashlib.sha256(os.fsencode(unique)).hexdigest()[:6]}"
        folders.append(replace(each.folder, name=name))
    for indices in grouped(range(len(found)), lambda index: _patient(root, found[index]) or index):
        dates = {index: _date(found[index]) for index in indices}
        if len(set(dates.values())) > 1 and all(dates.values()):
            order = sorted(set(dates.values()))
            patient = _patient_name(
                [folders[index] for index in sorted(indices, key=dates.__getitem__)], folders
            )
            for index in indices:
                columns = {"patient": patient, "visit": str(order.index(dates[index]) + 1)}
                folders[index] = replace(folders[index], columns=columns | folders[index].columns)
    return folders


def _spelling(root: Path, found: Examination) -> tuple[str, bool]:
    """Return the harmless part of an examination's path, and whether that is all of it."""
    parts = [re.sub(r"(?i)\.zip$", "", part) for part in found.folder.path.relative_to(root).parts]
    # Of an export that cannot be read, nobody knows whose name it may bear.
    is_unread = found.folder.problem and found.identity == Identity()
    harmless = [part for part in parts if not is_unread and is_harmless(part, found.identity)]
    return "_".join(harmless), bool(parts) and harmless == parts


def _patient(root: Path, found: Examination) -> object:
    if found.identity.is_named:
        return found.identity.patient
    # Without a header to tell, folders that differ in nothing but a date are one patient's.
    path = found.folder.path
    return (path.parent, DATE.sub("", path.name)) if path != root and DATE.search(path.name) else None


def _date(found: Examination) -> str:
    named = DATE.search(found.folder.path.name)
    return found.identity.date or ("".join(named.groups()) if named else "")


def _patient_name(own: Sequence[CaseFolder], everyone: Sequence[CaseFolder]) -> str:
    """Use what the names of a patient's cases share, if nobody else's begin so, or else the first's."""
    columns = zip(*(folder.name.split("_") for folder in own), strict=False)
    shared = "_".join(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, columns))
    others = (folder.name for folder in everyone if folder not in own)
    is_taken = shared in ("", "case") or any(f"{name}_".startswith(f"{shared}_") for name in others)
    return own[0].name if is_taken else shared
