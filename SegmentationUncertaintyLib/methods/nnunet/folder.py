"""What a trained nnU-Net's folder holds. Nothing here needs torch."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.io.label_tables import NNUNET_TABLE, Label, read_table, stem_of
from SegmentationUncertaintyLib.io.stored import read_json

PLANS_FILE, SPLITS_FILE = "plans.json", "splits_final.json"
PREPARED = "nnUNet_preprocessed"
CHECKPOINTS = ("checkpoint_final.pth", "checkpoint_best.pth")
REMEDY = "Copy the folder again from nnUNet_results."

Member = tuple[str, tuple[int, ...] | None]
"""A fold, and the axes along which it sees the scan flipped. None is every way that its training allows."""


@dataclass(frozen=True)
class Dataset:
    """A dataset.json: `plain` is all of it, and `channels` are in the order of their numbers."""

    plain: dict[str, Any]
    channels: list[str]
    labels: list[Label]


@dataclass(frozen=True)
class _Channels:
    channel_names: dict[str, str] = field(default_factory=dict)
    modality: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Validated:
    reference_file: str
    metrics: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class _Validation:
    metric_per_case: list[_Validated]


@dataclass(frozen=True)
class _Split:
    val: list[str]


@dataclass(frozen=True)
class TrainingCase:
    """`fold` held it out. `voxel_counts` are those of each label of its reference, if they are known."""

    name: str
    fold: str
    voxel_counts: tuple[int, ...] = ()


@dataclass(frozen=True)
class TrainedFolder:
    """`checkpoints` has the file of each fold, by the fold's number or "all"."""

    path: Path
    checkpoints: dict[str, Path]

    @cached_property
    def dataset(self) -> Dataset:
        return read_dataset(self.path)

    @cached_property
    def plans(self) -> dict[str, Any]:
        return read_json(self.path / PLANS_FILE, dict, REMEDY)

    @cached_property
    def digest(self) -> str:
        """Identify it by what decides its output, wherever it lies."""
        files = (self.path / PLANS_FILE, self.path / NNUNET_TABLE, *self.checkpoints.values())
        digests = (_file_digest(path, path.stat().st_mtime_ns, path.stat().st_size) for path in files)
        return hashlib.sha256(b"".join(digests)).hexdigest()[:16]

    @cached_property
    def training_cases(self) -> list[TrainingCase]:
        """Read them from each fold's validation, or else from the splits. They may be unknown."""
        every = sorted(self.path.glob("fold_*/validation/summary.json"))
        validated = {_fold_of(path.parent.parent): path for path in every}
        cases = [
            TrainingCase(
                stem_of(Path(case.reference_file.replace("\\", "/"))),
                fold,
                tuple(sorted(int(own.get("n_ref", 0)) for own in case.metrics.values())),
            )
            for fold, path in validated.items()
            for case in read_json(path, _Validation, REMEDY).metric_per_case
        ]
        known = {case.name for case in cases}
        return cases + [
            TrainingCase(name, str(fold))
            for fold, split in enumerate(self._splits())
            for name in split.val
            if name not in known
        ]

    def folds_blind_to(self, names: Collection[str]) -> list[str]:
        """Return the folds that trained on none of the cases of these names."""
        held_by = [
            {case.fold for case in self.training_cases if case.name == name} - {"all"}
            for name in {case.name for case in self.training_cases}.intersection(names)
        ]
        return [fold for fold in self.checkpoints if all(fold in folds for folds in held_by)]

    def _splits(self) -> list[_Split]:
        import msgspec

        roots = os.environ.get(PREPARED), self.path.parent.parent.parent / PREPARED
        folders = (self.path, *(Path(root, str(self.plans.get("dataset_name"))) for root in roots if root))
        for path in filter(Path.is_file, (folder / SPLITS_FILE for folder in folders)):
            try:
                return msgspec.json.decode(path.read_bytes(), type=list[_Split])
            except msgspec.MsgspecError as error:
                raise InputError(path, " cannot be used: ", private(error, "<cause>"), ".") from error
        return []


def is_nnunet(folder: Path) -> bool:
    return bool(_trained_folders(folder))


def read_trained(folder: Path) -> TrainedFolder:
    """Take the folder of one configuration, one of its folds, or a data set that has only one."""
    if not (found := _trained_folders(folder)):
        raise InputError(
            folder,
            f" is no trained nnU-Net: it has no {PLANS_FILE}. Give a folder of nnUNet_results, such as "
            "nnUNetTrainer__nnUNetPlans__3d_fullres.",
        )
    if len(found) > 1:
        names = private(", ".join(path.name for path in found), "<folders>")
        raise InputError(folder, " holds several trained networks. Give one of ", names, ".")
    folds = (
        folder.name if folder.name.startswith("fold_") and found[0] == folder.absolute().parent else "fold_*"
    )
    for name in CHECKPOINTS:
        if checkpoints := {_fold_of(path.parent): path for path in sorted(found[0].glob(f"{folds}/{name}"))}:
            numbered = {fold: path for fold, path in checkpoints.items() if fold.isdecimal()}
            return TrainedFolder(found[0], numbered or checkpoints)
    raise InputError(folder, f" has no fold with a {CHECKPOINTS[0]}. Finish its training, or copy it again.")


def read_dataset(folder: Path) -> Dataset:
    path = folder / NNUNET_TABLE
    named = read_json(path, _Channels, REMEDY)
    numbered = named.channel_names or named.modality
    channels = [numbered[number] for number in sorted(numbered, key=lambda number: number.zfill(4))]
    if not (channels and (labels := read_table(path))):
        raise InputError(path, f" names no channel, or no label. {REMEDY}")
    return Dataset(read_json(path, dict, REMEDY), channels, labels)


def _trained_folders(folder: Path) -> list[Path]:
    folder = folder.absolute()
    own = folder.parent if folder.name.startswith("fold_") else folder
    return (
        [own]
        if (own / PLANS_FILE).is_file()
        else sorted(path.parent for path in folder.glob(f"*/{PLANS_FILE}"))
    )


def _fold_of(folder: Path) -> str:
    return folder.name.removeprefix("fold_")


@lru_cache(maxsize=32)
def _file_digest(path: Path, *stamp: int) -> bytes:
    """Checkpoints are large, so each is read again only when its `stamp` has changed."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
