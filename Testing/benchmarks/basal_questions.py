"""What answering the questions gains: `python -m Testing.benchmarks.basal_questions ../shared/data/cardiac`.

Each heart is predicted by the members that never saw it, and its reference gives the answers.
"""

import sys
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.assess.assessment import assess
from SegmentationUncertaintyLib.assess.measures.findings import measure
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.studies.cardiac import STUDY
from SegmentationUncertaintyLib.workflows.correction.update import _corrected
from SegmentationUncertaintyLib.workflows.evaluation.fitting import fit_calibration
from SegmentationUncertaintyLib.workflows.evaluation.trial import compare, sample_unseen

FOLDS = 5
EJECTIONS = [Key(name, None, "ejection_fraction") for name in ("lv", "rv")]


def answered_trial(case):
    """Return the trial, and the findings once its questions are answered."""
    prediction = sample_unseen(STUDY, case, Options())
    references = {
        (name, phase): np.isin(read_image(path).voxels, values)
        for phase, path in case.references.items()
        for name, values in STUDY.labels.items()
    }
    answers = []
    for fork in STUDY.questions(prediction):
        question = fork.question
        drawn = references[question.structure, question.phase].take(question.slice - 1, prediction.slice_axis)
        answers.append(fork.answers[drawn.sum() > fork.answers[True].masks[question.structure].sum() / 2])
    trial = compare(case, prediction, references)
    return trial, measure(_corrected(prediction, {}, [], answers, {})) if answers else trial.findings


def print_errors(title, pairs):
    print(f"{title}: {np.mean([len(trial.findings.questions) for trial, _ in pairs]):.2f} questions a heart")
    for key in EJECTIONS:
        errors = [
            [abs(findings.values[key][0] - trial.true_values[key]) for findings in (trial.findings, answered)]
            for trial, answered in pairs
        ]
        print("  {} error: {:.2f} before, {:.2f} after".format(key, *np.mean(errors, axis=0)))


def print_intervals(pairs):
    """Of the ejection fractions that were asked about, under calibrations on other, unanswered hearts."""
    rows = {"before": [], "after": []}
    for fold in range(FOLDS):
        others = [trial for index, (trial, _) in enumerate(pairs) if index % FOLDS != fold]
        calibration = fit_calibration(others, "the other folds")
        for trial, answered in pairs[fold::FOLDS]:
            for when, findings in zip(rows, (trial.findings, answered), strict=True):
                measured = assess(findings, [calibration], 0.9).measurements
                for key in {question.key for question in trial.findings.questions}:
                    lower, upper = measured[key].lower, measured[key].upper
                    rows[when].append((lower <= trial.true_values[key] <= upper, upper - lower))
    for when, held in rows.items():
        covered, widths = np.transpose(held)
        print(
            f"{when}: {covered.sum():.0f} of {len(held)} intervals held, median width {np.median(widths):.1f}"
        )


if __name__ == "__main__":
    pairs = [answered_trial(case) for case in find_cases(STUDY, Path(sys.argv[1]))]
    print_errors("Every second heart, on which the thresholds were set", pairs[::2])
    print_errors("The others", pairs[1::2])
    print_errors("All", pairs)
    print_intervals(pairs)
