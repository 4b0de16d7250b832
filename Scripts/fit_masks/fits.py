"""Fit what judges other tools' masks on real errors, write it to Resources/Fits, and test it.

The voxels' weights around one mask are fitted on brains, and `one_mask` fits the rest. A second opinion has a
fit for each study, which is tested by leaving out one patient at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import optimize, stats

from Scripts.fit_masks.makers import REFERENCE, SIMULATED, Masks, Patient, cached, patients
from Scripts.validation.fallback import volume_errors, write_fallback
from Scripts.validation.sources import ACDC, BRATS
from SegmentationUncertaintyLib.assess.assessment import assess
from SegmentationUncertaintyLib.assess.measures.findings import Findings, measure
from SegmentationUncertaintyLib.assess.quality.dice_maps import (
    DiceMap,
    dice_features,
    dice_map_file,
    mapped_dice,
)
from SegmentationUncertaintyLib.assess.quality.risk import log_shortfall
from SegmentationUncertaintyLib.assess.quality.second_opinion import SECOND_OPINION
from SegmentationUncertaintyLib.assess.truths.fallback import shipped_fallback
from SegmentationUncertaintyLib.core.boxes import placed, widened
from SegmentationUncertaintyLib.core.catalogue import Part, Phase
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.images.segmentation import Segment, Segmentation
from SegmentationUncertaintyLib.io.outlines import overlap
from SegmentationUncertaintyLib.io.results.summary import Verdict
from SegmentationUncertaintyLib.io.stored import json_text
from SegmentationUncertaintyLib.methods.masks.second_opinion import with_given_masks
from SegmentationUncertaintyLib.studies.mask import STUDY as MASK
from SegmentationUncertaintyLib.studies.mask.analysis import OUTLINE_WEIGHTS
from SegmentationUncertaintyLib.studies.mask.evidence import REACH, OutlineWeights, outline_terms
from SegmentationUncertaintyLib.studies.mask.sampling import slack_of
from SegmentationUncertaintyLib.workflows.analysis import predict

LEVEL, SAMPLES = 0.9, 12
VOXELS_PER_MASK, LEAST_VOXELS = 1500, 200
# An outline cannot show that a mask is of the wrong thing, so worse masks would only blur its weights.
LEAST_TAUGHT_DICE = 0.7
HEARTS, BRAINS = 18, 12


@dataclass(frozen=True)
class KnownMask:
    """One mask's findings, with the true Dice and volume of each part."""

    patient: str
    maker: str
    findings: Findings
    dice: dict[Part, float]
    volumes_ml: dict[Part, float]

    @property
    def parts(self) -> list[Part]:
        return self.findings.substantial

    @property
    def mean_dice(self) -> float:
        return float(np.mean([self.dice[part] for part in self.parts]))


def grid_of(patient: Patient) -> Grid:
    return next(iter(patient.ours.phases.values())).grid


def segmentation(masks: Masks, parts: Sequence[Part], grid: Grid) -> Segmentation:
    return Segmentation(
        grid, [Segment(part[0], masks[part].mask, masks[part].box, identifier=part[0]) for part in parts]
    )


def true_dice(patient: Patient, maker: str, part: Part) -> float:
    return overlap(patient.masks[maker][part], patient.masks[REFERENCE][part])


def with_truth(patient: Patient, maker: str, findings: Findings, parts: dict[Part, Part]) -> KnownMask:
    """`parts` gives the patient's part for each of the findings'."""
    truth = patient.masks[REFERENCE]
    dice = {own: true_dice(patient, maker, part) for own, part in parts.items()}
    volumes_ml = {own: truth[part].mask.sum() * grid_of(patient).voxel_ml for own, part in parts.items()}
    return KnownMask(patient.case.name, maker, findings, dice, volumes_ml)


