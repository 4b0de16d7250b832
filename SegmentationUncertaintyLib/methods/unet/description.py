"""A model folder's `model.json`. Cheap to import."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.stored import json_text, read_json
from SegmentationUncertaintyLib.methods.unet.settings import Architecture, Fold, Posterior, Recipe

DESCRIPTION_FILE = "model.json"
REMEDY = "Copy the model again, or update."


@dataclass(frozen=True, kw_only=True)
class ModelDescription:
    """An ensemble of U-Nets, one member per fold.

    Attributes
    ----------
    inputs
        The names of the input channels, in order.
    structures
        The softmax classes that make up each structure. Class 0 is the background.
    """

    study: str
    inputs: tuple[str, ...]
    structures: dict[str, tuple[int, ...]]
    architecture: Architecture
    recipe: Recipe
    folds: tuple[Fold, ...]

    @property
    def class_count(self) -> int:
        return 1 + max(max(classes) for classes in self.structures.values())

    @property
    def method(self) -> str:
        """The name of the method that this model is sampled by."""
        return "bbb" if self.architecture.posterior == Posterior.BAYES_BY_BACKPROP else "unet"

    def members_blind_to(self, patient: str) -> tuple[int, ...]:
        """Return the members for which `patient` is new: all of them, unless the model was built on it."""
        return tuple(
            member
            for member, fold in enumerate(self.folds)
            if patient not in fold.training and patient not in fold.validation
        )

    def to_json(self) -> str:
        return json_text(self)


def weights_path(folder: Path, member: int) -> Path:
    return folder / f"member{member}.safetensors"


def graph_paths(folder: Path) -> tuple[Path, Path]:
    return folder / "encoder.onnx", folder / "decoder.onnx"


def model_files(folder: Path, description: ModelDescription) -> list[Path]:
    """Return all that a newly trained model needs to run."""
    weights = [weights_path(folder, member) for member in range(len(description.folds))]
    return [folder / DESCRIPTION_FILE, *graph_paths(folder), *weights]


def read_description(folder: Path) -> ModelDescription:
    """Read a model's description, and check that each member's weights are there."""
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        raise InputError(
            folder, f" is no model: it has no {DESCRIPTION_FILE}. Give a folder made by `train`."
        )
    description = read_json(path, ModelDescription, REMEDY)
    classes = description.structures.values()
    if not (description.folds and classes and all(own and min(own) > 0 for own in classes)):
        raise InputError(
            path, f" cannot be used: it lists no member, or a structure without a class. {REMEDY}"
        )
    for member in range(len(description.folds)):
        if not weights_path(folder, member).is_file():
            raise InputError(
                weights_path(folder, member), " is missing. Copy the model again, or finish its training."
            )
    return description


def model_digest(folder: Path, description: ModelDescription) -> str:
    """Identify a model by what decides its output, wherever the folder lies."""
    digest = hashlib.sha256(
        json.dumps([description.inputs, description.structures, asdict(description.architecture)]).encode()
    )
    for member in range(len(description.folds)):
        digest.update(weights_path(folder, member).read_bytes())
    return digest.hexdigest()[:16]
