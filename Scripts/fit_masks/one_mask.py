"""Fit the Dice map and the volume ranges of one mask on five anatomies, and test them with each left out.

python -m Scripts.fit_masks.one_mask DATA CACHE WORK

WORK holds the folds that `Scripts.nnunet.train` made of all four of its anatomies.
"""

import argparse
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from Scripts.fit_masks import spoiling
from Scripts.fit_masks.anatomies import Outlined, by_nnunet, by_our_methods, without_a_network
from Scripts.fit_masks.fits import HEARTS, LEAST_TAUGHT_DICE, LEVEL, SAMPLES, spread
from Scripts.fit_masks.makers import cached, patients
from Scripts.validation.fallback import POWER, write_fallback
from Scripts.validation.page import fill_tables
from Scripts.validation.sources import ACDC, BRATS
from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel, in_powers
from SegmentationUncertaintyLib.assess.measures.findings import Findings, measure
from SegmentationUncertaintyLib.assess.quality.dice_maps import (
    DiceMap,
    dice_features,
    dice_map_file,
    mapped_dice,
    signs_of,
)
from SegmentationUncertaintyLib.assess.quality.risk import log_shortfall
from SegmentationUncertaintyLib.assess.truths.difficulty import extent_of
from SegmentationUncertaintyLib.assess.truths.draws import standard_errors
from SegmentationUncertaintyLib.assess.truths.fallback import shipped_fallback
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.samples import dice_of
from SegmentationUncertaintyLib.io.images.segmentation import Segment, Segmentation
from SegmentationUncertaintyLib.io.stored import json_text
from SegmentationUncertaintyLib.studies.mask import STUDY as MASK
from SegmentationUncertaintyLib.workflows.analysis import predict
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row

NAME, BRAINS = "one-mask", 30
ANATOMIES = {
    "brain": "Gliomas",
    "cardiac": "Hearts",
    "hippocampus": "Hippocampi",
    "nodules": "Nodules",
    "abdomen": "Abdomens",
}
# Chosen with all five anatomies in view, so that each needs about the same radius.
WEIGHTS = {"soft": 0.3, "scattered": 1.7, "boundary": 0.1}
INTACT, FAULTS, SPOILT_PATIENTS = "intact", (spoiling.halved, spoiling.leaked), 20
# A wall or a rim has no inside to cut through.
HOLLOW = ("myocardium", "MLV", "enhancing_tumor")


class Known(NamedTuple):
    """One structure of one mask, with its truth."""

    anatomy: str
    patient: str
    maker: str
    findings: Findings
    part: Part
    dice: float
    true_ml: float

    @property
    def is_flagged(self) -> bool:
        return signs_of(self.findings, self.part)["patch"] > 0


def real_masks(anatomy: str, data: Path, cache: Path, work: Path) -> Iterator[Outlined]:
    if anatomy in ("brain", "cardiac"):
        source, count = (BRATS, BRAINS) if anatomy == "brain" else (ACDC, HEARTS)
        for patient in patients(source, data, cache, count):
            yield from by_our_methods(anatomy, patient)
    else:
        yield from without_a_network(anatomy, data)
    if anatomy != "brain":
        yield from by_nnunet(anatomy, work, every=3 if anatomy == "cardiac" else 1)


def with_spoilt(masks: Iterable[Outlined]) -> Iterator[Outlined]:
    """Add the references of the first patients, intact and then with one structure alone and spoilt."""
    seen: list[str] = []
    for own in masks:
        yield own
        if own.patient not in seen and len(seen) < SPOILT_PATIENTS:
            seen.append(own.patient)
            truth = {name: mask for name, mask in own.truth.items() if mask.any()}
            random = np.random.default_rng(zlib.crc32(own.patient.encode()))
            yield own._replace(maker=INTACT, masks=truth)
            for name, fault in ((name, fault) for name in truth if name not in HOLLOW for fault in FAULTS):
                yield own._replace(maker=fault.__name__, masks={name: fault(truth[name], own.image, random)})


def analysed(masks: Iterable[Outlined]) -> list[Known]:
    found = []
    for own in (own for own in masks if own.masks):
        boxes = {name: bounding_box(mask) for name, mask in own.masks.items()}
        segments = [Segment(name, own.masks[name][box], box, identifier=name) for name, box in boxes.items()]
        inputs = {"image": own.image, "mask": Segmentation(own.image.grid, segments)}
        findings = measure(predict(MASK, inputs, Options(samples=SAMPLES)))
        for name, mask in own.masks.items():
            true = own.truth[name]
            dice = float(dice_of((mask & true).sum(), mask.sum() + true.sum()))
            found.append(Known(*own[:3], findings, (name, None), dice, true.sum() * own.image.grid.voxel_ml))
    return found


def is_real(known: Known) -> bool:
    return known.maker not in (INTACT, *(fault.__name__ for fault in FAULTS))


