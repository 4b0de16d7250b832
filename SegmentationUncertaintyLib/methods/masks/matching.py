"""Which segments of several opinions stand for one structure, and opinions that do not fit each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.core.catalogue import Structure, folded
from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.samples import dice_of
from SegmentationUncertaintyLib.io.labels import LabelMap, united
from SegmentationUncertaintyLib.io.outlines import MaskSource, Outline, listed, overlap, shared_voxels

MOST_OPINIONS = 100
# Readers may well disagree on where a small lesion is, or whether there is one.
LEAST_COMPARED_ML = 5.0
LEAST_OVERLAP = 0.2
SWAPPED_DICE, UNLIKE_DICE = 0.6, 0.1
# An opinion stands apart if it falls this many times further short of the others than they do of each other.
OUTLYING_SHORTFALL, LEAST_OUTLYING_SHORTFALL = 3.0, 0.25


@dataclass(frozen=True, eq=False)
class Votes:
    """One structure in each opinion, or None in one that does not know it."""

    structure: Structure
    outlines: list[Outline | None]


def matched(opinions: Sequence[LabelMap], grid: Grid, *, keep_empty: bool) -> tuple[list[Votes], list[Flag]]:
    """Match segments by name. An opinion without names takes those of another, by its values.

    A label that a table lists but no opinion holds is left out, unless `keep_empty`.

    Raises
    ------
    InputError
        If an opinion is of other structures, in another numbering, or of another scan.
    """
    keyed = list(_keyed(opinions))
    structures: dict[str, Structure] = {}
    for index in sorted(range(len(opinions)), key=lambda index: not opinions[index].is_named):
        structures |= {key: own.structure for key, own in keyed[index].items() if key not in structures}
    votes = []
    for key, structure in structures.items():
        # A label map cannot hold an empty segment, so a label that it lacks is one that it did not find.
        lacking = [None if opinion.is_named else united(structure, []) for opinion in opinions]
        outlines = [own.get(key, absent) for own, absent in zip(keyed, lacking, strict=True)]
        is_listed = not structure.identifier and structure.name != f"label_{structure.value}"
        if keep_empty or not is_listed or any(outline and is_present(outline) for outline in outlines):
            votes.append(Votes(structure, outlines))
    dice = _require_alike(opinions, votes, grid)
    return votes, list(_flags(votes, dice))


def require_distinct(sources: Sequence[MaskSource]) -> None:
    if len(sources) > MOST_OPINIONS:
        raise InputError(f"There are {len(sources)} masks, but the limit is {MOST_OPINIONS}. Give fewer.")
    paths = [Path(source).resolve() for source in sources if isinstance(source, Path | str)]
    if repeated := [path for path in paths if paths.count(path) > 1]:
        raise InputError(repeated[0], " is given twice, and would agree with itself. Give each opinion once.")


def is_present(outline: Outline) -> bool:
    return bool((outline.mask if outline.probability is None else outline.probability).any())


def _keyed(opinions: Sequence[LabelMap]) -> Iterator[dict[str, Outline]]:
    # Tools call the one thing that was asked of them anything at all.
    is_single = all(len(opinion.outlines) <= 1 for opinion in opinions)
    named = next((opinion.outlines for opinion in opinions if opinion.is_named), ())
    names = {outline.structure.value: outline.structure.name for outline in reversed(named)}
    for opinion in opinions:
        found: dict[str, Outline] = {}
        for outline in opinion.outlines:
            own = outline.structure
            name = own.name if opinion.is_named else names.get(own.value, own.name)
            key = "" if is_single else folded(name)
            found[f"{key}/{name}" if key in found else key] = replace(
                outline, structure=replace(own, name=name)
            )
        yield found


def _require_alike(opinions: Sequence[LabelMap], votes: Sequence[Votes], grid: Grid) -> np.ndarray:
    """Return the Dice of each two opinions, over all the structures that both know."""
    count, least_voxels = len(opinions), LEAST_COMPARED_ML / grid.voxel_ml
    dice = np.full((count, count), np.nan)
    objections: list[dict[int, str]] = [{} for _ in opinions]
    sizes = [[np.count_nonzero(own.mask) if own else 0 for own in vote.outlines] for vote in votes]
    for first, second in combinations(range(count), 2):
        rows: list[tuple[Any, ...]] = [
            (mine, theirs, size[first], size[second], shared_voxels(mine, theirs))
            for vote, size in zip(votes, sizes, strict=True)
            if (mine := vote.outlines[first]) and (theirs := vote.outlines[second])
        ]
        my_size, their_size, shared = (sum(row[column] for row in rows) for column in (2, 3, 4))
        if rows:
            dice[first, second] = dice[second, first] = dice_of(shared, my_size + their_size)
        unlike = [row[:2] for row in rows if 2 * row[4] < UNLIKE_DICE * (row[2] + row[3])]
        swapped = (
            (mine.structure.name, theirs.structure.name)
            for mine, _ in unlike
            for _, theirs in unlike
            if mine.mask.sum() >= least_voxels and overlap(mine, theirs) > SWAPPED_DICE
        )
        if not rows:
            reason = "they name no structure alike. Rename the segments, or give --labels"
        elif pair := next(swapped, None):
            reason = f"what is {pair[0]} in one is {pair[1]} in the other. Number or name the labels alike"
        elif least_voxels <= min(my_size, their_size) > shared / LEAST_OVERLAP:
            reason = "they hardly overlap. Give opinions of the same structures in the same scan"
        else:
            continue
        objections[first][second] = objections[second][first] = reason
    worst = max(reversed(range(count)), key=lambda index: len(objections[index]))
    if 2 * len(objections[worst]) >= count:
        other, reason = next(iter(objections[worst].items()))
        raise InputError(
            private(opinions[worst].name), " does not fit ", private(opinions[other].name), f": {reason}."
        )
    return dice


def _flags(votes: Sequence[Votes], dice: np.ndarray) -> Iterator[Flag]:
    for vote in votes:
        if (knowing := sum(outline is not None for outline in vote.outlines)) < len(dice):
            message = (
                f"{vote.structure.label} is in only {knowing} of the {len(dice)} opinions, and rests on "
                "those alone. Check that it is real, and that the others do not have it under another name."
            )
            yield Flag("few_opinions", message, structure=vote.structure.name)
    if copies := [f"{first + 1} and {second + 1}" for first, second in np.argwhere(np.triu(dice == 1))]:
        message = (
            f"Opinions {listed(copies)} are the same in every voxel, so their agreement shows nothing. Give "
            "only independent ones."
        )
        yield Flag("same_opinions", message)
    for index in range(len(dice)) if len(dice) > 2 else ():
        own, others = dice[index], np.delete(np.delete(dice, index, 0), index, 1)
        if np.isfinite(own).any() and np.isfinite(others).any():
            alone, together = np.nanmedian(own), np.nanmedian(others)
            if 1 - alone > max(OUTLYING_SHORTFALL * (1 - together), LEAST_OUTLYING_SHORTFALL):
                message = (
                    f"Opinion {index + 1} has a Dice of {alone:.2f} with the others, which have "
                    f"{together:.2f} among themselves. Check that it is of this scan."
                )
                yield Flag("outlying_opinion", message)
