"""The series of an export, and the address `EXPORT#5` by which any command reads one of them."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.io.identity import Identity
from SegmentationUncertaintyLib.io.images.archives import (
    File,
    Stamp,
    files_in,
    on_disk,
    stamp_of,
    zipped_files,
)
from SegmentationUncertaintyLib.io.images.converted import converted_frames
from SegmentationUncertaintyLib.io.images.dicom.headers import (
    DRAWINGS,
    Drawing,
    Unusable,
    read_drawing,
    read_frames,
)
from SegmentationUncertaintyLib.io.images.formats import header_reader
from SegmentationUncertaintyLib.io.images.frames import Acquisition, Frame, grouped
from SegmentationUncertaintyLib.io.images.repeats import DIXON_PREFERRED
from SegmentationUncertaintyLib.io.input_files import SERIES_MARK, split_address

MOST_HEADERS_KEPT = 10_000
NO_IMAGES = (
    "it holds no DICOM images. Give a DICOM folder or a zip of one, or a NIfTI (.nii, .nii.gz), NRRD "
    "(.nrrd, .nhdr) or MetaImage (.mha, .mhd) file. Unpack any other archive first."
)
_RANGE = re.compile(r"(\d+)-(\d+)")


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    """`label` is its number, with its `tag` where another series of the export has that number too.

    `odd_file` names a file that belongs to it, but does not say where it lies.
    """

    frames: list[Frame]
    label: str = ""
    odd_file: str = ""

    @property
    def number(self) -> int:
        return self.frames[0].series_number

    @property
    def identity(self) -> Identity:
        return self.frames[0].identity

    @property
    def tag(self) -> str:
        """Tell the series from others of its number, by too little of a digest to identify anybody."""
        first = self.frames[0]
        own = first.series_uid if first.is_dicom else "/".join(Path(str(first.path)).parts[-2:])
        return hashlib.sha256(os.fsencode(own + first.identity.date)).hexdigest()[:5]

    @property
    def acquisition(self) -> Acquisition:
        """That of the images that are read: of several echoes the longest, and of Dixon's the plainest."""
        counts = Counter(frame.acquisition for frame in self.frames)

        def merit(own: Acquisition) -> tuple:
            dixon = [not terms.isdisjoint(own.image_type) for terms in DIXON_PREFERRED]
            return own.is_magnitude, dixon, counts[own], own.echo_ms or 0

        return max(counts, key=merit)

    @property
    def files(self) -> set[Path]:
        return {on_disk(frame.path) for frame in self.frames}


def find_series(address: Path) -> list[Series]:
    """Return the series of a file, a folder or a zip by number, or those that the address names."""
    path, wanted = split_address(address)
    if not path.exists():
        raise InputError("there is no such file or folder. Check the path.")
    is_index = path.name.upper() == "DICOMDIR" and path.is_file()
    series = series_in(files_in(path.parent if is_index else path))
    return selected(series, wanted) if wanted else series


def find_drawing(path: Path) -> Drawing | None:
    """Return the SEG or RTSTRUCT that a file is, or that a folder or a zip holds beside any images."""
    kinds = {file: _frames_of(file, stamp_of(file)) for file in files_in(path)}
    files = [
        file for file, own in kinds.items() if isinstance(own, Unusable) and own.kind in DRAWINGS.values()
    ]
    if len(files) > 1:
        names = private(", ".join(file.name for file in files[:4]), "<files>")
        raise InputError(f"it holds {len(files)} segmentations or sets of contours: ", names, ". Give one.")
    return read_drawing(files[0]) if files else None


def series_in(files: list[File]) -> list[Series]:
    """Go by the DICOM files, or else by the converted ones, or else by what zips among them hold."""
    frames: dict[tuple, Frame] = {}
    unusable: dict[Unusable, str] = {}
    for file in files:
        if isinstance(found := _frames_of(file, stamp_of(file)), Unusable):
            unusable[found] = file.name
            continue
        for frame in found:
            # A copied file counts once. Some anonymisers give every file the same UID, which makes no copy.
            identity = frame.series_uid, frame.instance_uid, frame.instance_number, frame.index
            place = frame.trigger_ms, *frame.position_mm.tolist()
            frames.setdefault((*identity, *place, _series_key(frame)), frame)
    if usable := list(frames.values()) or converted_frames(files):
        return _labelled(usable, {found.slot: name for found, name in unusable.items()})
    if zipped := zipped_files(files):
        return series_in(zipped)
    if unusable:
        raise InputError(
            f"it holds only {' and '.join(sorted({found.kind for found in unusable}))}. Give the original "
            "series, or load this in Slicer and save it as NRRD."
        )
    raise InputError(NO_IMAGES)


