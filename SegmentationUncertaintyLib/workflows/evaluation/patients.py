"""Knowing a patient by their images, since a name such as patient001 may be anybody's.

A fingerprint says which blocks of an image are brighter than their neighbours. It outlasts another intensity
scale, axis order, padding or slice step, and is far too coarse to show anyone.
"""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, product
from pathlib import Path

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case, naming
from SegmentationUncertaintyLib.io.images.files import read_cine, read_image
from SegmentationUncertaintyLib.io.input_files import input_of
from SegmentationUncertaintyLib.io.stored import json_text, read_json

REGISTER_FILE = "patients.json"
NAMESAKE = " (new)"
BLOCKS = 12
# Two people's aligned scans reach 0.75, and one scan stored in two ways keeps over 0.9.
SAME_IMAGE_OVERLAP = 0.85

Fingerprints = Mapping[str, Sequence[str]]
"""Those of each case's images, by the case's name."""


@dataclass(frozen=True)
class Register:
    """The fingerprints of each patient that a model or a calibration has met."""

    patients: dict[str, list[str]]

    def patient_with(self, fingerprints: Iterable[str]) -> str | None:
        names = [name for name, known in self.patients.items() for _ in known]
        known = np.array(
            [_bits(text).ravel() for texts in self.patients.values() for text in texts], np.float32
        )
        for text in fingerprints if names else ():
            turned = np.array([bits.ravel() for bits in _turns(_bits(text))], np.float32)
            shared = known @ turned.T
            overlaps = (shared / np.maximum(known.sum(axis=1)[:, None] + turned[0].sum() - shared, 1)).max(
                axis=1
            )
            if overlaps.max() >= SAME_IMAGE_OVERLAP:
                return names[overlaps.argmax()]
        return None


def fingerprints_of(study: Study, cases: Iterable[Case]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for case in cases:
        with naming(case):
            found[case.name] = [
                fingerprint(read_cine(path).frames[0] if form == Form.SEQUENCE else read_image(path).voxels)
                for role, path in case.inputs.items()
                if (form := study.all_inputs[input_of(role)].form) != Form.SEGMENTATION
            ]
    return found


def fingerprint(voxels: np.ndarray) -> str:
    voxels = np.nan_to_num(voxels, posinf=0, neginf=0)
    means = voxels[bounding_box(voxels > voxels.min())].astype(np.float32) - voxels.min()
    means = np.minimum(means, np.percentile(means, 99))
    for _ in range(3):
        # The share of each voxel that lies in each block.
        edges = np.linspace(0, len(means), BLOCKS + 1)[:, None] - np.arange(len(means))
        means = np.tensordot(means, np.diff(edges.clip(0, 1), axis=0).astype(np.float32), (0, 1))
    return base64.b64encode(np.packbits(ndimage.laplace(means) < 0).tobytes()).decode()


def write_register(cases: Iterable[Case], fingerprints: Fingerprints, folder: Path) -> None:
    patients: dict[str, list[str]] = {}
    for case in cases:
        patients.setdefault(case.patient, []).extend(fingerprints[case.name])
    (folder / REGISTER_FILE).write_text(json_text(Register(patients)), encoding="utf-8")


def known_as(cases: Sequence[Case], fingerprints: Fingerprints, folder: Path) -> dict[str, str | None]:
    """Return, by case, its patient's id in the model or calibration in `folder`, or None if it is new there.

    What release 0.1.0 wrote has no fingerprints, so there a name has to be believed.
    """
    path = (RESOURCES if folder.resolve().is_relative_to(RESOURCES) else folder) / REGISTER_FILE
    if not path.is_file():
        return {case.name: case.patient.removesuffix(NAMESAKE) for case in cases}
    register = read_json(path, Register, "Copy the folder again.")
    matches = {
        case.patient: match for case in cases if (match := register.patient_with(fingerprints[case.name]))
    }
    return {case.name: matches.get(case.patient) for case in cases}


def renamed_for(
    model: Path, cases: Sequence[Case], fingerprints: Fingerprints, taken: set[str]
) -> list[Case]:
    """Give the patients that `model` has met their ids in it, and the others ids that are not `taken`."""
    ids = known_as(cases, fingerprints, model)
    return [renamed(case, ids[case.name], taken) for case in cases]


def renamed(case: Case, known_id: str | None, taken: set[str]) -> Case:
    patient = known_id or case.patient + NAMESAKE * (case.patient in taken)
    return replace(case, columns=case.columns | {"patient": patient})


def _bits(text: str) -> np.ndarray:
    return np.unpackbits(np.frombuffer(base64.b64decode(text), np.uint8)).reshape((BLOCKS,) * 3)


def _turns(bits: np.ndarray) -> Iterator[np.ndarray]:
    for order, steps in product(permutations(range(3)), product((1, -1), repeat=3)):
        yield bits.transpose(order)[tuple(slice(None, None, step) for step in steps)]
