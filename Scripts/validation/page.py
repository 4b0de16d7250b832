"""The tables and plots of docs/validation.md. Each table stands between two comments that name it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from Scripts.validation.runs import RUNS
from SegmentationUncertaintyLib.evaluation import figures, plots
from SegmentationUncertaintyLib.evaluation.figures import Row
from SegmentationUncertaintyLib.evaluation.fitting import HeldOut, cross_validated
from SegmentationUncertaintyLib.evaluation.trial import Trial
from SegmentationUncertaintyLib.results.tables import markdown_table

DOCS = Path(__file__).resolve().parents[2] / "docs"
LEVEL = 0.9
DEFAULTS = ("cardiac-unet", "brain-unet")


def fill_tables(tables: Mapping[str, Sequence[Row]]) -> None:
    page = DOCS / "validation.md"
    text = page.read_text(encoding="utf-8")
    for name, rows in tables.items():
        before, _, after = re.split(rf"(<!-- {name} -->.*?<!-- end -->)", text, flags=re.DOTALL)
        text = f"{before}<!-- {name} -->\n{markdown_table(rows)}\n<!-- end -->{after}"
    page.write_text(text, encoding="utf-8")


def write_page(trials: Mapping[str, Sequence[Trial]]) -> None:
    held_out, degraded = {}, {}
    for name in (name for name, run in RUNS.items() if not run.degraded):
        both = cross_validated(trials[name], trials.get(f"{name}-degraded", ()))
        held_out[name], degraded[name] = both[: len(trials[name])], both[len(trials[name]) :]
    tuned_apart = {trial.case for trial in trials["brain-crf"]}
    shared = {
        name: [one for one in trials[name] if one.case in tuned_apart]
        for name in ("brain-unet", "brain-unet-crf")
    }

    fill_tables(
        {
            "heart accuracy": list(
                _accuracy({name: trials[name] for name in held_out if name.startswith("cardiac")})
            ),
            "brain accuracy": list(
                _accuracy({name: trials[name] for name in held_out if name.startswith("brain")})
            ),
            "same patients": list(_accuracy(shared)),
            "heart intervals": list(_intervals(held_out["cardiac-unet"])),
            "brain intervals": list(_intervals(held_out["brain-unet"])),
            "all intervals": [_coverage(name, one) for name, one in held_out.items()],
            "estimated ranges": list(_estimated(trials, held_out, degraded)),
            "subgroups": [row for name in DEFAULTS for row in _subgroups(name, held_out[name])],
            "reliability": [row for name in DEFAULTS for row in _reliability(held_out[name])],
            "slices": [row for name in DEFAULTS for row in figures.slice_rows(held_out[name])],
            "studies": list(_studies(held_out, degraded)),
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
    for name in DEFAULTS:
        pictures[f"{name}-coverage"] = plots.coverage_plot(held_out[name])
        pictures[f"{name}-reliability"] = plots.reliability_plot(held_out[name])
    pictures["cardiac-unet-review"] = plots.review_plot(held_out["cardiac-unet"])
    for name, figure in pictures.items():
        figure.savefig(DOCS / "images" / f"validation-{name}.png", dpi=85)


def _accuracy(runs: Mapping[str, Sequence[Trial]]) -> Iterator[Row]:
    for name, trials in runs.items():
        for row in figures.accuracy_rows(trials):
            yield {"run": name} | {
                key: value for key, value in row.items() if name.startswith("brain") or "absent" not in key
            }


def _intervals(held_out: Sequence[HeldOut]) -> Iterator[Row]:
    rows = {(row["quantity"], row["intervals"]): row for row in figures.interval_rows(held_out, LEVEL)}
    for quantity in dict.fromkeys(quantity for quantity, _ in rows):
        raw, ours, constant = (rows[quantity, kind] for kind in ("raw", "calibrated", "constant"))
        yield {
            "quantity": f"{quantity} ({ours['unit']})",
            "mean error": ours["mean_absolute_error"],
            "raw coverage": raw["coverage"],
            "coverage": ours["coverage"],
            "median width": ours["median_width"],
            "width / true value": ours["median_relative_width"],
            "constant width": constant["median_width"],
            "score / constant's": ours["interval_score"] / constant["interval_score"],
        }


def _coverage(name: str, held_out: Sequence[HeldOut]) -> Row:
    intervals, tests = list(_intervals(held_out)), figures.subgroup_rows(held_out, LEVEL)
    return {
        "run": name,
        "mean raw coverage": float(np.mean([row["raw coverage"] for row in intervals])),
        "mean coverage": float(np.mean([row["coverage"] for row in intervals])),
        "lowest coverage": min(row["coverage"] for row in intervals),
        "score / constant's": float(np.mean([row["score / constant's"] for row in intervals])),
        "tests": len(tests),
        "lowest Holm p": min(row["p_holm"] for row in tests),
    }


def _estimated(
    trials: Mapping[str, Sequence[Trial]],
    clean: Mapping[str, Sequence[HeldOut]],
    degraded: Mapping[str, Sequence[HeldOut]],
) -> Iterator[Row]:
    """Test the estimated ranges, by giving trials a calibration that is not theirs."""

    def under(name: str, other: str | None) -> list[HeldOut]:
        folds = {test.trial.patient: test.calibrations for test in clean[other]} if other else {}
        return [HeldOut(trial, folds.get(trial.patient, [])) for trial in trials[name]]

    for label, tests in {
        "heart, degraded images": degraded["cardiac-unet"],
        "brain, degraded images": degraded["brain-unet"],
        "heart, `bbb` from the calibration of `unet`": under("cardiac-bbb", "cardiac-unet"),
        "brain, `crf` from the calibration of `unet`": under("brain-crf", "brain-unet"),
        "brain, FLAIR from the calibration of all four": under("brain-unet-flair", "brain-unet"),
        "brain, T1c from the calibration of all four": under("brain-unet-t1c", "brain-unet"),
        "heart, no calibration": under("cardiac-unet", None),
        "brain, no calibration": under("brain-unet", None),
    }.items():
        rows = [row for row in figures.interval_rows(tests, LEVEL) if row["intervals"] == "estimated"]
        coverages = [row["coverage"] for row in rows]
        yield {
            "what is unknown": label,
            "cases": max(row["cases"] for row in rows),
            "mean coverage": float(np.mean(coverages)),
            "lowest coverage": min(coverages),
        }


def _subgroups(name: str, held_out: Sequence[HeldOut]) -> Iterator[Row]:
    tests = figures.subgroup_rows(held_out, LEVEL)
    for subgroup in dict.fromkeys(row["subgroup"] for row in tests if row["subgroup"] != "all"):
        rows = [row for row in tests if row["subgroup"] == subgroup]
        worst = min(rows, key=lambda row: row["p"])
        yield {
            "run": name,
            "subgroup": subgroup,
            "cases": worst["cases"],
            "mean coverage": float(np.mean([row["coverage"] for row in rows])),
            "worst quantity": worst["quantity"],
            "its coverage": worst["coverage"],
            "its Holm p": worst["p_holm"],
        }


def _reliability(held_out: Sequence[HeldOut]) -> Iterator[Row]:
    rows = list(figures.reliability_rows(held_out))
    for name in dict.fromkeys(row["structure"] for row in rows):
        yield {"structure": name} | {
            row["probabilities"]: row["calibration_error"] for row in rows if row["structure"] == name
        }


def _studies(
    clean: Mapping[str, Sequence[HeldOut]], degraded: Mapping[str, Sequence[HeldOut]]
) -> Iterator[Row]:
    for name in (*DEFAULTS, "cardiac-bbb", "brain-unet-crf", "brain-crf"):
        sets = {"clean": clean[name]}
        if degraded[name]:
            sets |= {"degraded": degraded[name], "both": [*clean[name], *degraded[name]]}
        for label, held_out in sets.items():
            yield {"run": name, "scans": label} | next(figures.study_rows(held_out))
