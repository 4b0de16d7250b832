"""The tables and plots of docs/validation.md. Each table stands between two comments that name it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from Scripts.validation.calibrations import SHIPPED, Trials
from Scripts.validation.fallback import FallbackFit, write_fallback
from Scripts.validation.hospitals import LEVEL, coverage, hospital_rows, median_width, report_rows
from Scripts.validation.runs import RUNS
from Scripts.validation.sources import Roots
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.io.results.tables import markdown_table
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.workflows.evaluation import figures, plots, ranges
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row
from SegmentationUncertaintyLib.workflows.evaluation.fitting import HeldOut, cross_validated, fit_calibration
from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial

DOCS = Path(__file__).resolve().parents[2] / "docs"
DEFAULTS = ("cardiac-unet", "brain-unet")
LVEF, WHOLE_TUMOR = Key("lv", None, "ejection_fraction"), Key("whole_tumor", None, "volume")


def fill_tables(tables: Mapping[str, Sequence[Row]]) -> None:
    page = DOCS / "validation.md"
    text = page.read_text(encoding="utf-8")
    for name, rows in tables.items():
        before, _, after = re.split(rf"(<!-- {name} -->.*?<!-- end -->)", text, flags=re.DOTALL)
        text = f"{before}<!-- {name} -->\n{markdown_table(rows)}\n<!-- end -->{after}"
    page.write_text(text, encoding="utf-8")


def write_page(trials: Trials, roots: Roots) -> None:
    """Fit the fallback too, since it needs the same cross-validated calibrations."""
    held_out, degraded = {}, {}
    for name, shipped in SHIPPED.items():
        own = shipped.trials(trials)
        both = cross_validated(own, trials.get(f"{name}-degraded", ()))
        held_out[name], degraded[name] = both[: len(own)], both[len(own) :]
    # Every head counts for quality control, the post-operative ones too.
    heads = cross_validated(SHIPPED["brain-unet"].trials(trials), trials["lgg-unet"])[
        -len(trials["lgg-unet"]) :
    ]
    contrast = [fit_calibration(trials["brain-unet-t1c"], "")]
    treated = [HeldOut(trial, contrast) for trial in trials["treated-unet"]]
    unfamiliar = _unfamiliar(trials, held_out, degraded, treated)
    fit = FallbackFit(trials["brain-unet"], unfamiliar)
    write_fallback(fit.fitted())
    uncalibrated = {
        f"{organ}, no calibration": [HeldOut(trial, []) for trial in trials[name]]
        for organ, name in zip(("heart", "brain"), DEFAULTS, strict=True)
    }
    stacks = {
        case.name: ", whole stacks" if case.columns["whole_stack"] == "yes" else ", PNG copies"
        for case in RUNS["sunnybrook-unet"].cases(roots)
    }
    hearts, brains = held_out["cardiac-unet"], held_out["brain-unet"]
    fill_tables(
        {
            "heart accuracy": list(_heart_accuracy(trials)),
            "brain accuracy": list(_brain_accuracy(trials)),
            "heart intervals": list(_heart_intervals(_of("ACDC", hearts), held_out["acdc-unet"])),
            "heart hospitals": list(hospital_rows(hearts, LVEF, alone=False, parts=stacks)),
            "reports": list(report_rows([test.trial for test in hearts], LVEF)),
            "brain intervals": list(_intervals(brains)),
            "brain hospitals": list(hospital_rows(brains, WHOLE_TUMOR, alone=True, parts={})),
            "all intervals": list(_coverage(held_out)),
            "estimated ranges": [
                _estimated(label, fit.blind(tests)) for label, tests in (unfamiliar | uncalibrated).items()
            ],
            "treated": [_treated(fit.blind(treated))],
            "lesions": list(ranges.lesion_rows(fit.blind(brains), LEVEL)),
            "reliability": [row for name in DEFAULTS for row in _reliability(held_out[name])],
            "slices": list(_slices([_of("ACDC", hearts), brains])),
            "studies": list(
                _studies(
                    {
                        "ACDC": _of("ACDC", hearts),
                        "ACDC, degraded": degraded["cardiac-unet"],
                        "Sunnybrook": _of("Sunnybrook", hearts),
                        "Children": _of("Children", hearts),
                        "BraTS": _of("BraTS", brains),
                        "BraTS, degraded": degraded["brain-unet"],
                        "BraTS, `crf`": held_out["brain-crf"],
                        "Low-grade gliomas, with skull": heads,
                        "Treated, with skull, taken as not operated": fit.blind(treated),
                    }
                )
            ),
        }
    )
    perturbations = {
        "voxel": "brain-crf-voxel",
        "supervoxel": "brain-crf-supervoxel",
        "correlated": "brain-crf",
    }
    pictures = {
        "precision-recall": plots.precision_recall_plot(
            {label: trials[name] for label, name in perturbations.items()}
        )
    }
    pictures["coverage"] = plots.coverage_plot([*hearts, *brains])
    for name, figure in pictures.items():
        figure.savefig(DOCS / "images" / f"validation-{name}.png", dpi=85)


def _of(site: str, tests: Sequence[HeldOut]) -> list[HeldOut]:
    return [test for test in tests if test.trial.site.startswith(site)]


def _dice(trials: Sequence[Trial], part: Callable[[Part], bool]) -> float | None:
    scores = [trial.truth[own].dice[-1] for trial in trials for own in trial.curves if part(own)]
    return float(np.mean(scores)) if scores else None


def _heart_accuracy(trials: Trials) -> Iterator[Row]:
    for label, name, phases in (
        ("ACDC", "cardiac-unet", ("ed", "es")),
        ("ACDC, `bbb`", "cardiac-bbb", ("ed", "es")),
        ("Sunnybrook, at ED", "sunnybrook-unet", ("ed",)),
        ("Children, at ED", "children-unet", ("ed",)),
    ):
        row: Row = {"hearts": label, "cases": len(trials[name])}
        for structure, column in (("lv", "LV"), ("myocardium", "myocardium"), ("rv", "RV")):
            row[column] = _dice(trials[name], {(structure, phase) for phase in phases}.__contains__)
        for key in (LVEF, LVEF._replace(structure="rv")):
            known = [trial for trial in trials[name] if key in trial.true_values]
            errors = [abs(trial.true_values[key] - trial.findings.values[key][0]) for trial in known]
            row[f"{key.structure.upper()}EF error"] = float(np.mean(errors)) if errors else None
        yield row


def _brain_accuracy(trials: Trials) -> Iterator[Row]:
    for label, name in {
        "BraTS, all four sequences": "brain-unet",
        "BraTS, T1c and FLAIR": "brain-unet-t1c-flair",
        "BraTS, FLAIR": "brain-unet-flair",
        "BraTS, T2": "brain-unet-t2",
        "BraTS, T1c": "brain-unet-t1c",
        "BraTS, `unet-crf`": "brain-unet-crf",
        "BraTS, `crf`": "brain-crf",
        "Low-grade gliomas, with skull": "lgg-unet",
        "Treated, with skull": "treated-unet",
    }.items():
        dice = {
            terms.label: _dice(trials[name], (part, None).__eq__) for part, terms in BRAIN.structures.items()
        }
        yield {"brains": label, "cases": len(trials[name])} | dice


def _heart_intervals(default: Sequence[HeldOut], acdc: Sequence[HeldOut]) -> Iterator[Row]:
    for usual, own in zip(_intervals(default), _intervals(acdc), strict=True):
        yield usual | {f"`acdc`: {column}": own[column] for column in ("coverage", "median width")}


def _intervals(tests: Sequence[HeldOut]) -> Iterator[Row]:
    rows = {(row["quantity"], row["intervals"]): row for row in figures.interval_rows(tests, LEVEL)}
    for quantity in dict.fromkeys(quantity for quantity, _ in rows):
        raw, ours = rows[quantity, "raw"], rows[quantity, "calibrated"]
        yield {
            "quantity": f"{quantity} ({ours['unit']})",
            "mean error": raw["mean_absolute_error"],
            "raw coverage": raw["coverage"],
            "coverage": ours["coverage"],
            "median width": ours["median_width"],
            "width / true value": ours["median_relative_width"],
        }


def _coverage(held_out: Mapping[str, Sequence[HeldOut]]) -> Iterator[Row]:
    """Sum up the calibrations of fewer sequences, and those of the CRF's perturbations, in one row each."""
    kinds: dict[str, list[list[Row]]] = {}
    for name, tests in held_out.items():
        kind = re.sub(r"-(t1|t2|flair).*", ", fewer sequences", re.sub(r"-(super)?voxel", "", name))
        kinds.setdefault(kind, []).append(figures.subgroup_rows(tests, LEVEL))
    for kind, tables in kinds.items():
        overall = [row["coverage"] for table in tables for row in table if row["subgroup"] == "all"]
        yield {
            "calibration": kind,
            "mean coverage": float(np.mean(overall)),
            "lowest coverage": min(overall),
            "lowest Holm p": min(row["p_holm"] for table in tables for row in table),
        }


