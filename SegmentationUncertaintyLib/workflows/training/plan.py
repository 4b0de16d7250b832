"""What will be trained: each study's defaults, the user's changes, and the split of the patients."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.options import Labels
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription, read_description
from SegmentationUncertaintyLib.methods.unet.settings import Architecture, Posterior, Recipe
from SegmentationUncertaintyLib.methods.unet.trainer.folds import plan_folds
from SegmentationUncertaintyLib.workflows.training.examples import softmax_classes


def plan_model(
    study: Study,
    cases: Sequence[Case],
    labels: Labels,
    settings: Mapping[str, Any],
    start_from: Path | None,
) -> ModelDescription:
    """`settings` changes fields of `Architecture` and `Recipe`."""
    start = read_description(start_from) if start_from else None
    inherited = asdict(start.architecture) | {"members": len(start.folds)} if start else {}
    chosen = {**study.network, **inherited, **settings}
    shape = {field.name: chosen.pop(field.name) for field in fields(Architecture) if field.name in chosen}
    architecture, recipe = Architecture.from_plain(shape), Recipe(**chosen)
    stride_px = architecture.stride_px
    recipe = replace(recipe, crop_px=max(-(-recipe.crop_px // stride_px), 2) * stride_px)

    groups = {case.patient: case.group for case in cases}
    given = tuple(name for name in study.network_inputs if any(name in case.inputs for case in cases))
    # A model keeps the structures that its new cases leave undrawn.
    is_subset = start is not None and labels.keys() <= start.structures.keys()
    planned = ModelDescription(
        study=study.name,
        inputs=start.inputs if start else given or ("image",),
        structures=start.structures if start and is_subset else softmax_classes(labels),
        architecture=architecture,
        recipe=recipe,
        folds=plan_folds(groups, recipe.members, recipe.seed),
    )
    return _continuing(start, planned, set(groups), str(start_from)) if start else planned


def _continuing(
    start: ModelDescription, planned: ModelDescription, patients: set[str], name: str
) -> ModelDescription:
    """Check that `start`'s weights suit the plan, and keep its split where the patients are its own."""

    def shape(model: ModelDescription) -> tuple[object, ...]:
        network = model.architecture
        size = network.widths, network.encoder_depth, network.decoder_divisor, network.patch_px
        return model.study, model.structures, len(model.folds), size, network.slices_per_input

    loses_spread = (
        start.architecture.posterior == Posterior.BAYES_BY_BACKPROP != planned.architecture.posterior
    )
    if shape(start) != shape(planned) or loses_spread:
        raise InputError(
            f"{name} has another study, structures, size or kind of weights. Train from scratch."
        )
    known = start.folds[0].patients
    fills_folds = all(
        patients & set(part) for fold in start.folds for part in (fold.training, fold.validation)
    )
    if patients <= known and fills_folds:
        return replace(planned, folds=start.folds)
    if common := known & patients:
        raise InputError(
            f"{name} was trained on some of these patients, such as {min(common)}, so they could not be held "
            "out. Give only its patients, with some to train and to validate each member, or only new ones."
        )
    return planned