def _series_key(frame: Frame) -> tuple:
    """What must agree, beside the UID, for two frames to be of one series."""
    return frame.series_number, frame.identity.patient_id, frame.identity.date


def selected(series: Sequence[Series], wanted: str) -> list[Series]:
    """Return the series that `wanted` names, as in "5", "10-20,30" or "5.3fa2c"."""
    chosen = []
    for part in wanted.split(","):
        if span := _RANGE.fullmatch(part):
            found = [each for each in series if int(span[1]) <= each.number <= int(span[2])]
        else:
            number, _, tag = part.partition(".")
            found = [each for each in series if each.number == int(number) and tag in ("", each.tag)]
        if not found or len({each.number for each in found}) < len(found):
            cause = f"has several series {part}" if found else f"has no series {part}"
            raise InputError(f"it {cause}. Give one of {spelt(found or series)}.")
        chosen += found
    return list(dict.fromkeys(chosen))


def spelt(series: Iterable[Series]) -> str:
    """Spell the labels of series as `selected` reads them."""
    runs: list[list[str]] = []
    for label in (each.label for each in sorted(series, key=lambda each: each.number)):
        if runs and label.isdecimal() and runs[-1][-1] == str(int(label) - 1):
            runs[-1].append(label)
        else:
            runs.append([label])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(run) for run in runs)


def address_of(chosen: Sequence[Series], everything: Sequence[Series]) -> Path:
    """Return the narrowest file or folder that holds `chosen`, with their labels if it holds more."""
    files = set().union(*(series.files for series in chosen))
    place = Path(os.path.commonpath(files))
    prefix = f"{place}{os.sep}"
    others = (on_disk(series.frames[0].path) for series in everything if series not in chosen)
    if not any(file == place or str(file).startswith(prefix) for file in others):
        return place
    return Path(f"{place}{SERIES_MARK}{spelt(chosen)}")


def frames_of(series: Iterable[Series]) -> list[Frame]:
    frames = []
    for each in series:
        if each.odd_file:
            raise InputError(
                private(each.odd_file),
                " lacks the position, orientation or pixel size that the rest of its series has. "
                "Export the series again, or remove that file if it is no slice.",
            )
        frames += each.frames
    return frames


@lru_cache(maxsize=MOST_HEADERS_KEPT)
def _frames_of(file: File, stamp: Stamp) -> list[Frame] | Unusable:
    """Remember headers, since an export is surveyed first and then read series by series."""
    return [] if header_reader(file) else read_frames(file)


def _labelled(frames: list[Frame], unplaced: dict[tuple | None, str]) -> list[Series]:
    groups = grouped(frames, lambda frame: (frame.series_uid, _series_key(frame)))
    # Some exports make a series of each image.
    lone = [group[0] for group in groups if len(group) == 1]
    groups = [group for group in groups if len(group) > 1]
    groups += grouped(lone, lambda frame: (_series_key(frame)[1:], frame.acquisition, frame.shape))
    series = sorted(map(Series, _described(groups)), key=lambda each: each.number)
    counts = Counter(each.number for each in series)
    return [
        replace(
            each,
            label=f"{each.number}" if counts[each.number] == 1 else f"{each.number}.{each.tag}",
            odd_file=next(
                filter(None, (unplaced.get((frame.series_uid, frame.shape)) for frame in each.frames)), ""
            ),
        )
        for each in series
    ]


def _described(groups: list[list[Frame]]) -> Iterator[list[Frame]]:
    """Let a series without a description go by the name of its folder, if it has one to itself."""
    folders = [Path(str(group[0].path)).parent for group in groups]
    counts = Counter(folders)
    for group, folder in zip(groups, folders, strict=True):
        own = group[0].acquisition
        if own.description or own.protocol or counts[folder] > 1 or len(groups) == 1:
            yield group
        else:
            named = {
                old: replace(old, description=folder.name) for old in {each.acquisition for each in group}
            }
            yield [replace(frame, acquisition=named[frame.acquisition]) for frame in group]
