"""Which files make up one input. Cheap to import."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

SERIES_MARK = "#"
_SERIES = r"\d{1,12}(?:-\d{1,12}|\.[0-9a-f]{5})?"
SERIES_NUMBERS = re.compile(f"{_SERIES}(?:,{_SERIES})*")
MOST_HEADER_BYTES = 1 << 20
_FILE_BROWSERS_OWN = (".DS_Store", "._", "Thumbs.db")
_ANALYZE_PAIR = re.compile(r"(.*)\.(hdr|img)(\.gz)?", re.IGNORECASE)
_TEXT_HEADERS = (".mhd", ".mha", ".nhdr", ".nrrd")
_DATA_FILE = re.compile(r"\s*(?:ElementDataFile\s*=|data ?file:)(.*)", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*)%\d*d(.*?)(?: +-?\d+){3,4}")


def split_address(source: Path) -> tuple[Path, str]:
    """Part `EXPORT#5` into the export and the series that it names. A path that exists stays whole."""
    path, _, numbers = str(source).rpartition(SERIES_MARK)
    is_address = path and SERIES_NUMBERS.fullmatch(numbers) and not os.path.exists(source)  # noqa: PTH110
    return (Path(path), numbers) if is_address else (source, "")


def matches(path: Path) -> list[Path]:
    """Expand asterisks in order. A path that exists, or matches nothing, stands for itself."""
    pattern = "*".join(map(glob.escape, str(path).split("*")))
    found = [] if os.path.exists(path) else sorted(glob.glob(pattern))  # noqa: PTH110, PTH207
    return list(map(Path, found)) or [path]


def several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def spread_out(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Give each of an input's several files a role of its own: `mask`, `mask#2` and so on."""
    return {
        f"{name}{SERIES_MARK}{number}" if number > 1 else name: source
        for name, given in inputs.items()
        for number, source in enumerate(several(given), 1)
    }


def input_of(role: str) -> str:
    return role.partition(SERIES_MARK)[0]


def regrouped(roles: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `spread_out`."""
    inputs = {role: given for role, given in roles.items() if SERIES_MARK not in role}
    for role in (role for role in roles if SERIES_MARK in role):
        inputs[input_of(role)] = [*several(inputs.get(input_of(role))), roles[role]]
    return inputs


def files_of(source: Path) -> list[Path]:
    """List those of a DICOM folder, or a header with the files that hold its voxels, wherever they lie."""
    source = split_address(source)[0]
    if source.is_dir() or source.name.upper() == "DICOMDIR":
        everything = (source if source.is_dir() else source.parent).rglob("*")
        candidates = {path for path in everything if not path.name.startswith(_FILE_BROWSERS_OWN)}
    elif not source.is_file():
        return [source]
    elif stem := _analyze_stem(source):
        candidates = {path for path in source.parent.iterdir() if _analyze_stem(path) == stem}
    elif source.suffix.lower() in _TEXT_HEADERS:
        candidates = {source, *_voxel_files(source)}
    else:
        return [source]
    return sorted(path for path in candidates if path.is_file())


def _analyze_stem(path: Path) -> str | None:
    return pair[1] if (pair := _ANALYZE_PAIR.fullmatch(path.name)) else None


def _voxel_files(header: Path) -> Iterator[Path]:
    """MetaImage and NRRD both name one file, a numbered series, or a list on the lines that follow."""
    with header.open("rb") as stream:
        text = stream.read(MOST_HEADER_BYTES)
    # In a NRRD file, the voxels follow an empty line.
    text = text.partition(b"\n\n")[0] if text.startswith(b"NRRD") else text
    lines = (line.decode(errors="surrogateescape").strip() for line in text.split(b"\n"))
    name = next((field[1].strip() for line in lines if (field := _DATA_FILE.match(line))), "LOCAL")
    if name.split()[:1] == ["LIST"]:
        yield from (header.parent / line for line in lines)
    elif series := _NUMBERED.fullmatch(name):
        first = header.parent / f"{series[1]}0"
        siblings = first.parent.glob(f"*{series[2]}")
        yield from (path for path in siblings if path.name.startswith(first.name[:-1]))
    elif name != "LOCAL":
        yield header.parent / name
