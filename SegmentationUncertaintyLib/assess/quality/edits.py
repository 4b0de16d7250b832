"""Checks of what a user's corrections have made of a segmentation."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.core.boxes import placed
from SegmentationUncertaintyLib.core.catalogue import Phase, part_label
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.grid import Box, Grid
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.io.outlines import listed

# A smaller structure is redrawn elsewhere with one stroke.
LEAST_COMPARED_ML = 2.0
LEAST_CONFLICT_ML = 1.0


def edit_flags(prediction: Prediction) -> Iterator[Flag]:
    yield from unrelated_flags(prediction)
    yield from conflict_flags(prediction)


def conflict_flags(prediction: Prediction) -> Iterator[Flag]:
    for phase in dict.fromkeys(edit.phase for edit in prediction.edits):
        yield from _conflicts(prediction, phase)


def unrelated_flags(prediction: Prediction, least_overlap: float = 0.5) -> Iterator[Flag]:
    """Flag corrections that seem to be of another scan.

    `least_overlap` is a share of the smaller of a structure before and after an edit, so that adding a
    lesion or erasing one is no reason for doubt.
    """
    for phase in dict.fromkeys(edit.phase for edit in prediction.edits):
        if replaced := _replaced(prediction, phase, least_overlap):
            labels = [part.label for part in prediction.structures if part.name in replaced]
            problem = f"hardly overlaps what it corrects: {listed(labels)}"
        elif _is_like_another_phase(prediction, phase):
            problem = "overlaps what it corrects less than it does the other phase"
        else:
            continue
        message = (
            f"{part_label('The correction', phase)} {problem}. Check that it was drawn on this scan, and "
            "if not, correct the earlier result again."
        )
        yield Flag("edit_unrelated", message, phase=phase)


def position_of(mask: np.ndarray, box: Box, grid: Grid) -> tuple[float, ...]:
    """Return a point in the largest piece of `mask`, an array over `box`, in LPS."""
    pieces = ndimage.label(mask)[0]
    indices = np.argwhere(pieces == np.bincount(pieces[mask]).argmax())
    middle = indices[np.linalg.norm(indices - indices.mean(axis=0), axis=1).argmin()]
    return tuple(grid.cropped(box).to_lps_mm(middle).tolist())


def _replaced(prediction: Prediction, phase: Phase, least_overlap: float) -> set[str]:
    """Walk back through the edits, so that a later stroke does not hide an earlier replacement."""
    samples, replaced = prediction.phases[phase], set()
    volumes_ml = {
        name: part.estimate.sum() * samples.grid.voxel_ml for name, part in samples.structures.items()
    }
    for edit in reversed([edit for edit in prediction.edits if edit.phase == phase]):
        kept_ml = volumes_ml[edit.structure] - edit.added_ml
        volumes_ml[edit.structure] = kept_ml + edit.removed_ml
        smaller_ml = kept_ml + min(edit.added_ml, edit.removed_ml)
        if smaller_ml >= LEAST_COMPARED_ML and kept_ml < least_overlap * smaller_ml:
            replaced.add(edit.structure)
    return replaced


def _is_like_another_phase(prediction: Prediction, phase: Phase) -> bool:
    """Phases may overlap well, but an edit still changes less than lies between them."""
    changed_ml = sum(edit.added_ml + edit.removed_ml for edit in prediction.edits if edit.phase == phase)
    edited = prediction.phases[phase]
    others = (samples for other, samples in prediction.phases.items() if other != phase)
    return any(_difference_ml(edited, samples) < changed_ml for samples in others)


def _difference_ml(first: Samples, second: Samples) -> float:
    count = 0
    for name, part in first.structures.items():
        other = second.structures[name]
        shared = part.estimate & placed(other.estimate, other.box, part.box)
        count += part.estimate.sum() + other.estimate.sum() - 2 * shared.sum()
    return count * first.grid.voxel_ml


def _conflicts(prediction: Prediction, phase: Phase) -> Iterator[Flag]:
    """The study's label values say which structures lie within each other, and which lie apart."""
    study, samples = prediction.study, prediction.phases[phase]
    values = {name: set(values) for name, values in study.labels.items() if name in samples.structures}
    for outer, inner in combinations(values, 2):
        part, other = samples.structures[inner], samples.structures[outer]
        shared = placed(other.estimate, other.box, part.box)
        is_nested = values[inner] < values[outer]
        wrong = part.estimate & (~shared if is_nested else shared)
        if (wrong_ml := wrong.sum() * samples.grid.voxel_ml) >= LEAST_CONFLICT_ML:
            message = (
                f"{part_label(study.terms(inner).label, phase)}: {wrong_ml:.1f} mL of it lies "
                f"{'outside' if is_nested else 'within'} the {study.terms(outer).label.lower()}. Correct "
                "one of the two."
            )
            position = position_of(wrong, part.box, samples.grid)
            yield Flag("structures_conflict", message, structure=inner, phase=phase, position_lps_mm=position)
