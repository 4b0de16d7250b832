"""Whether all the inputs of a run, masks included, are of one examination, as far as their headers say."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.io.identity import difference, patient_difference
from SegmentationUncertaintyLib.io.images.formats import header_reader, refusing
from SegmentationUncertaintyLib.io.input_files import split_address
from SegmentationUncertaintyLib.io.label_tables import stem_of

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.io.images.dicom.headers import Drawing
    from SegmentationUncertaintyLib.io.images.series import Series


def require_one_examination(scans: Mapping[str, Any], masks: Mapping[str, Any]) -> None:
    """Refuse inputs whose headers contradict each other. Both are by the names that a reader knows."""
    if len(scans) + len(masks) < 2:
        return
    stated = {name: found for name, source in scans.items() if (found := _series_of(source))}
    drawings = {name: _drawing_of(source) for name, source in masks.items()}
    stated |= {name: found for name in masks if not drawings[name] and (found := _series_of(masks[name]))}
    for (first, mine), (second, theirs) in combinations(stated.items(), 2):
        if differing := difference(mine[0].identity, theirs[0].identity):
            raise InputError(
                f"The headers of {first} and of {second} differ in {differing}. Give scans of one "
                "examination of one patient."
            )
    for name, drawing in drawings.items():
        misfits = [_misfit(drawing, stated[scan]) for scan in scans if drawing and scan in stated]
        if misfits and all(misfits):
            raise InputError(
                private(masks[name]),
                f" was not drawn on these scans: the headers differ in {misfits[0]}. Give the series that it "
                "was drawn on. If it is aligned with these, save it from Slicer as a .seg.nrrd.",
            )


def _misfit(drawing: "Drawing", series: list["Series"]) -> str:
    identity = series[0].identity
    if any(each.frames[0].series_uid in drawing.series_uids for each in series):
        return patient_difference(drawing.identity, identity)
    references = {frame.reference_uid for each in series for frame in each.frames}
    # An anonymiser may give every file a frame of reference of its own, which then says nothing.
    is_stated = drawing.reference_uids and len(references) == 1 and all(references)
    is_elsewhere = is_stated and references.isdisjoint(drawing.reference_uids)
    return difference(drawing.identity, identity) or ("frame of reference" if is_elsewhere else "")


def _may_have_header(source: Any) -> bool:
    """Tell without pydicom, which takes longer to import than a NIfTI study takes to read."""
    if not isinstance(source, Path | str) or not (path := split_address(Path(source))[0]).exists():
        return False
    return _sidecar(path).is_file() if header_reader(path) else path.suffix.lower() != ".npz"


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{stem_of(path)}.json")


def _series_of(source: Any) -> list["Series"]:
    """What cannot be read is refused later, by its reader."""
    if _may_have_header(source):
        from SegmentationUncertaintyLib.io.images.series import find_series, series_in

        path = Path(source)
        with suppress(InputError), refusing(path):
            found = series_in([path, _sidecar(path)]) if header_reader(path) else find_series(path)
            # A folder may hold a localiser of another day beside the series that is read.
            return sorted(found, key=lambda series: -len(series.frames))
    return []


def _drawing_of(source: Any) -> "Drawing | None":
    if _may_have_header(source):
        from SegmentationUncertaintyLib.io.images.series import find_drawing

        with suppress(InputError), refusing(Path(source)):
            return find_drawing(Path(source))
    return None