def _after_surgery(test: HeldOut) -> HeldOut:
    findings = replace(test.trial.findings, post_operative=True)
    return replace(test, trial=replace(test.trial, findings=findings))


def _unfamiliar(
    trials: Mapping[str, Sequence[Trial]],
    clean: Mapping[str, Sequence[HeldOut]],
    degraded: Mapping[str, Sequence[HeldOut]],
    treated: Sequence[HeldOut],
) -> dict[str, Sequence[HeldOut]]:
    """Give trials a calibration that is not theirs."""

    def under(name: str, other: str) -> list[HeldOut]:
        folds = {test.trial.patient: test.calibrations for test in clean[other]}
        return [HeldOut(trial, folds[trial.patient]) for trial in trials[name]]

    return {
        "heart, degraded images": degraded["cardiac-unet"],
        "brain, degraded images": degraded["brain-unet"],
        "brain, marked as post-operative": list(map(_after_surgery, treated)),
        "heart, `bbb` from the calibration of `unet`": under("cardiac-bbb", "cardiac-unet"),
        "brain, `crf` from the calibration of `unet`": under("brain-crf", "brain-unet"),
        "brain, FLAIR from the calibration of all four": under("brain-unet-flair", "brain-unet"),
        "brain, T1c from the calibration of all four": under("brain-unet-t1c", "brain-unet"),
    }


