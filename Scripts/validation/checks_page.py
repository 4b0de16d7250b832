"""The shipped fits for checked slices, and their tables and plot on the validation page."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from matplotlib.figure import Figure

from Scripts.validation.calibrations import SHIPPED, Trials
from Scripts.validation.checks import (
    EXACT,
    READERS,
    Outcome,
    Range,
    by_patient,
    fit_checks,
    outcomes_of,
    tested,
)
from Scripts.validation.hospitals import LEVEL
from Scripts.validation.other_anatomies import Masked
from Scripts.validation.page import DOCS, LVEF, WHOLE_TUMOR, fill_tables
from SegmentationUncertaintyLib.assess.assessment import assess
from SegmentationUncertaintyLib.assess.measures.findings import measure
from SegmentationUncertaintyLib.assess.truths.check_fits import (
    ANY_STUDY,
    CHECK_FITS_FILE,
    COUNTS,
    CheckFit,
    shipped_check_fits,
)
from SegmentationUncertaintyLib.core.quantities import VOLUME, Key
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.cardiac import LVEF_CUTOFFS
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row
from SegmentationUncertaintyLib.workflows.evaluation.fitting import cross_validated

FitFor = Callable[[Outcome], CheckFit]
Masks = tuple[list[Outcome], list[Range]]
BRAIN_RUNS = {
    "brain-unet": "BraTS",
    "brain-unet-t1c": "BraTS, T1c",
    "brain-unet-flair": "BraTS, FLAIR",
    "brain-crf": "BraTS, `crf`",
    "lgg-unet": "low-grade",
}
STANDING_IN = ", whose references stood in for the reader"


@dataclass(frozen=True)
class Test:
    """A row of the table. `before` has the bounds as they are shown before any check."""

    outcomes: Sequence[Outcome]
    fit_for: FitFor
    before: Sequence[Range]

    def after(self, count: int, reader: str = EXACT) -> Sequence[Range]:
        chosen = (own for own in self.outcomes if (own.reader, own.count) == (reader, count))
        return [own.bounded(self.fit_for(own)) for own in chosen] if count else self.before

    def row(self, label: str) -> Row:
        coarse = [tested(self.after(3, reader)) for reader in READERS if reader != EXACT]
        return {
            "quantity": label,
            "width before": tested(self.before)[1] if self.before else "",
            "after 3": tested(self.after(3))[1],
            "coverage": tested(self.after(3))[0],
            "after 6": tested(self.after(6))[1],
            "coverage after 6": tested(self.after(6))[0],
            "coarse readers after 3": max(width for _, width in coarse),
            "their lowest coverage": min(held for held, _ in coarse),
        }


def checked_masks(anatomy: str, masks: Iterable[Masked]) -> Masks:
    outcomes, before = list[Outcome](), list[Range]()
    for patient, prediction, references in masks:
        findings, voxel_ml = measure(prediction), prediction.phases[None].grid.voxel_ml
        outcomes += outcomes_of(prediction, findings, references, patient, anatomy)
        for key, found in assess(findings, [], LEVEL).measurements.items():
            before.append(Range(patient, key, found.lower, found.upper, references[key[:2]].sum() * voxel_ml))
    return outcomes, before


def write_checks(runs: Mapping[str, Sequence[Outcome]], trials: Trials, masks: Mapping[str, Masks]) -> None:
    hearts = [own for name in ("cardiac", "sunnybrook", "children") for own in runs[f"{name}-unet"]]
    # All sets of sequences share one fit, in which each counts as a hospital. The CRF only tests it.
    brains = [*runs["brain-unet"], *runs["lgg-unet"]]
    brains += [replace(own, site=run) for run in ("brain-unet-t1c", "brain-unet-flair") for own in runs[run]]
    # One part of each heart and one run of each brain, so that no anatomy outweighs the others. An anatomy
    # stands for a hospital.
    mixed = [replace(own, site="heart") for own in hearts if own.key[:2] == ("rv", "ed")]
    mixed += [replace(own, site="brain") for own in runs["brain-unet"] if own.key != WHOLE_TUMOR]
    mixed += [own for outcomes, _ in masks.values() for own in outcomes]
    fits = {
        "cardiac": fit_checks(hearts, "{} hearts of three hospitals" + STANDING_IN),
        "brain": fit_checks(brains, "{} patients with glioma" + STANDING_IN),
        ANY_STUDY: fit_checks(mixed, "{} patients of five anatomies" + STANDING_IN, for_any_structure=True),
    }
    CHECK_FITS_FILE.write_text(json.dumps({name: asdict(fit) for name, fit in fits.items()}) + "\n", "utf-8")
    shipped_check_fits.cache_clear()

    def test(run: str, key: Key, fit_for: FitFor) -> Test:
        cases = {trial.case for trial in trials[run]}
        before = [
            own for case, own in unchecked.get(_shipped_for(run), ()) if case in cases and own.key == key
        ]
        return Test([own for own in runs[run] if own.key == key], fit_for, before)

    unchecked = {
        name: list(_unchecked(name, trials)) for name in {"cardiac-unet", *map(_shipped_for, BRAIN_RUNS)}
    }
    heart_fit, brain_fit, tests = by_patient(hearts), by_patient(brains), dict[str, Test]()
    for run, title in BRAIN_RUNS.items():
        for key in dict.fromkeys(own.key for own in runs[run]):
            tests[f"{BRAIN.terms(key.structure).label}, {title}"] = test(run, key, brain_fit)
    enhancing = Key("enhancing_tumor", None, VOLUME.name)
    tests["Enhancing tumour, treated"] = test("treated-unet", enhancing, _always(fits["brain"]))
    for side in ("lv", "rv"):
        tests[f"{side.upper()}EF, ACDC"] = test("cardiac-unet", LVEF._replace(structure=side), heart_fit)
    for run, title in (("sunnybrook-unet", "Sunnybrook"), ("children-unet", "children")):
        others = fit_checks([own for own in hearts if own.site != runs[run][0].site], "")
        tests[f"LVEF, {title} left out"] = test(run, LVEF, _always(others))
    for anatomy, (outcomes, before) in masks.items():
        others = fit_checks([own for own in mixed if own.site != anatomy], "", for_any_structure=True)
        tests[f"{anatomy.capitalize()}, left out"] = Test(outcomes, _always(others), before)
    rows = [own.row(label) for label, own in tests.items()]
    fill_tables({"checked slices": rows, "cut-offs": list(_cutoff_rows(tests["LVEF, ACDC"]))})
    _plot([row for row in rows if row["quantity"].endswith(("BraTS", "ACDC", ", left out"))])


def _always(fit: CheckFit) -> FitFor:
    return lambda _: fit


def _shipped_for(run: str) -> str:
    return next((name for name, shipped in SHIPPED.items() if run in shipped.runs), "")


def _unchecked(name: str, trials: Trials) -> Iterator[tuple[str, Range]]:
    for test in cross_validated(SHIPPED[name].trials(trials)):
        trial, found = test.trial, test.assessed(LEVEL).measurements
        for key, true in trial.true_values.items():
            yield trial.case, Range(trial.patient, key, found[key].lower, found[key].upper, true)


def _cutoff_rows(test: Test) -> Iterator[Row]:
    """Each reader checks three slices at a time, and only while a cut-off is in doubt."""

    def straddles(own: Range) -> bool:
        return any(own.lower < cutoff < own.upper for cutoff in LVEF_CUTOFFS.values)

    for reader in READERS:
        last = {own.patient: own for own in test.before}
        for count in COUNTS:
            last |= {own.patient: own for own in test.after(count, reader) if straddles(last[own.patient])}
        yield {
            "the reader": reader,
            "in doubt before": float(np.mean(list(map(straddles, test.before)))),
            "after 3": float(np.mean(list(map(straddles, test.after(3, reader))))),
            "coverage on stopping": tested(list(last.values()))[0],
        }


def _plot(rows: Sequence[Row]) -> None:
    figure, counts = Figure(figsize=(7.5, 3.8), layout="constrained"), (0, 3, 6)
    axes = figure.subplots()
    for row in rows:
        axes.plot(counts, [row["width before"], row["after 3"], row["after 6"]], "o-", label=row["quantity"])
    axes.set(xlabel="Slices checked in each phase", ylabel="Median width (% of the volume, or points)")
    axes.set_yscale("log")
    axes.set_xticks(counts)
    axes.set_yticks(ticks := [2, 5, 10, 20, 50, 100], map(str, ticks))
    figure.legend(frameon=False, loc="outside right upper")
    figure.savefig(DOCS / "images" / "validation-checks.png", dpi=85)