def fitted_map(masks: Sequence[Known]) -> DiceMap:
    """Each anatomy weighs alike. The spoilt masks teach what a patch in uniform tissue costs."""
    masks = [own for own in masks if own.maker != INTACT]
    names = list(signs_of(masks[0].findings, masks[0].part))
    features = np.array([dice_features(own.findings.agreements[own.part])[-1] for own in masks])
    signs = np.array([list(signs_of(own.findings, own.part).values()) for own in masks])
    true, anatomies = np.array([own.dice for own in masks]), [own.anatomy for own in masks]
    weights = 1 / np.array([anatomies.count(anatomy) for anatomy in anatomies])

    def expected(fit: np.ndarray) -> np.ndarray:
        return mapped_dice(features, fit[:3].tolist()) * np.exp(signs @ fit[3:])

    best = optimize.minimize(
        lambda fit: weights @ np.hypot(expected(fit) - true, 0.03),
        [-0.05, 1, 0, *[0] * len(names)],
        bounds=[(None, 0), (0, None), (None, None), *[(None, 0)] * len(names)],
    ).x
    misses = log_shortfall(true) - log_shortfall(expected(best))
    return DiceMap(best[:3].tolist(), spread(misses), dict(zip(names, best[3:].tolist(), strict=True)))


def fitted_errors(masks: Sequence[Known]) -> ErrorModel:
    """Take the scores of the anatomy that errs most."""
    models = []
    for anatomy in dict.fromkeys(own.anatomy for own in masks):
        real = [own for own in masks if own.anatomy == anatomy and is_real(own)]
        features = [in_powers(*_extent(own), POWER) for own in real]
        errors = np.array([own.true_ml**POWER - _extent(own)[0] ** POWER for own in real])
        known = [index for index, own in enumerate(features) if own["disputed"]]
        models.append(ErrorModel.fit([features[index] for index in known], errors[known], WEIGHTS))
    return replace(max(models, key=lambda model: np.quantile(model.scores, LEVEL)), power=POWER)


def _extent(known: Known) -> tuple[float, dict[str, float]]:
    extent = extent_of(known.findings, known.part)
    return extent.volume_ml, extent.features(known.findings.finest_spacing_mm)


def left_out(masks: Sequence[Known]) -> np.ndarray:
    """Return each one's expected Dice, whether its range holds, and that range's relative width."""
    rows, ends = [], np.quantile(standard_errors(LEVEL), [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    others = {name: [own for own in masks if own.anatomy != name] for name in ANATOMIES}
    fits = {name: (fitted_map(own), fitted_errors(own)) for name, own in others.items()}
    for own in masks:
        dice, errors = fits[own.anatomy]
        lower, upper = errors.true_values(*_extent(own), LEVEL, ends)
        expected = dice.estimates(own.findings)[own.part].dice[-1]
        rows.append((expected, lower <= own.true_ml <= upper, (upper - lower) / _extent(own)[0]))
    return np.array(rows)


def table_rows(masks: Sequence[Known]) -> Iterator[Row]:
    expected, held, widths = left_out(masks).T
    true, real = np.array([own.dice for own in masks]), np.array(list(map(is_real, masks)))
    makers, flagged = np.array([own.maker for own in masks]), np.array([own.is_flagged for own in masks])
    for anatomy, title in (ANATOMIES | {"": "All five"}).items():
        here = np.array([anatomy in ("", own.anatomy) for own in masks])
        own = here & real
        yield {
            "left out": title,
            "structures": int(own.sum()),
            "coverage": held[own].mean(),
            f"if Dice is {LEAST_TAUGHT_DICE} or more": held[own & (true >= LEAST_TAUGHT_DICE)].mean(),
            "width": 100 * np.median(widths[own]),
            "Spearman": stats.spearmanr(expected[own], true[own])[0],
            "Dice error": np.abs(expected - true)[own].mean(),
        } | {
            f"{maker} flagged": flagged[here & (makers == maker)].mean()
            for maker in (INTACT, *(fault.__name__ for fault in FAULTS))
        }


def known_masks(anatomy: str, data: Path, cache: Path, work: Path) -> list[Known]:
    masks = with_spoilt(real_masks(anatomy, data, cache, work))
    return [
        Known(*own) for own in cached(cache / f"{NAME}-{anatomy}", lambda: list(map(tuple, analysed(masks))))
    ]


def fit_one_mask(data: Path, cache: Path, work: Path) -> None:
    masks = list(chain(*map(partial(known_masks, data=data, cache=cache, work=work), ANATOMIES)))
    dice_map_file(NAME).write_text(json_text(fitted_map(masks)))
    write_fallback(
        replace(shipped_fallback(), errors=shipped_fallback().errors | {NAME: fitted_errors(masks)})
    )
    fill_tables({"one mask": list(table_rows(masks))})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "cache", "work"):
        parser.add_argument(name, type=Path)
    fit_one_mask(**vars(parser.parse_args()))