def _estimated(label: str, tests: Sequence[HeldOut]) -> Row:
    rows = [row for row in figures.interval_rows(tests, LEVEL) if row["intervals"] == "estimated"]
    coverages = [row["coverage"] for row in rows]
    return {
        "what is unknown": label,
        "cases": max(row["cases"] for row in rows),
        "mean coverage": float(np.mean(coverages)),
        "lowest coverage": min(coverages),
    }


def _treated(tests: Sequence[HeldOut]) -> Row:
    key = Key("enhancing_tumor", None, "volume")
    return {"scans": len(tests), "coverage": coverage(tests), "median width (%)": median_width(tests, key)}


def _slices(runs: Sequence[Sequence[HeldOut]]) -> Iterator[Row]:
    columns = (
        "structure",
        "poor_share",
        "average_precision",
        "average_precision_of_paper_measure",
        "reviewed_share",
    )
    for row in (row for tests in runs for row in figures.slice_rows(tests) if row["criterion"] == "dice"):
        yield {column: row[column] for column in columns}


def _reliability(held_out: Sequence[HeldOut]) -> Iterator[Row]:
    rows = list(figures.reliability_rows(held_out))
    for name in dict.fromkeys(row["structure"] for row in rows):
        yield {"structure": name} | {
            row["probabilities"]: row["calibration_error"] for row in rows if row["structure"] == name
        }


def _studies(sets: Mapping[str, Sequence[HeldOut]]) -> Iterator[Row]:
    for label, tests in sets.items():
        row = next(figures.study_rows(tests))
        yield {
            "scans": label,
            "cases": row["cases"],
            "pass": row["passed_share"],
            "fail": float(np.mean([test.assessed().qc.verdict == "fail" for test in tests])),
            "first structure passes": float(
                np.mean([test.assessed().qc.structures[0].verdict == "pass" for test in tests])
            ),
            "poor among passing structures": row["poor_share_of_passed_structures"],
            "lowest Dice that passes": row["lowest_dice_passed"],
            "Spearman of risk and error": row["spearman_risk_error"],
        }
