"""Test `--model` on the folds that `Scripts.nnunet.train` made, and fill the validation page's table.

python -m Scripts.nnunet.measure WORK
"""

from functools import partial
from pathlib import Path

from Scripts.fit_masks.makers import cached
from Scripts.nnunet.train import TASKS
from SegmentationUncertaintyLib.assess.calibration.calibration import available_calibrations
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.workflows.evaluation.commands import unseen_cases
from SegmentationUncertaintyLib.workflows.evaluation.fitting import HeldOut, cross_validated, fit_calibration
from SegmentationUncertaintyLib.workflows.evaluation.nnunet_cases import with_model_labels
from SegmentationUncertaintyLib.workflows.evaluation.references import References
from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial, run_trials

LEVEL = 0.9
STUDIES = {"hippocampus": "mask", "cardiac": "cardiac"}


def model_of(work: Path, anatomy: str) -> Path:
    return next((work / "nnUNet_results" / TASKS[anatomy].dataset(anatomy)).iterdir())


def trials_of(study: Study, source: Path, model: Path) -> list[Trial]:
    cases, _, options = unseen_cases(study, source, Options(model=model))
    labels, options = with_model_labels(study, source, None, options)
    return run_trials(study, cases, options, References(study, cases, labels))


def tests_of(work: Path, anatomy: str) -> dict[str, list[HeldOut]]:
    study, model = study_named(STUDIES[anatomy]), model_of(work, anatomy)
    raw, table = work / "nnUNet_raw" / TASKS[anatomy].dataset(anatomy), work / f"{anatomy}-unseen.csv"
    trained, unseen, mirrored = (
        cached(work / "trials" / f"{anatomy}-{name}", partial(trials_of, study, *where))
        for name, where in (
            ("trained", (raw, model)),
            ("unseen", (table, model)),
            ("one", (table, model / "fold_0")),
        )
    )
    own, constant = (fit_calibration(trained, "", constant_width=each) for each in (False, True))
    shipped = available_calibrations(study, Options())
    return {
        "its own training cases": [HeldOut(trial, [own], constant) for trial in unseen],
        "other unseen patients": cross_validated(unseen),
        "the same, with one fold mirrored": cross_validated(mirrored),
        "nothing": [HeldOut(trial, shipped) for trial in unseen],
    }
