"""The evidence in numbers: one function per table, each returning its rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import bdtr

from SegmentationUncertaintyLib.assess.calibration.reliability import capped
from SegmentationUncertaintyLib.assess.quality.risk import true_outcomes
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.workflows.evaluation.fitting import HeldOut
from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial, precisions_by_rank

Row = dict[str, Any]
INTERVAL_KINDS = ("raw", "calibrated", "constant", "estimated")
SIZE_THIRDS = ("smallest third", "middle third", "largest third")
LEAST_SUBGROUP = 20
TOLERATED_POOR_SHARE = 0.05


def structure_names(trials: Sequence[Trial]) -> list[str]:
    return list(dict.fromkeys(name for trial in trials for name, _ in trial.truth))


def case_rows(held_out: Sequence[HeldOut]) -> Iterator[Row]:
    for test in held_out:
        qc = test.assessed().qc
        row = {
            "case": test.trial.case,
            "group": test.trial.group,
            "verdict": str(qc.verdict),
            "risk": qc.risk,
        }
        row |= {"mean_dice": test.trial.mean_dice, "log_likelihood": test.trial.log_likelihood}
        yield row | {
            f"dice {Key(*part, '')}": float(truth.dice[-1]) for part, truth in test.trial.truth.items()
        }


def accuracy_rows(trials: Sequence[Trial]) -> Iterator[Row]:
    """Average over the cases and phases that have the structure, and count the others apart."""
    for name in structure_names(trials):
        parts = [(trial, part) for trial in trials for part in trial.truth if part[0] == name]
        present = [(trial.truth[part], trial.curves[part]) for trial, part in parts if part in trial.curves]
        invented_ml = [trial.truth[part].volume_ml[-1] for trial, part in parts if part not in trial.curves]
        yield {
            "structure": name,
            "present": len(present),
            "dice": _mean([truth.dice[-1] for truth, _ in present]),
            "assd_mm": _mean([truth.assd_mm[-1] for truth, _ in present]),
            "average_precision": _mean([curve.average_precision for _, curve in present]),
            "absent": len(invented_ml),
            "found_where_absent_ml": _mean(invented_ml),
        }


def interval_table(
    held_out: Sequence[HeldOut], level: float, kind: str
) -> dict[Key, list[tuple[Trial, np.ndarray]]]:
    """Return, per quantity, each trial with its value, lower bound, upper bound and true value."""
    table = defaultdict(list)
    for test in held_out:
        trial = test.trial
        for key, bounds in test.intervals(level, kind).items():
            table[key].append(
                (trial, np.array([trial.findings.values[key][0], *bounds, trial.true_values[key]]))
            )
    return table


def interval_scores(lower: np.ndarray, upper: np.ndarray, true: np.ndarray, level: float) -> np.ndarray:
    """Return the width, plus 2 / (1 - level) times any miss (Gneiting and Raftery 2007)."""
    return upper - lower + 2 / (1 - level) * np.abs(true - np.clip(true, lower, upper))


def interval_rows(held_out: Sequence[HeldOut], level: float) -> Iterator[Row]:
    for kind in INTERVAL_KINDS:
        for key, entries in interval_table(held_out, level, kind).items():
            value, lower, upper, true = np.transpose([numbers for _, numbers in entries])
            yield {
                "quantity": str(key),
                "unit": entries[0][0].findings.study.quantity(key).unit,
                "intervals": kind,
                "cases": len(true),
                "mean_absolute_error": _mean(np.abs(true - value)),
                "coverage": _mean((lower <= true) & (true <= upper)),
                "median_width": float(np.median(upper - lower)),
                "median_relative_width": float(np.median((upper - lower)[true > 0] / true[true > 0]))
                if (true > 0).any()
                else None,
                "interval_score": _mean(interval_scores(lower, upper, true, level)),
            }


def subgroup_rows(held_out: Sequence[HeldOut], level: float) -> list[Row]:
    """Test the calibrated coverage overall, by group and by true size, where there are enough patients."""
    rows: list[Row] = []
    for key, entries in interval_table(held_out, level, "calibrated").items():
        _, lower, upper, true = np.transpose([numbers for _, numbers in entries])
        held = (lower <= true) & (true <= upper)
        groups = np.array([trial.group for trial, _ in entries])
        thirds = true.argsort(kind="stable").argsort() * 3 // len(true)
        subsets = {"all": np.ones(len(true), bool)}
        subsets |= {name: groups == name for name in sorted(set(groups.tolist()) - {""})}
        subsets |= {name: thirds == index for index, name in enumerate(SIZE_THIRDS)}
        for name, subset in subsets.items():
            if name == "all" or subset.sum() >= LEAST_SUBGROUP:
                count, hits = int(subset.sum()), int(held[subset].sum())
                rows.append(
                    {
                        "quantity": str(key),
                        "subgroup": name,
                        "cases": count,
                        "coverage": hits / count,
                        "p": float(bdtr(hits, count, level)),
                    }
                )
    for row, adjusted in zip(rows, holm([row["p"] for row in rows]), strict=True):
        row["p_holm"] = adjusted
    return rows


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def slice_scores(held_out: Sequence[HeldOut]) -> dict[tuple[str, str], np.ndarray]:
    """Return, per structure and criterion, rows of: poor, our risk, and the paper's measure as a risk.

    Slices that are blank in both the estimate and the reference are left out.
    """
    tables = defaultdict(list)
    for test in held_out:
        study, estimates = test.trial.findings.study, test.assessed().estimates
        for part, truth in test.trial.truth.items():
            found, estimate = test.trial.findings.agreements[part], estimates[part]
            indices = truth.indices[(truth.volume_ml + truth.presence)[:-1] > 0]
            _, low_dice, high_assd, _ = true_outcomes(study, truth, indices).T
            for criterion, poor, risk, paper in (
                ("dice", low_dice, estimate.low_dice, 1 - found.dice),
                ("assd", high_assd, estimate.high_assd, found.assd_mm),
            ):
                columns = [poor, found.at(indices, risk, blank=0), found.at(indices, paper, blank=0)]
                tables[part[0], criterion].append(np.transpose(columns)[:-1])
    return {key: np.vstack(parts) for key, parts in tables.items()}


def poor_remaining(poor: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Return the poor slices that remain after reviewing 0, 1, ... of the riskiest."""
    return poor.sum() - np.r_[0, np.cumsum(poor[np.argsort(-risk, kind="stable")])]


