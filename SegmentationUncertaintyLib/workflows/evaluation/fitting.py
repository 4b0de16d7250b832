"""A calibration from trials, and what it makes of trials that it was not fitted on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from SegmentationUncertaintyLib.assess.assessment import Assessment, assess, truths_of
from SegmentationUncertaintyLib.assess.calibration.calibration import Calibration
from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel, in_powers
from SegmentationUncertaintyLib.assess.calibration.reliability import Reliability
from SegmentationUncertaintyLib.assess.calibration.sites import without_offsets
from SegmentationUncertaintyLib.assess.calibration.usual_flags import usual_patches, usually_cut
from SegmentationUncertaintyLib.assess.quality.risk import RiskModel
from SegmentationUncertaintyLib.assess.truths.difficulty import difficulty
from SegmentationUncertaintyLib.assess.truths.draws import Truths
from SegmentationUncertaintyLib.assess.truths.fallback import Fallback
from SegmentationUncertaintyLib.core.declarations import SiteSpread
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.methods.kinds import NnUNet
from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial

FOLDS = 10
FEATURES = ("constant", "disputed", "boundary")
# A training case of an nnU-Net is run by the one fold that never saw it, which disputes with no other.
ONE_FOLD_FEATURES = ("constant", "hesitant", "boundary")
FEWEST_PATIENTS = 3
QUALITY_MARGIN = 1.3
# Blur is a ratio of edge strengths, and spans a much narrower range than the other measures.
QUALITY_MARGINS = {"blur": 1.08}


SIZE_MARGIN = 1.15
# From this many patients on, a site's own errors can say which features matter.
PATIENTS_FOR_WEIGHTS = 50


def fit_calibration(
    trials: Sequence[Trial],
    population: str,
    *,
    like: Sequence[Calibration] = (),
    constant_width: bool = False,
) -> Calibration:
    """Fit on one case per patient. With cases of several hospitals, it is meant to hold at another one.

    Parameters
    ----------
    like
        Calibrations of other patients. One of the same run lends a small site the weights of its features.
    constant_width
        Gives the baseline that ignores difficulty.
    """
    trials = list({trial.patient: trial for trial in reversed(trials)}.values())[::-1]
    for trial in trials:
        if _kind(trial) != _kind(trials[0]):
            raise InputError(
                f"Cases {trials[0].case} and {trial.case} cannot share a calibration: they "
                "differ in their inputs, or in being post-operative."
            )
    first = trials[0].findings
    bins, qualities, sizes_ml = (defaultdict(list) for _ in range(3))  # type: ignore[var-annotated]
    for trial in trials:
        for name, volume_ml in trial.findings.first_volumes_ml.items():
            if first.study.sizes_vary_little and volume_ml:
                sizes_ml[name].append(volume_ml)
        for (name, _), counts in trial.bins.items():
            bins[name].append(counts)
        for name, value in trial.findings.image_quality.items():
            qualities[name].append(value)
    return Calibration(
        conditions=trials[0].conditions,
        post_operative=trials[0].findings.post_operative,
        population=population,
        patients=[trial.patient for trial in trials],
        errors=dict(_error_models(trials, like, constant_width=constant_width)),
        reliability={name: Reliability.fit(counts) for name, counts in bins.items()},
        risk=RiskModel.fit(trials[0].findings.study, [(trial.findings, trial.truth) for trial in trials]),
        quality_limits={
            name: max(values) * QUALITY_MARGINS.get(name.split("/")[1], QUALITY_MARGIN)
            for name, values in qualities.items()
        },
        size_limits_ml={
            name: (min(volumes) / SIZE_MARGIN, max(volumes) * SIZE_MARGIN)
            for name, volumes in sizes_ml.items()
            if len(volumes) >= PATIENTS_FOR_WEIGHTS
        },
        removes_offset=len({trial.site for trial in trials}) == 1,
        usually_cut=usually_cut([trial.findings for trial in trials]),
        usual_patches=usual_patches([trial.findings.flags for trial in trials]),
    )


def _error_models(
    trials: Sequence[Trial], like: Sequence[Calibration], *, constant_width: bool
) -> Iterator[tuple[str, ErrorModel]]:
    study, several_sites = trials[0].findings.study, len({trial.site for trial in trials}) > 1
    power = 1 if constant_width else study.error_power
    lenders = [known for known in like if known.conditions == trials[0].conditions and not constant_width]
    is_one_fold = any(
        trial.conditions.method == NnUNet.name and np.unique(np.asarray(trial.findings.members)).size == 1
        for trial in trials
    )
    rows, names = defaultdict(list), ONE_FOLD_FEATURES if is_one_fold else FEATURES
    for trial in trials:
        difficulties = difficulty(trial.findings)
        for key, true_value in trial.true_values.items():
            value = float(trial.findings.values[key][0])
            features = in_powers(value, {name: difficulties[key][name] for name in names}, power)
            rows[key].append((features, true_value**power - value**power, trial.site))
    for key, own in rows.items():
        if len(own) < FEWEST_PATIENTS:
            continue
        features, errors, sites = zip(*own, strict=True)
        lent = (known.errors.get(str(key)) for known in lenders if len(own) < PATIENTS_FOR_WEIGHTS)
        weights = next((model.weights for model in lent if model and model.power == power), None)
        residuals, offset = np.array(errors), None
        if key.quantity in study.site_spreads or weights:
            published = study.site_spreads.get(key.quantity, SiteSpread("boundary", 0, 2))
            residuals, offset = without_offsets(
                features, residuals, sites, published, for_any_site=several_sites
            )
        model = ErrorModel.fit(
            [{"constant": 1.0}] * len(own) if constant_width else features, residuals, weights
        )
        yield str(key), replace(model, power=power, offset=offset)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A trial, and calibrations that never met its patient. `baseline` is one of constant width."""

    trial: Trial
    calibrations: Sequence[Calibration]
    baseline: Calibration | None = None
    fallback: Fallback | None = None

    def truths(self, level: float) -> Truths:
        return truths_of(self.trial.findings, self.calibrations, level, self.fallback)

    def assessed(self, level: float = Options.level) -> Assessment:
        return assess(self.trial.findings, self.calibrations, level, self.fallback)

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


def cross_validated(
    trials: Sequence[Trial], others: Sequence[Trial] = (), like: Sequence[Calibration] = ()
) -> list[HeldOut]:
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
        fitted[fold] = [fit_calibration(kept, "", like=like)], fit_calibration(kept, "", constant_width=True)
    return [HeldOut(trial, *fitted[fold_of[trial.patient]]) for trial in (*trials, *others)]


def _kind(trial: Trial) -> tuple[object, ...]:
    return *trial.conditions.inputs, trial.findings.post_operative