def second_opinions(patient: Patient) -> list[KnownMask]:
    found = []
    for maker, masks in patient.masks.items():
        given = {
            phase: segmentation(masks, [part for part in masks if part[1] == phase], grid_of(patient))
            for phase in patient.ours.phases
        }
        findings = measure(with_given_masks(patient.ours, given, None))
        found.append(with_truth(patient, maker, findings, {part: part for part in findings.agreements}))
    return found


def real_masks(patient: Patient) -> Iterator[tuple[str, Path, list[Part]]]:
    """Yield each real maker's structures, with the scan that shows them best."""
    for maker, masks in patient.masks.items():
        scans: dict[Phase, list[Part]] = {}
        for part in masks if maker not in (REFERENCE, *SIMULATED) else ():
            if masks[part].mask.sum() >= LEAST_VOXELS:
                scans.setdefault(part[1] or ("flair" if part[0] == "whole_tumor" else "t1c"), []).append(part)
        yield from ((maker, patient.case.inputs[str(name)], parts) for name, parts in scans.items())


def single_masks(patient: Patient) -> list[KnownMask]:
    found = []
    for maker, scan, parts in real_masks(patient):
        inputs = {"image": scan, "mask": segmentation(patient.masks[maker], parts, grid_of(patient))}
        findings = measure(predict(MASK, inputs, Options(samples=SAMPLES)))
        found.append(with_truth(patient, maker, findings, {(part[0], None): part for part in parts}))
    return found


def band_voxels(patient: Patient) -> np.ndarray:
    """Return rows of the terms of `log_odds`, and whether the reference holds the voxel."""
    rows, random = [np.empty((0, 4))], np.random.default_rng(0)
    for maker, scan, parts in real_masks(patient):
        image = read_image(scan)
        for part in (part for part in parts if true_dice(patient, maker, part) >= LEAST_TAUGHT_DICE):
            outline, truth = patient.masks[maker][part], patient.masks[REFERENCE][part]
            slack_mm = slack_of(outline, image.grid)
            window = widened(outline.box, REACH * slack_mm, image.grid)
            mask, steps = placed(outline.mask, outline.box, window), image.grid.spacing_mm / slack_mm
            band, _, terms = outline_terms(mask, image.voxels[window], steps)
            table = np.column_stack([*terms, placed(truth.mask, truth.box, window)[band]])
            rows.append(random.choice(table, VOXELS_PER_MASK))
    return np.vstack(rows)


def log_loss(weights: Sequence[float], voxels: np.ndarray) -> float:
    *terms, inside = voxels.T
    return float(np.logaddexp(0, OutlineWeights(*weights).log_odds(*terms) * (1 - 2 * inside)).mean())


def fitted(masks: Sequence[KnownMask]) -> DiceMap:
    """The references are left out, since their Dice is 1 only by definition."""
    masks = [mask for mask in masks if mask.maker != REFERENCE]
    parts = [(mask, part) for mask in masks for part in mask.parts]
    features = np.array([dice_features(mask.findings.agreements[part])[-1] for mask, part in parts])
    true = np.array([mask.dice[part] for mask, part in parts])
    # A robust loss, so that the few patients on whom our own networks fail do not flatten the map.
    best = optimize.least_squares(
        lambda coefficients: mapped_dice(features, coefficients) - true,
        [-0.05, 1, 0],
        loss="soft_l1",
        f_scale=0.03,
    )
    fit = DiceMap(best.x.tolist())
    expected = np.array([fit.estimates(mask.findings)[part].dice[-1] for mask, part in parts])
    return replace(fit, log_sd=spread(log_shortfall(true) - log_shortfall(expected)))


def spread(misses: np.ndarray) -> float:
    """Return the standard deviation that fits the tail which matters: masks that are worse than expected."""
    return float((np.quantile(misses, 0.95) - np.median(misses)) / stats.norm.ppf(0.95))


