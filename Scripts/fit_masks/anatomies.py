"""Real masks of five anatomies, each with its image and the reference that it is tested against."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from Scripts.fit_masks.makers import REFERENCE, SIMULATED, Patient
from Scripts.nnunet.train import TASKS
from Scripts.validation import other_anatomies
from SegmentationUncertaintyLib import read_image
from SegmentationUncertaintyLib.core.boxes import placed
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.io.label_tables import stem_of

LEAST_VOXELS = 100


class Outlined(NamedTuple):
    """`masks` and `truth` are by structure, over the whole image."""

    anatomy: str
    patient: str
    maker: str
    image: Image
    masks: dict[str, np.ndarray]
    truth: dict[str, np.ndarray]


def by_our_methods(anatomy: str, patient: Patient) -> Iterator[Outlined]:
    """Give each real maker's structures with the scan that shows them best."""
    for maker in (maker for maker in patient.masks if maker not in (REFERENCE, *SIMULATED)):
        scans = {
            part: part[1] or ("flair" if part[0] == "whole_tumor" else "t1c") for part in patient.masks[maker]
        }
        for scan in dict.fromkeys(scans.values()):
            image = read_image(patient.case.inputs[scan])
            whole = tuple(slice(0, size) for size in image.grid.shape)
            masks, truth = (
                {
                    part[0]: placed(own[part].mask, own[part].box, whole)
                    for part in scans
                    if scans[part] == scan
                }
                for own in (patient.masks[maker], patient.masks[REFERENCE])
            )
            yield from _outlined(anatomy, patient.case.name, maker, image, masks, truth)


def by_nnunet(anatomy: str, work: Path, every: int = 1) -> Iterator[Outlined]:
    """Give each case as the fold that never saw it drew it."""
    task = TASKS[anatomy]
    raw, results = (work / folder / task.dataset(anatomy) for folder in ("nnUNet_raw", "nnUNet_results"))
    for path in sorted(results.glob("*/fold_*/validation/*.nii.gz"), key=stem_of)[::every]:
        image = read_image(raw / "imagesTr" / f"{stem_of(path)}_0000.nii.gz")
        masks, truth = (
            _parted(read_image(own).voxels, task.labels) for own in (path, raw / "labelsTr" / path.name)
        )
        yield from _outlined(anatomy, stem_of(path).partition("_")[0], "nnU-Net", image, masks, truth)


def without_a_network(anatomy: str, data: Path) -> Iterator[Outlined]:
    maker, made = {
        "nodules": ("reader", other_anatomies.nodules),
        "hippocampus": ("atlases", other_anatomies.hippocampi),
        "abdomen": ("watershed", other_anatomies.abdomens),
    }[anatomy]
    for patient, image, mask, true, labels in made(data):
        yield from _outlined(anatomy, patient, maker, image, _parted(mask, labels), _parted(true, labels))


def _parted(voxels: np.ndarray, labels: Mapping[str, int]) -> dict[str, np.ndarray]:
    return {name: voxels == value for name, value in labels.items() if value}


def _outlined(
    anatomy: str,
    patient: str,
    maker: str,
    image: Image,
    masks: Mapping[str, np.ndarray],
    truth: Mapping[str, np.ndarray],
) -> Iterator[Outlined]:
    if names := [name for name, mask in masks.items() if mask.sum() >= LEAST_VOXELS]:
        yield Outlined(
            anatomy, patient, maker, image, *({name: own[name] for name in names} for own in (masks, truth))
        )
