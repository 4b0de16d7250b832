"""Which of a study's inputs and structures the channels and labels of a dataset.json stand for."""

from collections.abc import Collection

import numpy as np

from SegmentationUncertaintyLib.core.catalogue import Structure
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.options import Labels
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.roles import roles_by_name
from SegmentationUncertaintyLib.io.labels import LabelMap, spelt_as
from SegmentationUncertaintyLib.io.outlines import Outline, listed
from SegmentationUncertaintyLib.io.typed_tables import words
from SegmentationUncertaintyLib.methods.nnunet.folder import Dataset


def channel_inputs(study: Study, dataset: Dataset, given: Collection[str]) -> list[str]:
    """Return, for each channel, which of the `given` scans it reads."""
    known = [roles_by_name(study).get(words(name)) or study.guess_input(name) for name in dataset.channels]
    roles = [role if role in study.network_inputs else None for role in known]
    channels = private(", ".join(dataset.channels), "<channels>")
    if roles == [None] and len(given) == 1:
        return list(given)
    if not study.network_inputs:
        raise InputError("The nnU-Net reads ", channels, f", but {study.name} takes one image. Give another.")
    if None in roles or len(set(roles)) < len(roles):
        raise InputError(
            "The nnU-Net's channels (",
            channels,
            f") do not say which sequences they are. In its dataset.json, call each one of "
            f"{', '.join(study.network_inputs)}.",
        )
    if lacking := [role for role in roles if role not in given]:
        raise InputError("The nnU-Net reads ", channels, f". Give --{lacking[0]} too.")
    return list(map(str, roles))


def structure_labels(study: Study, dataset: Dataset, stated: Labels | None) -> dict[str, tuple[int, ...]]:
    """Return the network's label values that make up each structure, in the study's order."""
    own = {label.name: label.values for label in dataset.labels}
    values = sorted({value for label in own.values() for value in label})
    if stated:
        found = {name: tuple(label) for name, label in spelt_as(stated, study.structures).items()}
        if foreign := {value for label in found.values() for value in label}.difference(values):
            raise InputError(f"--labels has the value {min(foreign)}, which the nnU-Net never draws.")
        if unknown := [name for name in found if name not in (study.structures or found)]:
            raise InputError(
                f"--labels names {unknown[0]}, but the structures are {listed(list(study.structures))}."
            )
        return {name: found[name] for name in study.structures or found if name in found}
    if not study.structures:
        return own
    # A strip with one voxel of each value, which is read as any named segmentation is.
    strip, grid = np.reshape(values, (1, 1, -1)), Grid.axial((1, 1, len(values)))
    box = tuple(slice(0, size) for size in grid.shape)
    outlines = [
        Outline(Structure(name, name, (), name), box, np.isin(strip, label)) for name, label in own.items()
    ]
    named, others = LabelMap("", outlines, grid, study).by_name(study.described(study.structures))
    found = {name: tuple(strip[named[name].mask].tolist()) for name in study.structures if name in named}
    # Beside all the structures, a further label is a further structure. Otherwise it may be part of one.
    if others and len(found) < len(study.structures):
        raise InputError(
            "The nnU-Net draws ",
            private(listed([other.structure.name for other in others]), "<labels>"),
            f", which {study.name} does not know. Say what its values mean with --labels "
            f"{' '.join(f'{name}=VALUE' for name in study.structures)}, or use the command mask.",
        )
    return found
