"""Folders with one subfolder per case: plain names, BraTS, BIDS, and those that a study knows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.errors import Reason, private
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.roles import REFERENCE_WORDS, opinion_role, roles_by_name
from SegmentationUncertaintyLib.io.typed_tables import words

# Not .img, which is read through the .hdr beside it.
_IMAGE_SUFFIX = re.compile(r"\.(nii|nii\.gz|hdr|nrrd|nhdr|mha|mhd|dcm)$", re.IGNORECASE)
_BRATS_TIME_POINT = re.compile(r"(BraTS-[A-Z]+-\d{5})-\d{3}")


@dataclass(frozen=True)
class CaseFolder:
    """`files` lists all that fit each role: more than one is ambiguous.

    `export` is the address of the examination among whose series they were chosen, if they were.
    """

    name: str
    path: Path
    files: dict[str, list[Path]] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    problem: str | None = None
    export: Path | None = None


def case_folders(root: Path, study: Study) -> Iterator[CaseFolder]:
    """Match the files of each subfolder to the study's inputs and references."""
    folders = [path for path in entries_of(root) if not path.is_file()]
    follows_bids = is_bids(root)
    for folder in folders:
        if not follows_bids:
            same_patient = _BRATS_TIME_POINT.fullmatch(folder.name)
            yield matched_folder(
                folder.name, folder, study, {"patient": same_patient[1]} if same_patient else {}
            )
        elif folder.name.startswith("sub-"):
            for session in sorted(folder.glob("ses-*/")) or [folder]:
                name = "_".join(session.relative_to(root).parts)
                scans = session / "anat" if (session / "anat").is_dir() else session
                yield matched_folder(name, scans, study, {"patient": folder.name})


def is_bids(root: Path) -> bool:
    return any(root.glob("sub-*/anat")) or any(root.glob("sub-*/ses-*"))


def entries_of(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def matched_folder(name: str, folder: Path, study: Study, columns: dict[str, str]) -> CaseFolder:
    try:
        entries = entries_of(folder)
        stated, renamings = study.folder_facts(folder)
    except (OSError, UnicodeDecodeError) as error:
        problem = Reason.of(folder, " cannot be read (", private(error, "<cause>"), "). Check its files.")
        return CaseFolder(name, folder, problem=problem)
    roles = roles_by_name(study)
    files: dict[str, list[Path]] = {}
    numbered, doubt = set(), None
    for path in entries:
        if (_IMAGE_SUFFIX.search(path.name) or path.is_dir()) and (role := _role(path, roles, renamings)):
            files.setdefault(role, []).append(path)
    # Files such as left_mask and right_mask are no opinions of one structure, so opinions are numbered.
    for path in entries:
        stem = words(_IMAGE_SUFFIX.sub("", path.name).removesuffix(".seg"))
        role = opinion_role(study, stem)
        if role in study.inputs and role != stem and (_IMAGE_SUFFIX.search(path.name) or path.is_dir()):
            files.setdefault(str(role), []).append(path)
            numbered.add(path)
    for role, paths in files.items():
        if len(set(paths) - numbered) > 1 and opinion_role(study, role):
            doubt = Reason.of(
                folder,
                several_files(role, paths),
                f" If they are opinions, call them {role}_1, {role}_2 and so on.",
            )
    if not files and any(path.suffix.lower() in (".dcm", ".ima") for path in entries):
        files = {role: [folder] for role in study.inputs_of(Form.SEQUENCE)}
    return CaseFolder(name, folder, files, columns | stated, doubt)


def several_files(role: str, paths: Sequence[Path]) -> Reason:
    names = private(", ".join(path.name for path in paths[:4]), "<files>")
    return Reason.of(f" has several files for {role}: ", names, ". Name the right one in a table.")


def _role(path: Path, roles: Mapping[str, str], renamings: Mapping[str, str]) -> str | None:
    """Go by the longest known ending of the name, so that "ed_seg" is labels and "t1_ce" has contrast."""
    stem = _IMAGE_SUFFIX.sub("", path.name).casefold()
    if stem.endswith(".seg") and stem.removesuffix(".seg").endswith(("mask", *REFERENCE_WORDS)):
        stem = stem.removesuffix(".seg")
    for pattern, replacement in renamings.items():
        stem = re.sub(pattern, replacement, stem)
    parts = words(stem).split("_")
    endings = ("_".join(parts[start:]) for start in range(len(parts)))
    return next((roles[ending] for ending in endings if ending in roles), None)
