"""A calibration from trials, and what it makes of trials that it was not fitted on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.calibration.calibration import Calibration
from SegmentationUncertaintyLib.calibration.conformal import ErrorModel, patients_needed
from SegmentationUncertaintyLib.calibration.difficulty import difficulty
from SegmentationUncertaintyLib.calibration.intervals import measurements
from SegmentationUncertaintyLib.calibration.reliability import Reliability
from SegmentationUncertaintyLib.catalogue import STUDIES
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.evaluation.trial import Trial
from SegmentationUncertaintyLib.measures.findings import Part
from SegmentationUncertaintyLib.measures.quantities import Key
from SegmentationUncertaintyLib.quality.risk import UNFITTED, Outlook, RiskModel
from SegmentationUncertaintyLib.quality.verdict import judge, unusual_image_flags
from SegmentationUncertaintyLib.results.summary import Measurement, Verdict

FOLDS = 10
TRAIT_MARGIN = 1.3
# Blur is a ratio of edge strengths, and spans a much narrower range than the other traits.
TRAIT_MARGINS = {"blur": 1.08}


def fit_calibration(trials: Sequence[Trial], population: str, *, constant_width: bool = False) -> Calibration:
    """Fit on one case per patient. `constant_width` gives the baseline that ignores difficulty."""
    trials = list({trial.patient: trial for trial in reversed(trials)}.values())[::-1]
    for trial in trials:
        if differences := trial.conditions.differences(trials[0].conditions):
            raise InputError(
                f"Cases {trials[0].case} and {trial.case} cannot share a calibration: {differences[0]}. "
                "Give every case the same inputs."
            )
    signs, errors, bins, traits = (defaultdict(list) for _ in range(4))  # type: ignore[var-annotated]
    for trial in trials:
        for key, one in difficulty(trial.findings).items():
            signs[str(key)].append({"constant": 1.0} if constant_width else one)
            errors[str(key)].append(trial.true_values[key] - trial.findings.quantities[key].value)
        for (name, _), counts in trial.bins.items():
            bins[name].append(counts)
        for name, value in trial.traits.items():
            traits[name].append(value)
    return Calibration(
        conditions=trials[0].conditions,
        population=population,
        patients=[trial.patient for trial in trials],
        errors={
            key: ErrorModel.fit(signs[key], np.array(errors[key])) for key in signs if len(signs[key]) > 1
        },
        reliability={name: Reliability.fit(counts) for name, counts in bins.items()},
        risk=RiskModel.fit(
            STUDIES[trials[0].conditions.study], [(one.findings, one.truth) for one in trials]
        ),
        trait_limits={
            name: max(values) * TRAIT_MARGINS.get(name.split("/")[1], TRAIT_MARGIN)
            for name, values in traits.items()
        },
    )


@dataclass(frozen=True, eq=False)
class Judged:
    """A trial, and a calibration that never met its patient, if there is one."""

    trial: Trial
    calibration: Calibration | None
    baseline: Calibration | None = None

    def intervals(self, level: float, kind: str) -> dict[Key, Measurement]:
        """Return the "raw", "calibrated" or "constant" bounds; none where too few patients support them."""
        if kind == "raw":
            return measurements(self.trial.findings, level, None)
        calibration = self.baseline if kind == "constant" else self.calibration
        if not calibration or len(calibration.patients) < patients_needed(level):
            return {}
        return {
            key: one
            for key, one in measurements(self.trial.findings, level, calibration).items()
            if one.calibrated
        }

    def quality(self) -> tuple[dict[Part, Outlook], Verdict, float]:
        study = STUDIES[self.trial.conditions.study]
        model = self.calibration.risk if self.calibration else UNFITTED
        outlooks = model.outlooks(study, self.trial.findings)
        exceeded = self.calibration.exceeded(self.trial.traits) if self.calibration else []
        flags = [*self.trial.flags, *unusual_image_flags(exceeded)]
        return outlooks, *judge(model.study_risk(study, outlooks), flags)


def cross_validated(trials: Sequence[Trial], others: Sequence[Trial] = ()) -> list[Judged]:
    """Judge each trial by a calibration that is fitted wholly without its patient.

    `others`, such as degraded copies, are judged alike but never fitted on.
    """
    patients = list(dict.fromkeys(trial.patient for trial in trials))
    if len(patients) <= 2:
        return [Judged(trial, None) for trial in (*trials, *others)]
    fold_of = {patient: index % FOLDS for index, patient in enumerate(patients)}
    fitted = {}
    for fold in set(fold_of.values()):
        kept = [trial for trial in trials if fold_of[trial.patient] != fold]
        fitted[fold] = fit_calibration(kept, ""), fit_calibration(kept, "", constant_width=True)
    return [Judged(trial, *fitted[fold_of[trial.patient]]) for trial in (*trials, *others)]
