"""`train`."""

import shutil
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.assess.calibration.conformal import patients_needed
from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.options import Labels, Options
from SegmentationUncertaintyLib.core.progress import Progress, portion, silent
from SegmentationUncertaintyLib.io.results.folder import Output, check_destination, staged
from SegmentationUncertaintyLib.methods.unet.description import (
    DESCRIPTION_FILE,
    model_files,
    read_description,
)
from SegmentationUncertaintyLib.methods.unet.loading import require_torch
from SegmentationUncertaintyLib.workflows.evaluation.commands import write_calibrations
from SegmentationUncertaintyLib.workflows.evaluation.figures import Row, accuracy_rows
from SegmentationUncertaintyLib.workflows.evaluation.fitting import alike
from SegmentationUncertaintyLib.workflows.evaluation.patients import (
    fingerprints_of,
    renamed_for,
    write_register,
)
from SegmentationUncertaintyLib.workflows.evaluation.references import (
    References,
    labelled_cases,
    listed_cases,
)
from SegmentationUncertaintyLib.workflows.evaluation.trial import run_trials
from SegmentationUncertaintyLib.workflows.training.card import CARD_FILE, model_card
from SegmentationUncertaintyLib.workflows.training.examples import examples
from SegmentationUncertaintyLib.workflows.training.plan import plan_model

WORK_FOLDER = "training-in-progress"


def train(
    study: str,
    source: Path | str,
    *,
    out: Path | str,
    labels: Labels | None = None,
    start_from: Path | str | None = None,
    terms: str = "Those of the training data.",
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> list[Row]:
    """Train an ensemble, and measure and calibrate it on the patients that its members held out.

    After a kill, the same call goes on from the last checkpoint. An earlier model in `out` stays whole until
    the new one is finished.

    Parameters
    ----------
    source
        A cohort table or folder whose cases have reference segmentations.
    labels
        The structures, each with its values in the label maps. They may overlap. By default those of
        the study that were drawn.
    start_from
        A model whose weights are the starting point.
    terms
        The terms of use, for the model card.
    settings
        Fields of `Architecture` and `Recipe`.

    Returns
    -------
    The accuracy per structure, as on the model card.
    """
    kind, out, start = study_named(study), Path(out), Path(start_from) if start_from else None
    cases = labelled_cases(kind, listed_cases(kind, Path(source)), for_network=True)
    fingerprints = fingerprints_of(kind, cases)
    if start:
        cases = renamed_for(start, cases, fingerprints, read_description(start).folds[0].patients)
    references = References(kind, cases, labels)
    description = plan_model(kind, cases, references.labels, settings, start)
    work = out / WORK_FOLDER
    plan_path = work / DESCRIPTION_FILE
    resuming = plan_path.is_file() and plan_path.read_text(encoding="utf-8") == description.to_json()
    if plan_path.is_file() and not (resuming or overwrite):
        raise InputError(
            f"{out} holds a training with other settings or patients. Repeat its command to go on with it, "
            "or give --overwrite to start anew."
        )
    read = [source, start, *(path for case in cases for path in case.paths)]
    check_destination(out, Output.MODEL, overwrite=overwrite or resuming, inputs=read)
    require_torch()
    from SegmentationUncertaintyLib.methods.unet.trainer.ensemble import train_ensemble

    if not resuming:
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        plan_path.write_text(description.to_json(), encoding="utf-8")
    try:
        stacks = examples(
            kind, cases, description, references, portion(progress, 0, 0.02), is_continued=bool(start)
        )
        train_ensemble(
            description, stacks, work, start_from=start, device=device, progress=portion(progress, 0.02, 0.93)
        )
    except InputError:
        if not resuming:
            shutil.rmtree(work, ignore_errors=True)
        raise

    options = Options(model=work, device=device)
    held_out = [case for case in cases if description.members_blind_to(case.patient)]
    trials = run_trials(kind, held_out, options, references, portion(progress, 0.93, 1))
    with staged(out, Output.MODEL, overwrite=True) as folder:
        for path in model_files(work, description):
            shutil.copyfile(path, folder / path.name)
        data = f"{len(cases)} labelled cases of {len({case.patient for case in cases})} patients."
        (folder / CARD_FILE).write_text(
            model_card(description, trials, data=data, terms=terms), encoding="utf-8"
        )
        write_register(cases, fingerprints, folder)
        enough = [
            trial
            for group in alike(trials)
            if len({trial.patient for trial in group}) >= patients_needed(options.level)
            for trial in group
        ]
        write_calibrations(enough, "{} patients of the model's own training data, each held out", folder)
    shutil.rmtree(work)
    return list(accuracy_rows(trials))