def slice_rows(held_out: Sequence[HeldOut]) -> Iterator[Row]:
    for (name, criterion), table in slice_scores(held_out).items():
        poor, risk, paper = table[:, 0] > 0, table[:, 1], table[:, 2]
        reviewed, ideal = (
            int(np.argmax(poor_remaining(poor, order) <= TOLERATED_POOR_SHARE * len(poor)))
            for order in (risk, 1.0 * poor)
        )
        yield {
            "structure": name,
            "criterion": criterion,
            "slices": len(poor),
            "poor_share": _mean(poor),
            "average_precision": _mean(precisions_by_rank(risk, poor)),
            "average_precision_of_paper_measure": _mean(precisions_by_rank(paper, poor)),
            "reviewed_share": reviewed / max(len(poor), 1),
            "reviewed_over_ideal": reviewed / ideal if ideal else None,
        }


def reliability_curves(held_out: Sequence[HeldOut], name: str) -> dict[str, np.ndarray]:
    """Return the voxels, mean stated probability and observed share per bin, raw and calibrated."""
    totals: dict[str, Any] = defaultdict(float)
    cases = [(test, bins) for test in held_out for part, bins in test.trial.bins.items() if part[0] == name]
    for (test, _), (counts, sums, true) in zip(cases, capped([bins for _, bins in cases]), strict=True):
        totals["raw"] += np.array([counts, sums, true])
        if curve := test.assessed().reliability.get(name):
            stated = curve.apply(sums / np.where(counts, counts, 1))
            totals["calibrated"] += np.array([counts, stated * counts, true])
    curves = {}
    for kind, total in totals.items():
        counts, sums, true = total[:, total[0] > 0]
        curves[kind] = np.array([counts, sums / counts, true / counts])
    return curves


def reliability_rows(held_out: Sequence[HeldOut]) -> Iterator[Row]:
    """The calibration error is the mean gap between stated and observed, over voxels stated at 5 to 95%."""
    for name in structure_names([test.trial for test in held_out]):
        for kind, (counts, stated, observed) in reliability_curves(held_out, name).items():
            weights = counts * (np.abs(stated - 0.5) <= 0.45)
            error = float(np.average(np.abs(stated - observed), weights=weights)) if weights.any() else None
            yield {"structure": name, "probabilities": kind, "calibration_error": error}


def study_rows(held_out: Sequence[HeldOut]) -> Iterator[Row]:
    from scipy.stats import spearmanr

    rows = list(case_rows(held_out))
    drawn = [row for row in rows if row["mean_dice"] is not None]
    dice, risk = (np.array([row[column] for row in drawn]) for column in ("mean_dice", "risk"))
    passed = np.array([row["verdict"] == "pass" for row in drawn], bool)
    yield {
        "cases": len(rows),
        "log_likelihood": _mean([row["log_likelihood"] for row in drawn]),
        "passed_share": _mean([row["verdict"] == "pass" for row in rows]),
        "poor_share_of_passed_structures": _mean([poor for test in held_out for poor in _passed_poor(test)]),
        "lowest_dice_passed": float(dice[passed].min()) if passed.any() else None,
        "spearman_risk_error": float(spearmanr(risk, 1 - dice).statistic)
        if drawn and np.ptp(risk) and np.ptp(dice)
        else None,
    }


def _passed_poor(test: HeldOut) -> Iterator[bool]:
    """Say, of each structure that passed in each phase, whether it is poor."""
    trial = test.trial
    for quality in test.assessed().qc.structures:
        if quality.verdict == "pass" and (
            truth := trial.truth.get(part := (quality.structure, quality.phase))
        ):
            wrong_ml = (1 - truth.dice[-1]) * (quality.volume_ml + trial.true_values[Key(*part, "volume")])
            yield truth.dice[-1] < trial.findings.study.poor_dice and wrong_ml > trial.findings.negligible_ml


def _mean(values: Any) -> float | None:
    return float(np.mean(values)) if len(values) else None
