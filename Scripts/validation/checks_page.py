"""The shipped fits for checked slices, and their table and plot on the validation page."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict

import numpy as np
from matplotlib.figure import Figure

from Scripts.validation.checks import EXACT, Outcome, by_patient, check_row, fit_checks, outcomes_of, tested
from Scripts.validation.hospitals import LEVEL
from Scripts.validation.page import DOCS, LVEF, fill_tables
from Scripts.validation.sources import Roots
from SegmentationUncertaintyLib import read_image
from SegmentationUncertaintyLib.assess.assessment import assess
from SegmentationUncertaintyLib.assess.measures.findings import measure
from SegmentationUncertaintyLib.assess.truths.check_fits import (
    ANY_STUDY,
    CHECK_FITS_FILE,
    COUNTS,
    CheckFit,
    shipped_check_fits,
)
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.cardiac import LVEF_CUTOFFS
from SegmentationUncertaintyLib.studies.mask import STUDY as MASK
from SegmentationUncertaintyLib.workflows.analysis import predict
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row

FitFor = Callable[[Outcome], CheckFit]
STANDING_IN = ", whose references stood in for the reader"


def write_checks(runs: Mapping[str, Sequence[Outcome]], roots: Roots) -> None:
    hearts = [own for name in ("cardiac", "sunnybrook", "children") for own in runs[f"{name}-unet"]]
    brains = [*runs["brain-unet"], *runs["lgg-unet"]]
    # One part of each patient, so that neither anatomy outweighs the other.
    mixed = [own for own in hearts if own.key[:2] == ("rv", "ed")] + [
        own for own in brains if own.key.structure != "whole_tumor"
    ]
    fits = {
        "cardiac": fit_checks(hearts, "{} hearts of three hospitals" + STANDING_IN),
        "brain": fit_checks(brains, "{} patients with glioma" + STANDING_IN),
        ANY_STUDY: fit_checks(mixed, "{} hearts and gliomas" + STANDING_IN, for_any_structure=True),
    }
    CHECK_FITS_FILE.write_text(json.dumps({name: asdict(fit) for name, fit in fits.items()}) + "\n", "utf-8")
    shipped_check_fits.cache_clear()

    heart_fit, brain_fit = by_patient(hearts), by_patient(brains)
    nodules, width_before = _nodules(roots)
    tests: dict[str, tuple[Sequence[Outcome], FitFor]] = {}
    for run, title in (("brain-unet", "BraTS"), ("brain-unet-t1c", "BraTS, T1c"), ("lgg-unet", "low-grade")):
        for name, terms in BRAIN.structures.items():
            if found := [own for own in runs[run] if own.key.structure == name]:
                tests[f"{terms.label}, {title}"] = found, brain_fit
    tests["Enhancing tumour, treated"] = runs["treated-unet"], lambda _: fits["brain"]
    for side in ("lv", "rv"):
        found = [own for own in runs["cardiac-unet"] if own.key == LVEF._replace(structure=side)]
        tests[f"{side.upper()}EF, ACDC"] = found, heart_fit
    for run, title in (("sunnybrook-unet", "Sunnybrook"), ("children-unet", "children")):
        others = fit_checks([own for own in hearts if own.site != runs[run][0].site], "")
        tests[f"LVEF, {title} left out"] = [own for own in runs[run] if own.key == LVEF], _always(others)
    tests["Lung nodules"] = nodules, _always(fits[ANY_STUDY])
    fill_tables(
        {
            "checked slices": [check_row(label, *test) for label, test in tests.items()],
            "cut-offs": list(_cutoff_rows(*tests["LVEF, ACDC"])),
        }
    )
    print(f"Before any check, the nodules' median width is {width_before:.0f}% of the volume")
    _plot({label: test for label, test in tests.items() if label.endswith(("BraTS", "ACDC", "nodules"))})


def _always(fit: CheckFit) -> FitFor:
    return lambda _: fit


def _nodules(roots: Roots) -> tuple[list[Outcome], float]:
    """One radiologist checks another's mask."""
    outcomes, widths = list[Outcome](), []
    for folder in sorted((roots.data / "nodules").glob("*/")):
        prediction = predict(
            MASK, {"image": folder / "image.nii.gz", "mask": folder / "reader1.nii.gz"}, Options()
        )
        findings, true = measure(prediction), read_image(folder / "reader2.nii.gz")
        (found,) = assess(findings, [], LEVEL).measurements.values()
        widths.append(
            100 * (found.upper - found.lower) / (np.count_nonzero(true.voxels) * true.grid.voxel_ml)
        )
        outcomes += outcomes_of(
            prediction, findings, {(found.structure, None): true.voxels > 0}, folder.name, ""
        )
    return outcomes, float(np.median(widths))


def _cutoff_rows(outcomes: Sequence[Outcome], fit_for: FitFor) -> Iterator[Row]:
    """Each reader goes on, three slices at a time, only while a cut-off is in doubt."""

    def straddles(own: Outcome) -> bool:
        lower, upper = own.bounds(fit_for(own))
        return any(lower < cutoff < upper for cutoff in LVEF_CUTOFFS.values)

    for reader in dict.fromkeys(own.reader for own in outcomes):
        rounds = [own for own in outcomes if own.reader == reader and own.count in COUNTS]
        last: dict[str, Outcome] = {}
        for own in sorted(rounds, key=lambda own: own.count):
            if own.patient not in last or straddles(last[own.patient]):
                last[own.patient] = own
        yield {
            "the reader": reader,
            "in doubt after 3": float(np.mean([straddles(own) for own in rounds if own.count == COUNTS[0]])),
            "coverage on stopping": tested(list(last.values()), fit_for)[0],
        }


def _plot(tests: Mapping[str, tuple[Sequence[Outcome], FitFor]]) -> None:
    figure, counts = Figure(figsize=(7, 3.6), layout="constrained"), COUNTS
    axes = figure.subplots()
    for label, (outcomes, fit_for) in tests.items():
        rounds = ([own for own in outcomes if (own.reader, own.count) == (EXACT, count)] for count in counts)
        axes.plot(counts, [tested(own, fit_for)[1] for own in rounds], marker="o", label=label)
    axes.set(
        xlabel="Slices checked in each phase",
        ylabel="Median width (% of the volume, or points)",
        ylim=(0, None),
    )
    axes.set_xticks(counts)
    axes.legend(frameon=False)
    figure.savefig(DOCS / "images" / "validation-checks.png", dpi=85)
