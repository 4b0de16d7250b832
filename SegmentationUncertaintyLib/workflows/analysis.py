"""The run from files to a result folder, the same for every study."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.assess.calibration.calibration import (
    available_calibrations,
    with_calibrated_count,
)
from SegmentationUncertaintyLib.core.catalogue import Phase, study_named
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Flag, Severity
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.progress import Progress, portion, silent
from SegmentationUncertaintyLib.core.samples import Preview
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.images.in_memory import adopted
from SegmentationUncertaintyLib.io.input_files import regrouped, several, spread_out
from SegmentationUncertaintyLib.io.results.folder import Output, check_destination
from SegmentationUncertaintyLib.io.results.preview import preview_writer
from SegmentationUncertaintyLib.io.survey.belonging import require_one_examination
from SegmentationUncertaintyLib.io.survey.inputs import OnChoice, gather
from SegmentationUncertaintyLib.methods.masks.second_opinion import with_given_masks
from SegmentationUncertaintyLib.report.result import Result, write_result
from SegmentationUncertaintyLib.workflows.conclusion import conclude

MOST_TITLE_CHARACTERS = 200


def analyse(
    study: str,
    *,
    scans: Path | str | None = None,
    on_choice: OnChoice | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    preview: Path | str | None = None,
    title: str = "",
    progress: Progress = silent,
    **arguments: Any,
) -> Result:
    """Segment one case of any study, and say how far to trust the outcome.

    Parameters
    ----------
    scans
        A whole export, among whose series the study picks what is not given. An input may then be a series
        number, or "none".
    on_choice
        Called with the `Choice` of series, before the analysis.
    out
        The result folder to write, if any.
    preview
        A new .seg.nrrd file that gets a first segmentation while sampling goes on.
    title
        Names the case in the report.
    arguments
        The study's inputs and settings, and the fields of `Options`.
    """
    kind, arguments = study_named(study), regrouped(arguments)
    inputs, masks, settings = (
        {name: value for name in names if (value := arguments.pop(name, None)) is not None}
        for names in (kind.inputs, kind.judged_inputs, kind.settings)
    )
    options, title = Options(**arguments), checked_title(title)
    write_preview = preview_writer(kind, preview, out)
    masks = {
        name: [adopted(source, kind.input_label(name)) for source in several(given)]
        for name, given in masks.items()
    }
    if out is not None:
        read = [scans, *spread_out(inputs | masks).values(), options.model, options.calibration]
        check_destination(Path(out), Output.RESULT, overwrite=overwrite, inputs=read)
    calibrations = available_calibrations(kind, options)
    options = with_calibrated_count(kind, kind.options_for(options, inputs | masks), calibrations)
    progress(0, "Reading the scans")
    gathered = gather(kind, inputs, scans, on_choice)
    step = portion(progress, 0, 0.85)
    prediction = predict(kind, gathered.inputs | masks, options, step, preview=write_preview, **settings)
    prediction = replace(
        prediction,
        flags=[*prediction.flags, *gathered.flags],
        details=gathered.details | prediction.details,
        title=title,
    )
    progress(0.85, "Measuring")
    result = conclude(prediction, options, calibrations)
    if out is not None:
        progress(0.93, "Writing the result")
        write_result(result, Path(out), overwrite=overwrite)
    progress(1, "Done")
    return result


def predict(
    study: Study,
    inputs: Mapping[str, Any],
    options: Options,
    progress: Progress = silent,
    *,
    blind_to: str | None = None,
    preview: Preview | None = None,
    **settings: Any,
) -> Prediction:
    """`blind_to` names a patient whom no network that is used may have seen."""
    given = regrouped(inputs)
    for name, source in given.items():
        if len(several(source)) != 1 and not (several(source) and study.all_inputs[name].takes_several):
            raise InputError(f"{name} is a list of {len(source)}. Give one file or image.")
    given = {
        name: source if len(several(source)) > 1 else several(source)[0] for name, source in given.items()
    }
    inputs = {name: source for name, source in given.items() if name not in study.judged_inputs}
    options = study.options_for(options, given)
    masks = _masks_by_phase(study, given, options)
    if study.input_sets and set(inputs) not in map(set, study.input_sets):
        raise InputError(f"Give either {', or '.join(map(' and '.join, study.input_sets))}.")
    for name, value in settings.items():
        setting, (least, most) = study.settings[name], study.settings[name].limits
        if lacking := [need for need in setting.needs if need not in {*inputs, *settings}]:
            raise InputError(f"{name} needs {lacking[0]}. Give both, or leave it out.")
        if not least <= value <= most:
            unit = f" in {setting.unit}," if setting.unit else ""
            raise InputError(f"{name} is {value:g}. Give it{unit} from {least:g} to {most:g}.")
    ours = cache(
        lambda: study.predict(inputs, study.sampler(Options(device=options.device)), silent, **settings)
    )
    sampler = study.sampler(options, blind_to=blind_to, preview=preview, masks=masks, ours=ours)
    progress(0, "Reading the scans")
    scans = {name: source for name, source in inputs.items() if study.inputs[name].form != Form.SEGMENTATION}
    require_one_examination(scans, spread_out({name: given[name] for name in given if name not in scans}))
    prediction = study.predict(inputs, sampler, progress, **settings)
    flags = [*prediction.flags, *sampler.flags]
    if masks and (curve := prediction.curve):
        message = (
            f"The given segmentations are taken to be of frames {curve.ed_frame} and {curve.es_frame}, "
            "counted from 0. If they are of others, name those frames."
        )
        flags.append(Flag("frames_of_masks", message, Severity.NOTE))
    prediction = replace(prediction, flags=flags)
    if masks and not sampler.method.pools_masks:
        prediction = with_given_masks(
            prediction, {phase: own[0] for phase, own in masks.items()}, options.labels
        )
    return replace(
        prediction,
        seed=options.seed,
        post_operative=options.post_operative or prediction.post_operative,
        sources={
            name: Path(source) for name, source in spread_out(given).items() if isinstance(source, Path | str)
        },
    )


def _masks_by_phase(study: Study, given: Mapping[str, Any], options: Options) -> dict[Phase, list[Any]]:
    """Return the segmentations that are to be judged or pooled: none, or as many of each phase."""
    names, method = [name for name in study.judged_inputs if name in given], study.method(options)
    if options.labels and not (names or method.reads_labels or study.inputs_of(Form.SEGMENTATION)):
        raise InputError(f"{study.name} reads no label map without a mask to judge. Leave out --labels.")
    if names and (lacking := [name for name in study.judged_inputs if name not in given]):
        raise InputError(f"{names[0]} needs {lacking[0]}. Give both, or leave it out.")
    counts = study.mask_counts(given)
    if len(set(counts.values())) > 1:
        raise InputError(
            f"There are {' but '.join(f'{count} of {name}' for name, count in counts.items())}. "
            "Give as many of each, in the same order."
        )
    if (max(counts.values(), default=0) > 1) != method.pools_masks:
        needed = "several masks" if method.pools_masks else "one mask"
        raise InputError(f"The method {method.name} needs {needed}. Leave the method or the model out.")
    return {phase: several(given[name]) for phase, name in zip(study.phases, names, strict=False)}


def checked_title(title: str) -> str:
    """Put it on one line. What a shell could not decode becomes a question mark."""
    title = " ".join(str(title or "").split()).encode(errors="replace").decode()
    if len(title) > MOST_TITLE_CHARACTERS:
        raise InputError(f"The title has {len(title)} characters. Give at most {MOST_TITLE_CHARACTERS}.")
    return title