def report_dice(title: str, masks: Sequence[KnownMask], expected: Sequence[float]) -> None:
    true = np.array([mask.mean_dice for mask in masks])
    print(
        f"{title}: {len(masks)} masks of {len({mask.patient for mask in masks})} patients, Dice "
        f"{true.min():.2f} to {true.max():.2f}, Spearman {stats.spearmanr(true, expected)[0]:.2f}, "
        f"mean error {np.abs(true - expected).mean():.3f}"
    )


def fit_second_opinion(name: str, masks: Sequence[KnownMask]) -> None:
    path, expected, passed = dice_map_file(SECOND_OPINION.format(name)), {}, {}
    for patient in {mask.patient for mask in masks}:
        path.write_text(json_text(fitted([mask for mask in masks if mask.patient != patient])))
        for mask in (mask for mask in masks if mask.patient == patient):
            qc = assess(mask.findings, [], LEVEL).qc
            expected[patient, mask.maker], passed[patient, mask.maker] = (
                qc.expected_dice,
                qc.verdict == Verdict.PASS,
            )
    path.write_text(json_text(fitted(masks)))
    for title, unwanted in (("all makers", [REFERENCE]), ("real makers", [REFERENCE, *SIMULATED])):
        tested = [mask for mask in masks if mask.maker not in unwanted]
        report_dice(f"{name}, {title}", tested, [expected[mask.patient, mask.maker] for mask in tested])
    groups = {
        "references": [mask for mask in masks if mask.maker == REFERENCE],
        "under Dice 0.8": [mask for mask in masks if mask.mean_dice < 0.8],
        "under Dice 0.7": [mask for mask in masks if mask.mean_dice < 0.7],
    }
    for title, group in groups.items():
        print(
            f"{name}, {title}: {sum(passed[mask.patient, mask.maker] for mask in group)} of {len(group)} pass"
        )


def fit_outline(brains: Sequence[Patient], cache: Path) -> None:
    taught = np.vstack(
        [cached(cache / f"{patient.case.name}-band", partial(band_voxels, patient)) for patient in brains]
    )
    depth, likeness, half_contrast = optimize.minimize(log_loss, [1, 3, 2], taught).x.tolist()

    def sampled(group: Sequence[Patient], sharpness: float) -> list[KnownMask]:
        weights = np.round([sharpness * depth, sharpness * likeness, half_contrast], 2).tolist()
        OUTLINE_WEIGHTS.write_text(json_text(OutlineWeights(*weights)))
        paths = {cache / f"{patient.case.name}-{weights}": patient for patient in group}
        return [
            mask for path, patient in paths.items() for mask in cached(path, partial(single_masks, patient))
        ]

    # The CRF's noise moves whole stretches of an outline. Sharper weights make its samples depart from the
    # masks only as far as the references do.
    shortfalls = [
        (1 - mask.findings.agreements[part].dice[-1], 1 - dice)
        for mask in sampled(brains[::2], 1)
        for part, dice in mask.dice.items()
        if dice >= LEAST_TAUGHT_DICE
    ]
    sharpness = float(np.divide(*np.median(shortfalls, axis=0)))
    on_brains = sampled(brains, sharpness)
    parts = (
        (mask.findings, part, mask.volumes_ml[part])
        for mask in on_brains
        for part, dice in mask.dice.items()
        if dice >= LEAST_TAUGHT_DICE
    )
    write_fallback(replace(shipped_fallback(), errors=volume_errors("masks", parts)))


def fit_masks(data: Path, cache: Path) -> None:
    brains, hearts = list(patients(BRATS, data, cache, BRAINS)), list(patients(ACDC, data, cache, HEARTS))
    for source, group in ((ACDC, hearts), (BRATS, brains)):
        opinions = (
            cached(cache / f"{patient.case.name}-second", partial(second_opinions, patient))
            for patient in group
        )
        fit_second_opinion(source.study.name, [mask for own in opinions for mask in own])
    fit_outline(brains, cache)
