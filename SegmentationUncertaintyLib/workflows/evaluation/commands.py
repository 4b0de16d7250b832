"""`calibrate` and `evaluate`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.assess.calibration.calibration import (
    Calibration,
    Origin,
    available_calibrations,
    calibration_folders,
    with_calibrated_count,
)
from SegmentationUncertaintyLib.assess.calibration.conformal import patients_needed
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.options import Labels, Options
from SegmentationUncertaintyLib.core.progress import Progress, portion, silent
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case, naming
from SegmentationUncertaintyLib.io.cases.columns import own_arguments
from SegmentationUncertaintyLib.io.input_files import regrouped
from SegmentationUncertaintyLib.io.results.folder import Output, check_destination, staged
from SegmentationUncertaintyLib.io.results.tables import write_table
from SegmentationUncertaintyLib.methods.kinds import NnUNet
from SegmentationUncertaintyLib.methods.nnunet.folder import read_trained
from SegmentationUncertaintyLib.methods.unet.description import read_description
from SegmentationUncertaintyLib.workflows.evaluation import figures
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row
from SegmentationUncertaintyLib.workflows.evaluation.fitting import (
    HeldOut,
    alike,
    cross_validated,
    fit_calibration,
)
from SegmentationUncertaintyLib.workflows.evaluation.independence import require_independent
from SegmentationUncertaintyLib.workflows.evaluation.nnunet_cases import blind_cases, with_model_labels
from SegmentationUncertaintyLib.workflows.evaluation.patients import (
    Fingerprints,
    fingerprints_of,
    known_as,
    renamed_for,
    write_register,
)
from SegmentationUncertaintyLib.workflows.evaluation.ranges import change_rows, lesion_rows
from SegmentationUncertaintyLib.workflows.evaluation.references import (
    References,
    labelled_cases,
    listed_cases,
)
from SegmentationUncertaintyLib.workflows.evaluation.reported import require_comparable
from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial, run_trials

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

    It covers the structures that were drawn. Post-operative cases get one of their own.

    Parameters
    ----------
    source
        A cohort table or folder whose cases have reference segmentations, or reported numbers.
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
    kind, chosen, destination = study_named(study), Options(**options), Output.CALIBRATION
    cases, fingerprints, chosen = unseen_cases(kind, Path(source), chosen)
    if kind.method(chosen).reads_labels:
        labels, chosen = with_model_labels(kind, Path(source), labels, chosen)
    read = [source, chosen.model, chosen.calibration, *(path for case in cases for path in case.paths)]
    check_destination(Path(out), destination, overwrite=overwrite, inputs=read)
    references = References(kind, cases, labels)
    like = available_calibrations(kind, replace(chosen, calibration=None))
    _require_enough(kind, cases, chosen, source)
    trials = run_trials(kind, cases, chosen, references, portion(progress, 0, 0.95))
    require_independent(trials)
    require_comparable(trials)
    with staged(Path(out), destination, overwrite=overwrite, inputs=read) as folder:
        write_calibrations(trials, population or "{} of this site's own patients", folder, like)
        write_register(cases, fingerprints, folder)
        return write_evidence(_refitted(trials, like), chosen.level, folder)


def evaluate(
    study: str,
    source: Path | str,
    *,
    out: Path | str,
    labels: Labels | None = None,
    refit: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Tables:
    """Measure accuracy, coverage and quality control on labelled cases. The arguments are `calibrate`'s.

    The bounds that a run would give are tested, on the patients that its calibration has not met. With
    `refit`, calibrations are instead fitted and tested on different folds of all the patients.
    """
    kind, chosen, destination = study_named(study), Options(**options), Output.EVALUATION
    cases, fingerprints, chosen = unseen_cases(kind, Path(source), chosen)
    if kind.method(chosen).reads_labels:
        labels, chosen = with_model_labels(kind, Path(source), labels, chosen)
    read = [source, chosen.model, chosen.calibration, *(path for case in cases for path in case.paths)]
    check_destination(Path(out), destination, overwrite=overwrite, inputs=read)
    references = References(kind, cases, labels)
    calibrations = available_calibrations(kind, chosen)
    chosen = with_calibrated_count(kind, chosen, calibrations)
    met = set() if refit else _met_by(kind, calibrations, cases, fingerprints, chosen)
    if len(met) == len(cases):
        raise InputError(
            f"The calibration was fitted on every patient of {source}, so they cannot test it. Give other "
            "patients, or give --refit to fit and test calibrations on different folds of these."
        )
    new = [case for case in cases if case.name not in met]
    trials = run_trials(kind, new, chosen, references, portion(progress, 0, 0.95))
    require_independent(trials)
    require_comparable(trials)
    held_out = _refitted(trials) if refit else [HeldOut(trial, calibrations) for trial in trials]
    with staged(Path(out), destination, overwrite=overwrite, inputs=read) as folder:
        return write_evidence(held_out, chosen.level, folder, left_out=len(met))


def unseen_cases(study: Study, source: Path, options: Options) -> tuple[list[Case], Fingerprints, Options]:
    """Return the labelled cases, less any that the whole method was trained or tuned on.

    The options then name the method, if the cases call for one.
    """
    cases = listed_cases(study, source)
    for case in cases:
        options = study.options_for(options, regrouped(case.inputs))
    method = study.method(options)
    cases = labelled_cases(
        study, cases, for_network=method.uses_model, or_numbers=True, pooled=method.pools_masks
    )
    fingerprints = fingerprints_of(study, cases)
    if isinstance(method, NnUNet):
        cases = blind_cases(read_trained(method.model_folder(options)), cases, source)
    elif folder := method.model_folder(options):
        description = read_description(folder)
        cases = renamed_for(folder, cases, fingerprints, description.folds[0].patients)
        cases = [case for case in cases if description.members_blind_to(case.patient)]
    elif method.tuned_on:
        tuned_on = method.tuned_on.read_text(encoding="utf-8").split()
        ids = known_as(cases, fingerprints, method.tuned_on.parent)
        cases = [case for case in cases if ids[case.name] not in tuned_on]
    if not cases:
        raise InputError(f"The method was trained or tuned on every case of {source}. Give other patients.")
    return cases, fingerprints, options


def write_calibrations(
    trials: Sequence[Trial], population: str, folder: Path, like: Sequence[Calibration] = ()
) -> None:
    """Fit one to each kind of case. "{}" in `population` stands for the number of its patients."""
    for number, group in enumerate(sorted(alike(trials), key=len, reverse=True)):
        patients = len({trial.patient for trial in group})
        text = fit_calibration(group, population.replace("{}", str(patients)), like=like).to_json()
        (folder / f"calibration{f'-{number + 1}' if number else ''}.json").write_text(text, encoding="utf-8")


def write_evidence(held_out: Sequence[HeldOut], level: float, folder: Path, left_out: int = 0) -> Tables:
    from SegmentationUncertaintyLib.workflows.evaluation import plots

    trials = [test.trial for test in held_out]
    tables = evidence_tables(held_out, level)
    tables["studies"][0]["left_out_as_calibration_cases"] = left_out
    for name, rows in tables.items():
        if rows:
            write_table(folder / f"{name}.csv", rows)
    pictures = {"coverage": plots.coverage_plot(held_out)}
    if tables["accuracy"]:
        pictures |= {
            "precision_recall": plots.precision_recall_plot({trials[0].conditions.method: trials}),
            "reliability": plots.reliability_plot(held_out),
            "review": plots.review_plot(held_out),
        }
    for name, figure in pictures.items():
        figure.savefig(folder / f"{name}.png", dpi=100)
    return tables


def evidence_tables(held_out: Sequence[HeldOut], level: float) -> Tables:
    return {
        "accuracy": list(figures.accuracy_rows([test.trial for test in held_out])),
        "intervals": list(figures.interval_rows(held_out, level)),
        "lesions": list(lesion_rows(held_out, level)),
        "changes": list(change_rows(held_out, level)),
        "subgroups": figures.subgroup_rows(held_out, level),
        "reliability": list(figures.reliability_rows(held_out)),
        "slices": list(figures.slice_rows(held_out)),
        "studies": list(figures.study_rows(held_out)),
        "cases": list(figures.case_rows(held_out)),
    }


def _require_enough(study: Study, cases: Sequence[Case], options: Options, source: Path | str) -> None:
    """Refuse, before any analysis, a kind of case that has too few patients for a calibration of its own."""
    kinds = defaultdict(set)
    for case in cases:
        with naming(case):
            after_surgery = own_arguments(study, case).get("post_operative", options.post_operative)
        inputs = [] if study.input_sets else [f"with {', '.join(case.inputs)}"]
        kinds[" ".join([*["post-operative"] * after_surgery, "patients", *inputs])].add(case.patient)
    for kind, patients in kinds.items():
        if len(patients) < (needed := patients_needed(options.level)):
            raise InputError(
                f"{source} has {len(patients)} {kind} that the method has not seen, and "
                f"{100 * options.level:g}% intervals for them need at least {needed}. Add cases"
                f"{', or leave these out' * (len(kinds) > 1)}: 40 or more give stable widths."
            )


def _met_by(
    study: Study,
    calibrations: Sequence[Calibration],
    cases: Sequence[Case],
    fingerprints: Fingerprints,
    options: Options,
) -> set[str]:
    """Name the cases whose patients the calibration under test was fitted on."""
    run = study.sampler(options).conditions([])
    related = [
        known for known in calibrations if known.origin == Origin.SITE or run.same_model(known.conditions)
    ]
    for origin, folder in calibration_folders(options).items():
        if tested := [known for known in related if known.origin == origin]:
            patients = {patient for known in tested for patient in known.patients}
            return {
                name for name, patient in known_as(cases, fingerprints, folder).items() if patient in patients
            }
    return set()


def _refitted(trials: Sequence[Trial], like: Sequence[Calibration] = ()) -> list[HeldOut]:
    return [test for group in alike(trials) for test in cross_validated(group, like=like)]
