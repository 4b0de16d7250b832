"""Test a cohort's group means on real patients, resampled with replacement."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from Scripts.fit_masks.makers import cached
from Scripts.validation.other_anatomies import nodules
from Scripts.validation.sources import ACDC, BRATS, Roots, Source, unseen
from SegmentationUncertaintyLib.assess.cohort import ALL_GROUPS
from SegmentationUncertaintyLib.assess.cohort.means import Mean, Patients, group_means
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.workflows.cohort.draw import stratified
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row
from SegmentationUncertaintyLib.workflows.evaluation.references import References
from SegmentationUncertaintyLib.workflows.evaluation.trial import run_trials

TRIALS, DRAWN, LEVEL = 1000, 20, 0.9
# What a tool that errs in one group makes of its values.
ONE_GROUP_FACTOR = 0.8


class Population(NamedTuple):
    """`automatic` and `true` have a row for each quantity, and a column for each patient."""

    automatic: np.ndarray
    true: np.ndarray
    groups: np.ndarray


def by_our_networks(source: Source, data: Path) -> tuple[np.ndarray, ...]:
    cases = list({case.patient: case for case in unseen(source, Roots(data), "unet")}.values())
    options, references = Options(samples=2), References(source.study, cases, source.labels)
    trials = run_trials(source.study, cases, options, references)
    keys = list(trials[0].true_values)
    return (
        np.array([[trial.findings.values[key][0] for trial in trials] for key in keys]),
        np.array([[trial.true_values[key] for trial in trials] for key in keys]),
        np.array([trial.group for trial in trials]),
    )


def populations(data: Path, cache: Path) -> dict[str, Population]:
    hearts, brains = (
        Population(*cached(cache / source.folder, partial(by_our_networks, source, data)))
        for source in (ACDC, BRATS)
    )
    thick = np.isin(hearts.groups, ("HCM", "RV"))
    two = hearts._replace(groups=np.where(thick, "b", "a"))
    ungrouped = np.full(len(thick), "")
    faults = np.random.default_rng(0).choice([1, 0, 0.5, 1.8], hearts.true.shape, p=[0.85, 0.05, 0.05, 0.05])
    read = np.transpose([[own.mask.sum(), own.true.sum()] for own in nodules(data)])
    return {
        "ACDC": hearts._replace(groups=ungrouped),
        "ACDC, five diagnoses": hearts,
        "ACDC, two groups": two,
        "The same, a fifth too low in one": two._replace(
            automatic=two.automatic * np.where(thick, ONE_GROUP_FACTOR, 1)
        ),
        "ACDC, with gross faults": hearts._replace(automatic=hearts.automatic * faults, groups=ungrouped),
        "BraTS": brains._replace(groups=np.full(len(brains.groups), "")),
        "Nodules, one reader for another": Population(read[:1], read[1:], np.full(read.shape[1], "")),
    }


def simulated(population: Population, size: int, trials: int = TRIALS) -> dict[str, np.ndarray]:
    """Return, by kind of mean and by quantity, the coverage and the width beside that of the drawn alone."""
    random, found = np.random.default_rng(0), defaultdict(list)  # type: ignore[var-annotated]
    for _ in range(trials):
        cohort = random.integers(len(population.groups), size=size)
        groups = population.groups[cohort]
        is_drawn = np.isin(np.arange(size), stratified(groups.tolist())[:DRAWN])
        for quantity, (automatic, true) in enumerate(zip(*population[:2], strict=True)):
            truths = {name: true[population.groups == name].mean() for name in set(population.groups)}
            ours, alone = (
                _means(own, true[cohort], groups, is_drawn) for own in (automatic[cohort], np.zeros(size))
            )
            for name, mean in ours.items():
                later, _, earlier = name.partition(" - ")
                kind = "all" if name == ALL_GROUPS else "differences" if earlier else "groups"
                truth = truths.get(later, true.mean()) - (truths[earlier] if earlier else 0)
                reach = mean.half_width(LEVEL)
                found[kind, quantity].append(
                    (abs(mean.value - truth) <= reach, reach, alone[name].half_width(LEVEL))
                )
    kinds = defaultdict(list)
    for (kind, _), outcomes in found.items():
        held, reaches, reaches_alone = np.transpose(outcomes)
        kinds[kind].append((held.mean(), np.median(reaches) / np.median(reaches_alone)))
    return {kind: np.transpose(own) for kind, own in kinds.items()}


def _means(
    automatic: np.ndarray, true: np.ndarray, groups: np.ndarray, is_drawn: np.ndarray
) -> dict[str, Mean]:
    def of(own: np.ndarray) -> Patients:
        return Patients(automatic[own], automatic[own & is_drawn], true[own & is_drawn])

    return group_means({name: of(groups == name) for name in set(groups) - {""}}, of(np.ones_like(is_drawn)))


def means_rows(data: Path, cache: Path) -> Iterator[Row]:
    for name, population in populations(data, cache).items():
        for kind, (coverages, widths) in simulated(population, len(population.groups)).items():
            yield {
                "patients": name,
                "mean of": kind,
                "lowest coverage": coverages.min(),
                "highest coverage": coverages.max(),
                "median width": np.median(widths),
                "largest width": widths.max(),
            }
