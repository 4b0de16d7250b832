"""The fallback: fitted on cases that are given a calibration that is not theirs, or none."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from Scripts.validation.hospitals import LEVEL
from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel, in_powers
from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.assess.truths.difficulty import extent_of
from SegmentationUncertaintyLib.assess.truths.fallback import FALLBACK_FILE, Fallback, shipped_fallback
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.quantities import VOLUME
from SegmentationUncertaintyLib.io.stored import json_text
from SegmentationUncertaintyLib.workflows.evaluation.fitting import FOLDS, HeldOut
from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial

POWER = 1 / 3
# Chosen, since weights that are fitted on one anatomy do not travel to the next. One mask's samples only
# follow the image's edges, and say less than a network's.
WEIGHTS = {"networks": {"disputed": 1.0, "outline": 1.0}, "masks": {"disputed": 0.3, "outline": 1.0}}
INFLATIONS = np.arange(1, 3.01, 0.1).round(1)

Kinds = Mapping[str, Sequence[HeldOut]]


def volume_errors(kind: str, parts: Iterable[tuple[Findings, Part, float]]) -> dict[str, ErrorModel]:
    """Return the fallback's error models, with that of `kind` fitted to parts and their true volumes."""
    features, errors = [], []
    for findings, part, true_ml in parts:
        extent = extent_of(findings, part)
        own = extent.features(findings.finest_spacing_mm)
        if any(own.values()):
            features.append(in_powers(extent.volume_ml, own, POWER))
            errors.append(true_ml**POWER - extent.volume_ml**POWER)
    model = ErrorModel.fit(features, np.array(errors), WEIGHTS[kind])
    return shipped_fallback().errors | {kind: replace(model, power=POWER)}


def write_fallback(fallback: Fallback) -> None:
    FALLBACK_FILE.write_text(json_text(fallback, indent=None), encoding="utf-8")
    shipped_fallback.cache_clear()


class FallbackFit:
    """The error model comes from `brains`, which err most. The inflation is the least that suits all."""

    def __init__(self, brains: Sequence[Trial], unfamiliar: Kinds) -> None:
        self._brains = brains
        self._held = {
            kind: [(test.trial.patient, held) for test in tests for held in _held(test)]
            for kind, tests in unfamiliar.items()
        }
        patients = sorted({test.trial.patient for tests in unfamiliar.values() for test in tests})
        self._by_patient: dict[str, Fallback] = {}
        for fold in range(FOLDS):
            self._by_patient |= dict.fromkeys(patients[fold::FOLDS], self.fitted(patients[fold::FOLDS]))

    def fitted(self, left_out: Sequence[str] = ()) -> Fallback:
        coverages = [
            np.mean([held for patient, held in rows if patient not in left_out], axis=0)
            for rows in self._held.values()
        ]
        enough = np.r_[np.min(coverages, axis=0)[:-1] >= LEVEL, True]
        parts = (
            (trial.findings, (key.structure, key.phase), true_ml)
            for trial in self._brains
            for key, true_ml in trial.true_values.items()
            if trial.patient not in left_out and key.quantity == VOLUME.name
        )
        return Fallback(float(INFLATIONS[enough.argmax()]), volume_errors("networks", parts))

    def blind(self, tests: Iterable[HeldOut]) -> list[HeldOut]:
        """Give each test a fallback that was fitted without its patient."""
        return [replace(test, fallback=self._by_patient.get(test.trial.patient)) for test in tests]


def _held(test: HeldOut) -> Iterable[np.ndarray]:
    """Yield, for each quantity with an estimated range, whether that holds at each of the inflations."""
    tried = [
        replace(test, fallback=replace(shipped_fallback(), inflation=each)) for each in INFLATIONS.tolist()
    ]
    truths = [each.truths(LEVEL) for each in tried]
    for key, true in test.trial.true_values.items():
        if truths[0].bases[key].reasons:
            lower, upper = np.transpose([each.quantities[key].bounds(LEVEL) for each in truths])
            yield (lower <= true) & (true <= upper)
