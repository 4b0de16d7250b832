"""Fit the chance that a piece is real, and test the lesion lists that it gives."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from Scripts.validation.page import fill_tables
from Scripts.validation.pasted import MODEL, Sampled, hosts, sampled
from Scripts.validation.regression import logistic_weights
from Scripts.validation.sources import Roots
from SegmentationUncertaintyLib.assess.lesions.order import listed_among, pieces_by_structure
from SegmentationUncertaintyLib.assess.lesions.pieces import TOUCHING, Piece
from SegmentationUncertaintyLib.core.boxes import placed
from SegmentationUncertaintyLib.io.stored import json_text
from SegmentationUncertaintyLib.methods.unet.description import read_description
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.brain.piece_signs import signs_of
from SegmentationUncertaintyLib.studies.brain.real_pieces import (
    PIECE_FIT_FILE,
    PieceFit,
    shipped_piece_fit,
    with_fitted_chances,
)
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row

ENHANCING = "enhancing_tumor"
# A piece is real if this share of it, or this volume, lies in the reference. Its outline may still be poor.
REAL_SHARE, REAL_ML = 0.25, 0.5
LARGEST_PASTED_ML = 10.0
RIDGE = 1.0
LEAST_FALSE_ML, SMALL_ML, SURE = 0.05, 1.0, 0.8


def fit_pieces(roots: Roots, cache: Path) -> None:
    """The heads are sampled twice, since they would not all fit in memory."""
    write_pieces(lambda: map(sampled, hosts(roots, cache)))


def write_pieces(scans: Callable[[], Iterable[Sampled]]) -> None:
    rows = [
        (scan.example.patient, signs, verdict, _count(piece))
        for scan in scans()
        for piece, signs in signs_of(scan.samples, scan.brain.brain)
        if (verdict := is_real(piece, scan)) is not None
    ]
    patients, all_signs, verdicts, counts = map(np.array, zip(*rows, strict=True))
    names, table, weights = list(all_signs[0]), np.array([[*own.values()] for own in all_signs]), []
    for fold in read_description(MODEL).folds:
        seen = ~np.isin(patients, fold.unseen)
        fitted = logistic_weights(table[seen], verdicts[seen], ridge=RIDGE, counts=counts[seen])
        weights.append(dict(zip(["constant", *names], fitted.round(3).tolist(), strict=True)))
    PIECE_FIT_FILE.write_text(json_text(PieceFit(weights)), encoding="utf-8")
    shipped_piece_fit.cache_clear()
    fill_tables({"pieces": list(_tested(scans()))})


def _count(piece: Piece) -> float:
    """A mistake on a large piece costs more."""
    return float(np.sqrt(max(piece.shape_ml, 1)))


def is_real(piece: Piece, scan: Sampled) -> bool | None:
    """Return None where it lies in a tumour of which this structure was not drawn."""
    classes = scan.example.classes[piece.part.box][piece.shape]
    if piece.structure in scan.example.undrawn and not is_pasted(piece, scan):
        return None if classes.any() else False
    drawn = classes > list(BRAIN.structures).index(piece.structure)
    return bool(drawn.mean() >= REAL_SHARE or drawn.sum() * piece.grid.voxel_ml >= REAL_ML)


def is_pasted(piece: Piece, scan: Sampled) -> bool:
    """A large piece is the patient's own tumour, even where it reaches a pasted one."""
    return piece.shape_ml < LARGEST_PASTED_ML and any(
        placed(own.core, own.box, piece.part.box)[piece.shape].any() for own in scan.pasted
    )


def _tested(scans: Iterable[Sampled]) -> Iterator[Row]:
    columns: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for scan in scans:
        for column, value in outcomes(scan):
            columns[scan.title][column].append(value)
    names = list(dict.fromkeys(name for own in columns.values() for name in own))
    for title, own in columns.items():
        means = {name: float(np.mean(own[name])) if name in own else "" for name in names}
        yield {"scans": title, "cases": len(own["rows"])} | means


def outcomes(scan: Sampled) -> Iterator[tuple[str, float]]:
    assert BRAIN.lesions
    samples = with_fitted_chances(scan.samples, scan.brain.brain)
    listed = listed_among(pieces_by_structure(samples, BRAIN.lesions), BRAIN.lesions)
    own = [piece for piece in listed if not is_pasted(piece, scan)]
    yield "rows", len(own)
    if part := samples.structures.get(ENHANCING):
        found = part.on_grid(part.estimate, samples.grid)
        numbers = ndimage.label(found, TOUCHING)[0]
        sizes_ml = np.bincount(numbers.ravel()) * samples.grid.voxel_ml
        sizes_ml[0] = sizes_ml[numbers[scan.example.classes > 0]] = 0
        yield "false lesions", int(np.count_nonzero(sizes_ml > LEAST_FALSE_ML))
        for lesion in scan.pasted:
            yield f"found at {lesion.volume_ml} mL", found[lesion.box][lesion.core].any()
    for piece in own:
        if piece.probability >= SURE and piece.structure not in scan.example.undrawn:
            verdict = bool(is_real(piece, scan))
            yield f"real, of rows at {SURE:.0%} or more", verdict
            if piece.shape_ml < SMALL_ML:
                yield f"of those under {SMALL_ML:g} mL", verdict
