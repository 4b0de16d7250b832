"""`calibrate` and `evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.calibration.calibration import available_calibrations, nearest
from SegmentationUncertaintyLib.calibration.conformal import patients_needed
from SegmentationUncertaintyLib.cases.case import Case
from SegmentationUncertaintyLib.catalogue import study_named
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.evaluation import figures
from SegmentationUncertaintyLib.evaluation.figures import Row
from SegmentationUncertaintyLib.evaluation.fitting import HeldOut, cross_validated, fit_calibration
from SegmentationUncertaintyLib.evaluation.references import Labels, labelled_cases
from SegmentationUncertaintyLib.evaluation.trial import Trial, run_trials
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.progress import Progress, portion, silent
from SegmentationUncertaintyLib.results.folder import Output, check_destination, staged
from SegmentationUncertaintyLib.results.tables import write_table
from SegmentationUncertaintyLib.study import Study
from SegmentationUncertaintyLib.unet.description import read_description

CALIBRATION_FILE = "calibration.json"
Tables = dict[str, list[Row]]


def calibrate(
    study: str,
    source: Path | str,
    *,
    out: Path | str,
    labels: Labels | None = None,
    population: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Tables:
    """Fit a calibration to labelled cases, drawn at random from those that it is to serve.

    Parameters
    ----------
    source
        A cohort table or folder whose cases have reference segmentations.
    labels
        Each structure's values in the label maps, if not the usual ones.
    population
        Who the patients are, as every report will say.
    options
        The fields of `Options`. The calibration holds for these settings only.

    Returns
    -------
    The tables that are written beside the calibration. They are cross-validated by patient.
    """
    kind, chosen = study_named(study), Options(**options)
    cases = unseen_cases(kind, Path(source), chosen)
    read = [source, chosen.model, chosen.calibration, *(path for case in cases for path in case.paths)]
    check_destination(Path(out), Output.CALIBRATION, overwrite=overwrite, inputs=read)
    patients, needed = len({case.patient for case in cases}), patients_needed(chosen.level)
    if patients < needed:
        raise InputError(
            f"{source} has {patients} patients that the method has not seen, and {100 * chosen.level:g}% "
            f"intervals need at least {needed}. Add cases: 40 or more give stable widths."
        )
    trials = run_trials(kind, cases, chosen, labels, portion(progress, 0, 0.95))
    calibration = fit_calibration(trials, population or f"{patients} of this site's own patients")
    with staged(Path(out), Output.CALIBRATION, overwrite=overwrite, inputs=read) as folder:
        (folder / CALIBRATION_FILE).write_text(calibration.to_json(), encoding="utf-8")
        return write_evidence(cross_validated(trials), chosen.level, folder)


def evaluate(
    study: str,
    source: Path | str,
    *,
    out: Path | str,
    labels: Labels | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Tables:
    """Measure accuracy, coverage and quality control on labelled cases. The arguments are `calibrate`'s.

    The calibration that a run would use is tested as it is, unless it was fitted on some of these patients
    or there is none. Then calibrations are fitted and tested on different folds of them.
    """
    kind, chosen = study_named(study), Options(**options)
    cases = unseen_cases(kind, Path(source), chosen)
    read = [source, chosen.model, chosen.calibration, *(path for case in cases for path in case.paths)]
    check_destination(Path(out), Output.EVALUATION, overwrite=overwrite, inputs=read)
    calibrations = available_calibrations(chosen)
    trials = run_trials(kind, cases, chosen, labels, portion(progress, 0, 0.95))
    held_out = [HeldOut(trial, nearest(calibrations, trial.conditions)) for trial in trials]
    if not all(_is_fair_test(one) for one in held_out):
        held_out = _cross_validated_by_conditions(trials)
    with staged(Path(out), Output.EVALUATION, overwrite=overwrite, inputs=read) as folder:
        return write_evidence(held_out, chosen.level, folder)


def unseen_cases(study: Study, source: Path, options: Options) -> list[Case]:
    """Return the labelled cases, less any that the whole method was trained or tuned on."""
    method = study.method(options)
    cases = labelled_cases(study, source, for_network=method.uses_model)
    if folder := method.model_folder(options):
        description = read_description(folder)
        cases = [case for case in cases if description.members_blind_to(case.patient)]
    elif method.tuned_on:
        cases = [
            case for case in cases if case.name not in method.tuned_on.read_text(encoding="utf-8").split()
        ]
    if not cases:
        raise InputError(f"The method was trained or tuned on every case of {source}. Give other patients.")
    return cases


def write_evidence(held_out: Sequence[HeldOut], level: float, folder: Path) -> Tables:
    from SegmentationUncertaintyLib.evaluation import plots

    trials = [one.trial for one in held_out]
    tables = evidence_tables(held_out, level)
    for name, rows in tables.items():
        write_table(
            folder / f"{name}.csv", rows, list(dict.fromkeys(column for row in rows for column in row))
        )
    for name, figure in {
        "precision_recall": plots.precision_recall_plot({trials[0].conditions.method: trials}),
        "coverage": plots.coverage_plot(held_out),
        "reliability": plots.reliability_plot(held_out),
        "review": plots.review_plot(held_out),
    }.items():
        figure.savefig(folder / f"{name}.png", dpi=100)
    return tables


def evidence_tables(held_out: Sequence[HeldOut], level: float) -> Tables:
    return {
        "accuracy": list(figures.accuracy_rows([one.trial for one in held_out])),
        "intervals": list(figures.interval_rows(held_out, level)),
        "subgroups": figures.subgroup_rows(held_out, level),
        "reliability": list(figures.reliability_rows(held_out)),
        "slices": list(figures.slice_rows(held_out)),
        "studies": list(figures.study_rows(held_out)),
        "cases": list(figures.case_rows(held_out)),
    }


def _is_fair_test(held_out: HeldOut) -> bool:
    calibration, trial = held_out.calibration, held_out.trial
    return bool(
        calibration
        and not trial.conditions.differences(calibration.conditions)
        and trial.patient not in calibration.patients
    )


def _cross_validated_by_conditions(trials: Sequence[Trial]) -> list[HeldOut]:
    by_inputs: dict[tuple[str, ...], list[Trial]] = {}
    for trial in trials:
        by_inputs.setdefault(tuple(trial.conditions.inputs), []).append(trial)
    return [one for alike in by_inputs.values() for one in cross_validated(alike)]
