"""A calibration from trials, and what it makes of trials that it was not fitted on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from SegmentationUncertaintyLib.assessment import Assessment, assess
from SegmentationUncertaintyLib.calibration.bounds import measurements
from SegmentationUncertaintyLib.calibration.calibration import Calibration
from SegmentationUncertaintyLib.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.calibration.difficulty import difficulty
from SegmentationUncertaintyLib.calibration.reliability import Reliability
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.evaluation.trial import Trial
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.quality.risk import RiskModel
from SegmentationUncertaintyLib.quantities import Key
from SegmentationUncertaintyLib.results.summary import Measurement

FOLDS = 10
QUALITY_MARGIN = 1.3
# Blur is a ratio of edge strengths, and spans a much narrower range than the other measures.
QUALITY_MARGINS = {"blur": 1.08}


def fit_calibration(trials: Sequence[Trial], population: str, *, constant_width: bool = False) -> Calibration:
    """Fit on one case per patient. `constant_width` gives the baseline that ignores difficulty."""
    trials = list({trial.patient: trial for trial in reversed(trials)}.values())[::-1]
    for trial in trials:
        if differences := trial.conditions.differences(trials[0].conditions):
            raise InputError(
                f"Cases {trials[0].case} and {trial.case} cannot share a calibration: {differences[0]}. "
                "Give every case the same inputs."
            )
    features, errors, bins, qualities = (defaultdict(list) for _ in range(4))  # type: ignore[var-annotated]
    for trial in trials:
        for key, own in difficulty(trial.findings).items():
            features[str(key)].append({"constant": 1.0} if constant_width else own)
            errors[str(key)].append(trial.true_values[key] - trial.findings.values[key][0])
        for (name, _), counts in trial.bins.items():
            bins[name].append(counts)
        for name, value in trial.findings.image_quality.items():
            qualities[name].append(value)
    return Calibration(
        conditions=trials[0].conditions,
        population=population,
        patients=[trial.patient for trial in trials],
        errors={
            key: ErrorModel.fit(features[key], np.array(errors[key]))
            for key in features
            if len(features[key]) > 1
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
    """A trial, and a calibration that never met its patient, if there is one."""

    trial: Trial
    calibration: Calibration | None
    baseline: Calibration | None = None

    def assessed(self, level: float = Options.level) -> Assessment:
        return assess(self.trial.findings, [self.calibration] if self.calibration else [], level)

    def intervals(self, level: float, kind: str) -> dict[Key, Measurement]:
        """Return the "raw", "calibrated" or "constant" bounds; the last two only where a user gets them."""
        if kind == "raw":
            return measurements(self.trial.findings, level, None)
        tested = replace(self, calibration=self.baseline) if kind == "constant" else self
        return {key: found for key, found in tested.assessed(level).measurements.items() if found.calibrated}


def cross_validated(trials: Sequence[Trial], others: Sequence[Trial] = ()) -> list[HeldOut]:
    """Test each trial by a calibration that is fitted wholly without its patient.

    `others`, such as degraded copies, are tested alike but never fitted on.
    """
    patients = list(dict.fromkeys(trial.patient for trial in trials))
    if len(patients) <= 2:
        return [HeldOut(trial, None) for trial in (*trials, *others)]
    fold_of = {patient: index % FOLDS for index, patient in enumerate(patients)}
    fitted = {}
    for fold in set(fold_of.values()):
        kept = [trial for trial in trials if fold_of[trial.patient] != fold]
        fitted[fold] = fit_calibration(kept, ""), fit_calibration(kept, "", constant_width=True)
    return [HeldOut(trial, *fitted[fold_of[trial.patient]]) for trial in (*trials, *others)]
