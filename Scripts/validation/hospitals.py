"""How the intervals travel: to a hospital that was left out, and from a site's own twenty reports."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from SegmentationUncertaintyLib.assess.calibration.calibration import Calibration, Origin
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row
from SegmentationUncertaintyLib.workflows.evaluation.fitting import HeldOut, fit_calibration
from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial

LEVEL = 0.9
FEWEST_CASES = 3
REPORTS = 20
DRAWS = 10


def coverage(tests: Sequence[HeldOut], only: Key | None = None) -> float:
    """Return the share of true values within the bounds, without any allowance for a cut stack."""
    held = []
    for test in tests:
        findings = test.trial.findings
        bare = replace(findings, flags=[replace(flag, unseen=()) for flag in findings.flags])
        found = replace(test, trial=replace(test.trial, findings=bare)).assessed(LEVEL).measurements
        true_values = test.trial.true_values.items()
        held += [
            found[key].lower <= true <= found[key].upper for key, true in true_values if only in (None, key)
        ]
    return float(np.mean(held))


def median_width(tests: Sequence[HeldOut], key: Key) -> float:
    """Return that of the bounds as they are shown: in percent of the true value, unless that is one."""
    widths = []
    for test in tests:
        found = test.assessed(LEVEL).measurements[key]
        widths.append(
            (found.upper - found.lower) * (1 if found.unit == "%" else 100 / test.trial.true_values[key])
        )
    return float(np.median(widths))


def hospital_rows(
    tests: Sequence[HeldOut], key: Key, *, alone: bool, parts: Mapping[str, str]
) -> Iterator[Row]:
    """Test on patients left out, and then with the whole hospital left out. `parts` subdivides, by case."""
    trials, only = [test.trial for test in tests], key if alone else None
    for site in dict.fromkeys(trial.site for trial in trials):
        own = [test for test in tests if test.trial.site == site]
        patients = {test.trial.patient for test in own}
        others = fit_calibration([trial for trial in trials if trial.patient not in patients], "")
        for part in dict.fromkeys(["", *(parts.get(test.trial.case, "") for test in own)]):
            chosen = [test for test in own if part in ("", parts.get(test.trial.case))]
            if len(chosen) >= FEWEST_CASES:
                left_out = [HeldOut(test.trial, [replace(others, origin=Origin.SHIPPED)]) for test in chosen]
                yield {
                    "hospital": site + part,
                    "cases": len(chosen),
                    "coverage": coverage(chosen, only),
                    "median width": median_width(chosen, key),
                    "coverage, hospital left out": coverage(left_out, only),
                    "median width, left out": median_width(left_out, key),
                }


def report_rows(trials: Sequence[Trial], key: Key) -> Iterator[Row]:
    """Calibrate on a hospital's numbers alone, with the features' weights from the other hospitals."""
    rng = np.random.default_rng(0)
    for site in dict.fromkeys(trial.site for trial in trials):
        own = [trial for trial in trials if trial.site == site]
        lender: Calibration = fit_calibration([trial for trial in trials if trial.site != site], "")
        tests = []
        # A small hospital has few patients to spare, so it is drawn more often.
        for _ in range(max(DRAWS, 200 // (len(own) - REPORTS))):
            order = rng.permutation(len(own))
            reports = [replace(own[index], truth={}, bins={}, curves={}) for index in order[:REPORTS]]
            known = [fit_calibration(reports, "", like=[lender]), replace(lender, origin=Origin.SHIPPED)]
            tests += [HeldOut(own[index], known) for index in order[REPORTS:]]
        yield {"hospital": site, "coverage": coverage(tests), "median width": median_width(tests, key)}
