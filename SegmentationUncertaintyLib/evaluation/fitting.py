"""A calibration from trials, and what it makes of trials that it was not fitted on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from SegmentationUncertaintyLib.assessment import Assessment, assess
from SegmentationUncertaintyLib.calibration.calibration import Calibration
from SegmentationUncertaintyLib.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.calibration.difficulty import difficulty
from SegmentationUncertaintyLib.calibration.reliability import Reliability
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.evaluation.trial import Trial
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.quality.risk import RiskModel
from SegmentationUncertaintyLib.quantities import Key

FOLDS = 10
FEWEST_PATIENTS = 3
QUALITY_MARGIN = 1.3
# Blur is a ratio of edge strengths, and spans a much narrower range than the other measures.
QUALITY_MARGINS = {"blur": 1.08}


def fit_calibration(trials: Sequence[Trial], population: str, *, constant_width: bool = False) -> Calibration:
    """Fit on one case per patient. `constant_width` gives the baseline that ignores difficulty."""
    trials = list({trial.patient: trial for trial in reversed(trials)}.values())[::-1]
    for trial in trials:
        if _kind(trial) != _kind(trials[0]):
            raise InputError(
                f"Cases {trials[0].case} and {trial.case} cannot share a calibration: they "
                "differ in their inputs, or in being post-operative."
            )
    features, errors, bins, qualities = (defaultdict(list) for _ in range(4))  # type: ignore[var-annotated]
    for trial in trials:
        difficulties = difficulty(trial.findings)
        for key, true_value in trial.true_values.items():
            features[str(key)].append({"constant": 1.0} if constant_width else difficulties[key])
            errors[str(key)].append(true_value - trial.findings.values[key][0])
        for (name, _), counts in trial.bins.items():
            bins[name].append(counts)
        for name, value in trial.findings.image_quality.items():
            qualities[name].append(value)
    return Calibration(
        conditions=trials[0].conditions,
        post_operative=trials[0].findings.post_operative,
        population=population,
        patients=[trial.patient for trial in trials],
        errors={
            key: ErrorModel.fit(features[key], np.array(errors[key]))
            for key in features
            if len(features[key]) >= FEWEST_PATIENTS
        },
        reliability={name: Reliability.fit(counts) for name, counts in bins.items()},
        risk=RiskModel.fit(trials[0].findings.study, [(trial.findings, trial.truth) for trial in trials]),
        quality_limits={
            name: max(values) * QUALITY_MARGINS.get(name.split("/")[1], QUALITY_MARGIN)
            for name, values in qualities.items()
        },
    )


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A trial, and calibrations that never met its patient. `baseline` is one of constant width."""

    trial: Trial
    calibrations: Sequence[Calibration]
    baseline: Calibration | None = None

    def assessed(self, level: float = Options.level) -> Assessment:
        return assess(self.trial.findings, self.calibrations, level)

    def intervals(self, level: float, kind: str) -> dict[Key, tuple[float, float]]:
        """Return the bounds of one of `INTERVAL_KINDS`, for the quantities whose true value is known."""
        tested = self
        if kind == "constant":
            tested = replace(self, calibrations=[self.baseline] if self.baseline else [])
        known = {
            key: found
            for key, found in tested.assessed(level).measurements.items()
            if key in self.trial.true_values
        }
        if kind == "raw":
            return {key: (found.sample_lower or 0, found.sample_upper or 0) for key, found in known.items()}
        wanted = kind != "estimated"
        return {key: (found.lower, found.upper) for key, found in known.items() if found.calibrated == wanted}


def alike(trials: Sequence[Trial]) -> list[list[Trial]]:
    """Group the trials that can share a calibration."""
    groups = defaultdict(list)
    for trial in trials:
        groups[_kind(trial)].append(trial)
    return list(groups.values())


def cross_validated(trials: Sequence[Trial], others: Sequence[Trial] = ()) -> list[HeldOut]:
    """Test each trial on a calibration that is fitted wholly without its patient.

    `others`, such as degraded copies, are tested alike but never fitted on.
    """
    patients = list(dict.fromkeys(trial.patient for trial in trials))
    if len(patients) <= 2:
        return [HeldOut(trial, []) for trial in (*trials, *others)]
    fold_of = {patient: index % FOLDS for index, patient in enumerate(patients)}
    fitted = {}
    for fold in set(fold_of.values()):
        kept = [trial for trial in trials if fold_of[trial.patient] != fold]
        fitted[fold] = [fit_calibration(kept, "")], fit_calibration(kept, "", constant_width=True)
    return [HeldOut(trial, *fitted[fold_of[trial.patient]]) for trial in (*trials, *others)]


def _kind(trial: Trial) -> tuple[object, ...]:
    return *trial.conditions.inputs, trial.findings.post_operative
