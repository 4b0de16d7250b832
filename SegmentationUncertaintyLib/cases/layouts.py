"""Folders with one subfolder per case: plain names, BraTS, ACDC and BIDS."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from SegmentationUncertaintyLib.cases.roles import REFERENCE_WORDS, words

# Not .img, which is read through the .hdr beside it.
_IMAGE_SUFFIX = re.compile(r"\.(nii|nii\.gz|hdr|nrrd|nhdr|mha|mhd|dcm)$", re.IGNORECASE)
_BRATS_TIME_POINT = re.compile(r"(BraTS-[A-Z]+-\d{5})-\d{3}")
ACDC_INFO = "Info.cfg"
ACDC_COLUMNS = {"group": "group", "height": "height_cm", "weight": "weight_kg"}


@dataclass(frozen=True)
class CaseFolder:
    """`files` lists all that fit each role: more than one is ambiguous."""

    name: str
    path: Path
    files: dict[str, list[Path]] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    problem: str | None = None


def case_folders(root: Path, roles: Mapping[str, str]) -> Iterator[CaseFolder]:
    """Match the files of each subfolder to `roles`, which is from `roles_by_name`."""
    folders = [path for path in _entries(root) if not path.is_file()]
    is_bids = any(root.glob("sub-*/anat")) or any(root.glob("sub-*/ses-*"))
    for folder in folders:
        if not is_bids:
            same_patient = _BRATS_TIME_POINT.fullmatch(folder.name)
            yield _matched(folder.name, folder, roles, {"patient": same_patient[1]} if same_patient else {})
        elif folder.name.startswith("sub-"):
            for session in sorted(folder.glob("ses-*/")) or [folder]:
                name = "_".join(session.relative_to(root).parts)
                scans = session / "anat" if (session / "anat").is_dir() else session
                yield _matched(name, scans, roles, {"patient": folder.name})


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _matched(name: str, folder: Path, roles: Mapping[str, str], columns: dict[str, str]) -> CaseFolder:
    try:
        entries = _entries(folder)
        info = _acdc_info(folder / ACDC_INFO) if folder / ACDC_INFO in entries else {}
    except (OSError, UnicodeDecodeError) as error:
        return CaseFolder(name, folder, problem=f"{folder} cannot be read ({error}). Check its files.")
    phase_of_frame = {int(info[phase]): phase for phase in ("ed", "es") if info.get(phase, "").isdecimal()}
    files: dict[str, list[Path]] = {}
    for path in entries:
        if (_IMAGE_SUFFIX.search(path.name) or path.is_dir()) and (
            role := _role(path, roles, phase_of_frame)
        ):
            files.setdefault(role, []).append(path)
    if not files and "cine" in roles and any(path.suffix.lower() in (".dcm", ".ima") for path in entries):
        files["cine"] = [folder]
    columns = columns | {column: info[key] for key, column in ACDC_COLUMNS.items() if info.get(key)}
    return CaseFolder(name, folder, files, columns)


def _acdc_info(path: Path) -> dict[str, str]:
    pairs = (line.partition(":") for line in path.read_text(encoding="utf-8-sig").splitlines())
    return {words(key): value.strip() for key, _, value in pairs}


def _role(path: Path, roles: Mapping[str, str], phase_of_frame: Mapping[int, str]) -> str | None:
    """Go by the longest known ending of the name, so that "ed_seg" is labels and "t1_ce" has contrast."""
    stem = _IMAGE_SUFFIX.sub("", path.name).casefold()
    if stem.endswith(".seg") and stem.removesuffix(".seg").endswith(("mask", *REFERENCE_WORDS)):
        stem = stem.removesuffix(".seg")
    stem = re.sub(r"frame(\d+)", lambda frame: phase_of_frame.get(int(frame[1]), frame[0]), stem)
    parts = words(stem).split("_")
    endings = ("_".join(parts[start:]) for start in range(len(parts)))
    role = next((roles[ending] for ending in endings if ending in roles), None)
    if "_ce-" in stem:
        # BIDS marks a contrast agent with an entity, and leaves the suffix T1w.
        return "t1c" if role == "t1" else role
    return role
