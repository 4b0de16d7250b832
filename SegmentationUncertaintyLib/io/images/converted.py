"""The frames of a file that a converter wrote, with what its name and dcm2niix's JSON file say of it."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.io.identity import Identity
from SegmentationUncertaintyLib.io.images.archives import File
from SegmentationUncertaintyLib.io.images.dicom.headers import clock
from SegmentationUncertaintyLib.io.images.formats import DAMAGE, header_reader
from SegmentationUncertaintyLib.io.images.frames import Acquisition, Frame
from SegmentationUncertaintyLib.io.images.header import Header

MOST_SIDECAR_BYTES = 2**20
# No cycle has more phases, and a functional scan would fill the memory with frames.
MOST_VOLUMES = 200
# dcm2niix writes unevenly spaced slices twice, and only the file with this ending lies right.
EVENED = "_Eq_1"
_SUFFIX = re.compile(r"\.(nii\.gz|[a-z]+)$", re.IGNORECASE)
# dcm2niix names a file <folder>_<protocol>_<when the examination began>_<series number> by default.
_STAMPED = re.compile(r"_((?:19|20)\d{12})_(\d+)")
_COMPONENT = re.compile(r"_(ph|real|imaginary)$")
# dcm2niix adds these beside the file that they are made from.
_COPY = re.compile(r"_(crop|roi)_?\d+$", re.IGNORECASE)


def converted_frames(files: list[File]) -> list[Frame]:
    """Return the frames of the NIfTI, NRRD and MetaImage files among `files`."""
    by_name = {str(file): file for file in files}
    frames = []
    for file in files:
        reader, stem = header_reader(file), _SUFFIX.sub("", str(file))
        if not reader or file.suffix.lower() == ".img" or _COPY.search(stem):
            continue
        if str(file).replace(stem, stem + EVENED, 1) in by_name:
            continue
        stem = stem.removesuffix(EVENED)
        try:
            header = reader(file)
        except InputError:
            # Such as a colour map, or a localiser in three planes.
            continue
        except DAMAGE:
            raise InputError(
                private(file.name), " is truncated or damaged. Copy or convert it again."
            ) from None
        if header.volume_count <= MOST_VOLUMES and not file.name.lower().endswith(".seg.nrrd"):
            stated = _sidecar(by_name.get(f"{stem}.json"))
            if f"{stem}.bval" in by_name:
                stated["ImageType"] = [*_terms(stated, "ImageType"), "DIFFUSION"]
            frames += _frames(file, header, stated)
    return frames


def _sidecar(file: File | None) -> dict[str, Any]:
    if file is None:
        return {}
    with file.open("rb") as stream, suppress(ValueError, RecursionError):
        # dcm2niix copies descriptions in whatever encoding the scanner used.
        text = stream.read(MOST_SIDECAR_BYTES).decode("utf-8-sig", errors="replace")
        if isinstance(stated := json.loads(text, strict=False), dict):
            return stated
    raise InputError(
        private(file.name), " is not the JSON that dcm2niix writes. Convert it again, or remove it."
    )


def _frames(file: File, header: Header, stated: Mapping[str, Any]) -> list[Frame]:
    grid, stem = header.grid, _SUFFIX.sub("", file.name)
    stamp = _STAMPED.search(stem)
    taken = _text(stated, "AcquisitionDateTime")
    date = re.sub(r"\D", "", taken or _text(stated, "StudyDate") or (stamp[1] if stamp else ""))[:8]
    folder = str(Path(file).parent if isinstance(file, Path) else PurePosixPath(str(file)).parent)
    identity = Identity(
        patient_id=_text(stated, "PatientID"),
        patient_name=_text(stated, "PatientName"),
        birth_date=_text(stated, "PatientBirthDate"),
        accession=_text(stated, "AccessionNumber"),
        study_uid=_text(stated, "StudyInstanceUID") or (stamp[1] if stamp else folder),
        date=date,
    )
    number = int(_number(stated, "SeriesNumber") or (stamp[2] if stamp else 0))
    time = _text(stated, "AcquisitionTime") or taken[11:]
    acquisition = _acquisition(stem, stated)
    # The echoes and components of a series are files of their own.
    series_uid = f"{identity.study_uid}/{number}/{acquisition.description}" if number else str(file)
    directions = (grid.index_to_lps[:3, :3] / grid.spacing_mm).T[[2, 1]]
    times_ms = header.times_ms if header.times_ms is not None else np.full(header.volume_count, np.nan)
    spacing_mm, positions_mm = (
        grid.spacing_mm[1:],
        grid.to_lps_mm(np.arange(grid.shape[0])[:, None] * [1, 0, 0]),
    )
    clocks = clock("", time), None
    return [
        Frame(
            path=file,
            index=volume * grid.shape[0] + k,
            series_uid=series_uid,
            series_number=number,
            position_mm=position_mm,
            directions=directions,
            shape=(grid.shape[1], grid.shape[2]),
            spacing_mm=spacing_mm,
            dtype=np.dtype(np.float32),
            identity=identity,
            acquisition=acquisition,
            trigger_ms=time_ms if header.volume_count > 1 and math.isfinite(time_ms) else None,
            clocks=clocks,
            is_dicom=False,
        )
        for volume, time_ms in enumerate(times_ms.tolist())
        for k, position_mm in enumerate(positions_mm)
    ]


def _acquisition(stem: str, stated: Mapping[str, Any]) -> Acquisition:
    def in_ms(key: str) -> float | None:
        return 1000 * _number(stated, key) or None

    image_type = _terms(stated, "ImageType")
    if component := _COMPONENT.search(stem):
        image_type = (*(image_type or ("", "")), "PHASE" if component[1] == "ph" else component[1].upper())
    protocol = _text(stated, "ProtocolName")
    # BIDS says in a file's name what it is.
    named = stem.split("_", 1)[-1] if stem.startswith("sub-") else ""
    described = _text(stated, "SeriesDescription") or protocol
    return Acquisition(
        description=f"{described} {named}".strip() or _STAMPED.split(stem)[0],
        protocol=protocol,
        sequence_name=_text(stated, "SequenceName") or _text(stated, "PulseSequenceName"),
        modality=_text(stated, "Modality"),
        body_part=_text(stated, "BodyPartExamined") or _text(stated, "BodyPart"),
        image_type=image_type,
        technique=tuple(re.findall("[A-Z]+", _text(stated, "ScanningSequence"))),
        repetition_ms=in_ms("RepetitionTime"),
        echo_ms=in_ms("EchoTime"),
        inversion_ms=in_ms("InversionTime"),
        contrast_agent=_text(stated, "ContrastBolusAgent") or _text(stated, "ContrastBolusIngredient"),
    )


def _text(stated: Mapping[str, Any], key: str) -> str:
    return str(stated.get(key) or "")


def _terms(stated: Mapping[str, Any], key: str) -> tuple[str, ...]:
    return tuple(map(str, terms)) if isinstance(terms := stated.get(key), list) else ()


def _number(stated: Mapping[str, Any], key: str) -> float:
    number = stated.get(key)
    return number if isinstance(number, int | float) and math.isfinite(number) else 0
