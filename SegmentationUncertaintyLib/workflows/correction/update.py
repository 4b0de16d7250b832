"""Updating a result with the user's corrections."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.assess.measures.agreement import Agreement
from SegmentationUncertaintyLib.assess.measures.agreement_files import UNEDITED, stored_agreements
from SegmentationUncertaintyLib.assess.measures.findings import Findings, measure
from SegmentationUncertaintyLib.core.answers import Answer, chosen_answers
from SegmentationUncertaintyLib.core.catalogue import Part, Phase
from SegmentationUncertaintyLib.core.edit import Edit
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.flags import Flag, Subject
from SegmentationUncertaintyLib.core.options import Labels, Options, check_labels
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintyLib.core.questions import MISSING_LESION
from SegmentationUncertaintyLib.core.samples import StructureSamples
from SegmentationUncertaintyLib.core.threads import in_threads
from SegmentationUncertaintyLib.io.faces import without_new_bodies
from SegmentationUncertaintyLib.io.images.in_memory import adopted
from SegmentationUncertaintyLib.io.labels import LabelMap
from SegmentationUncertaintyLib.io.outlines import MaskSource, Outline, listed, read_outlines, source_name
from SegmentationUncertaintyLib.io.results.folder import Output, check_destination
from SegmentationUncertaintyLib.io.results.reading import read_sampled, read_unchecked
from SegmentationUncertaintyLib.io.results.summary import Summary, read_summary
from SegmentationUncertaintyLib.io.survey.belonging import require_one_examination
from SegmentationUncertaintyLib.report.result import Result
from SegmentationUncertaintyLib.workflows.conclusion import calibrations_of, conclude
from SegmentationUncertaintyLib.workflows.correction.answering import answered
from SegmentationUncertaintyLib.workflows.correction.checking import (
    checked_by_phase,
    with_all_lesions,
    with_checks,
)
from SegmentationUncertaintyLib.workflows.correction.constraints import constrained
from SegmentationUncertaintyLib.workflows.correction.corrections import Correction, corrections, differences
from SegmentationUncertaintyLib.workflows.correction.decisions import Decision
from SegmentationUncertaintyLib.workflows.correction.files import write_update
from SegmentationUncertaintyLib.workflows.correction.lesions import lesion_decisions
from SegmentationUncertaintyLib.workflows.correction.matching import matched, phase_of, require_match
from SegmentationUncertaintyLib.workflows.correction.regions import Region, rank_regions
from SegmentationUncertaintyLib.workflows.correction.remeasuring import remeasured

Outlines = dict[Phase, dict[str, Outline]]


def update_result(
    result: Path | str,
    *,
    edited: MaskSource | None = None,
    labels: Labels | None = None,
    accept: Sequence[int] = (),
    reject: Sequence[int] = (),
    confirm: Sequence[int] = (),
    accept_lesions: Sequence[int] = (),
    reject_lesions: Sequence[int] = (),
    answers: Mapping[str, bool | str] | None = None,
    checked: Sequence[int | str] = (),
    out: Path | str,
    overwrite: bool = False,
    calibration: Path | str | None = None,
    progress: Progress = silent,
    **by_phase: MaskSource | None,
) -> Result:
    """Take a user's corrections as hard constraints, resample what they touch, and judge the outcome anew.

    Parameters
    ----------
    result
        The folder of a result, which may have been updated before.
    edited
        The corrected segmentation. Of several phases, its name or else its content tells the phase.
    by_phase
        The corrected segmentation of a phase, by the phase's name.
    labels
        What the values mean, if that is a label map. Structures that are not named stay as they are.
    accept, reject, confirm
        Places in `uncertain_regions`, counted from 1: see `Decision`.
    accept_lesions, reject_lesions
        The `id` of lesions that are real, or are not. The updated result numbers its lesions anew.
    answers
        True or "yes", or False or "no", by the `id` of the result's questions.
    checked
        Slices that are right as they are now drawn, such as 41, or "ed:2". All others then follow them.
    out
        The folder to write. A result that is there already moves to a subfolder, `earlier1` and so on.
    calibration
        A site's calibration, in place of the one that the result carries.
    """
    check_labels(labels)
    source, out = Path(result), Path(out)
    summary = read_summary(source)
    check_destination(out, Output.RESULT, overwrite=overwrite, inputs=[calibration])
    options = Options(
        level=summary.measurements[0].level,
        calibration=calibration,
        lesions=summary.lists_lesions,
    )
    calibrations = calibrations_of(source, summary, options)
    progress(0, "Reading the edits")
    before = read_sampled(source)
    outlines, flags = _read_edits(before, edited, by_phase, labels)
    decisions = _decisions(
        before, {Decision.ACCEPT: accept, Decision.REJECT: reject, Decision.CONFIRM: confirm}
    )
    if accept_lesions or reject_lesions:
        if not (summary.lists_lesions and (rules := before.study.lesions)):
            raise InputError(f"{source} lists no lesions. Decide on its regions, or analyse it again.")
        decisions += lesion_decisions(
            before.phases[None], rules, summary.lesions, accept_lesions, reject_lesions
        )
    answers = dict(answers or {})
    is_missing = answers.pop(MISSING_LESION, None)
    chosen = chosen_answers(before.study.questions(before), answers) if answers else []
    slices = checked_by_phase(before, [checked] if isinstance(checked, int | str) else checked)
    if not (outlines or decisions or chosen or slices) and is_missing is None:
        raise InputError(
            "Give an edited segmentation, checked slices, an answer, or regions or lesions to accept, reject "
            "or confirm."
        )

    progress(0.2, "Resampling around the edits")
    after = _corrected(_with_new_segments(before, outlines), outlines, decisions, chosen, slices)
    after = with_checks(
        before, after, slices, {phase: read_unchecked(source, before, phase) for phase in slices}
    )
    if is_missing is not None:
        after = with_all_lesions(after, is_missing)
    progress(0.45, "Measuring")
    kept = [flag for flag in before.flags if flag.subject == Subject.SCAN]
    after = replace(after, flags=[*kept, *flags])
    measured = partial(_measured, source, summary, before)
    if after.edits == before.edits and after.checks == before.checks:
        updated = replace(
            conclude(after, options, calibrations, measured=measured),
            summary=summary,
            prediction=before,
            candidates=(),
        )
    else:
        unchecked = (summary.before_checks or summary.measurements) if after.checks else []
        updated = conclude(after, options, calibrations, measured=measured, before_checks=unchecked)
    progress(0.75, "Writing the result")
    write_update(updated, source, before, out, overwrite=overwrite)
    progress(1, "Done")
    return updated


def _read_edits(
    prediction: Prediction,
    edited: MaskSource | None,
    by_phase: Mapping[str, MaskSource | None],
    labels: Labels | None,
) -> tuple[Outlines, list[Flag]]:
    found: Outlines = {}
    flags = []
    grid, shown = next(iter(prediction.phases.values())).grid, next(iter(prediction.backdrops.values()))
    for phase, source in [*by_phase.items(), (None, edited)]:
        if source is None:
            continue
        if phase and phase not in prediction.phases:
            raise InputError(f"This result has no phase {phase}. Give the file as --edited, not --{phase}.")
        source = adopted(source, "The edit")
        require_one_examination(prediction.scan_sources, {"the edit": source})
        outlines, grid_flags = read_outlines(source, grid, labels)
        label_map = LabelMap(source_name(source), outlines, grid, prediction.study, shown.get)
        phase = phase or phase_of(label_map, prediction, labels)
        if phase in found:
            raise InputError("Both files are of the same phase. Give each by the option of its phase.")
        found[phase], bodies = without_new_bodies(matched(label_map, prediction, phase, labels), prediction)
        flags += bodies
        require_match(source, found[phase], prediction)
        flags += grid_flags
        if left_out := [
            structure.label
            for structure in prediction.structures
            if structure.name not in found[phase]
            and prediction.phases[phase].structures[structure.name].estimate.any()
        ]:
            message = (
                f"Not in the edited file, and so emptied: {listed(left_out)}. Check that this was meant."
            )
            flags.append(Flag("segment_left_out", message, phase=phase, subject=Subject.SEGMENTATION))
    return found, flags


def _decisions(
    prediction: Prediction, numbers: Mapping[Decision, Sequence[int]]
) -> list[tuple[Region, Decision]]:
    chosen = sorted({(number, decision) for decision, some in numbers.items() for number in some})
    regions = rank_regions(prediction.phases) if chosen else []
    for number, decision in chosen:
        if not 1 <= number <= len(regions):
            raise InputError(
                f"There is no region {number}: the result has {len(regions)}. `regions` lists them."
            )
        if any(number in some for other, some in numbers.items() if other != decision):
            raise InputError(f"Region {number} is given twice. Accept, reject or confirm it.")
    # The region with the most at stake has the last word on voxels that two decisions reach.
    return [(regions[number - 1], decision) for number, decision in reversed(chosen)]


def _with_new_segments(prediction: Prediction, outlines: Outlines) -> Prediction:
    """Add each segment that the user has created as an empty structure, which the correction then fills."""
    structures = {structure.name: structure for structure in prediction.structures}
    for name, outline in (item for found in outlines.values() for item in found.items()):
        if name not in structures and outline.mask.any():
            identifiers = {structure.segment_id for structure in structures.values()}
            is_taken = outline.structure.identifier in identifiers
            structures[name] = replace(outline.structure, identifier=None) if is_taken else outline.structure
    if len(structures) == len(prediction.structures):
        return prediction
    phases = {}
    for phase, samples in prediction.phases.items():
        nothing = np.zeros((samples.count, 1, 1, 1), bool)
        empty = {name: StructureSamples.from_masks(nothing, nothing[0], nothing[0]) for name in structures}
        phases[phase] = replace(samples, structures=empty | samples.structures)
    return replace(prediction, structures=list(structures.values()), phases=phases)


def _corrected(
    prediction: Prediction,
    outlines: Outlines,
    decisions: Sequence[tuple[Region, Decision]],
    answers: Sequence[Answer],
    checked: Mapping[Phase, Sequence[int]],
) -> Prediction:
    phases, edits = dict(prediction.phases), list(prediction.edits)
    revision = 1 + max((edit.revision for edit in edits), default=0)
    for phase, shown in prediction.phases.items():
        voxel_ml = shown.grid.voxel_ml
        for answer in (answer for answer in answers if answer.phase == phase):
            earlier, phases[phase] = phases[phase], answered(phases[phase], answer)
            edits += [
                replace(
                    edit, is_answer=True, asked_slice=answer.slice if edit.structure in answer.masks else None
                )
                for edit in _edits(differences(earlier, phases[phase]), revision, phase, voxel_ml)
            ]
        decided = [(region, decision) for region, decision in decisions if region.phase == phase]
        if found := corrections(phases[phase], shown, outlines.get(phase), decided, checked.get(phase, ())):
            backdrop = next(iter(prediction.backdrops[phase].values()))
            phases[phase] = constrained(phases[phase], found, backdrop, prediction.seed)
            edits += _edits(found, revision, phase, voxel_ml)
    return replace(prediction, phases=phases, edits=edits)


def _edits(found: Mapping[str, Correction], revision: int, phase: Phase, voxel_ml: float) -> Iterator[Edit]:
    for name, correction in found.items():
        added, removed = (
            int((correction.after & ~correction.before).sum()),
            int((correction.before & ~correction.after).sum()),
        )
        yield Edit(
            revision=revision,
            structure=name,
            phase=phase,
            added_ml=added * voxel_ml,
            removed_ml=removed * voxel_ml,
            confirmed_ml=(int(correction.fixed.sum()) - added - removed) * voxel_ml,
            slices=tuple(
                (np.flatnonzero(correction.fixed.any(axis=(1, 2))) + correction.box[0].start + 1).tolist()
            ),
        )


def _measured(source: Path, summary: Summary, before: Prediction, after: Prediction) -> Findings:
    """Measure again only the structures whose samples changed."""
    stored = stored_agreements(source, summary) or measure(before).agreements
    unedited = stored_agreements(source, summary, UNEDITED)

    def agreement_of(part: Part) -> Agreement:
        name, phase = part
        old, samples = before.phases[phase].structures[name], after.phases[phase]
        return remeasured(stored[part], old, samples.structures[name], samples, after.slice_axis)

    known = dict(zip(stored, in_threads(agreement_of, stored), strict=True))
    return replace(measure(after, known), unedited=stored | unedited if after.edits else {})
