"""One labelled case, analysed and set beside its reference. It keeps numbers, and no voxels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.assess.calibration.reliability import binned
from SegmentationUncertaintyLib.assess.lesions.listing import MOST_LESIONS, lesion_extent, lesion_pieces
from SegmentationUncertaintyLib.assess.lesions.pieces import TOUCHING
from SegmentationUncertaintyLib.assess.measures.agreement import Agreement, agreement
from SegmentationUncertaintyLib.assess.measures.findings import Findings, measure, measured_on
from SegmentationUncertaintyLib.assess.truths.difficulty import Extent
from SegmentationUncertaintyLib.core.boxes import bounding_box, placed
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case, naming
from SegmentationUncertaintyLib.io.cases.columns import own_arguments
from SegmentationUncertaintyLib.io.cases.roles import reference_role
from SegmentationUncertaintyLib.io.survey.belonging import require_one_examination
from SegmentationUncertaintyLib.workflows.analysis import predict
from SegmentationUncertaintyLib.workflows.evaluation.references import References
from SegmentationUncertaintyLib.workflows.evaluation.reported import reported_columns, reported_values

RECALLS = np.linspace(0.01, 1, 100)
LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True, eq=False)
class PrecisionRecall:
    """The curve at `RECALLS`, the area under it, and the point estimate's (recall, precision)."""

    precisions: np.ndarray
    average_precision: float
    point: tuple[float, float]


class TrueLesion(NamedTuple):
    structure: str
    extent: Extent
    chance: float
    true_ml: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial:
    """`truth` is the estimate's agreement with each part that was drawn. `curves` lacks empty ones.

    A case with reported numbers in place of contours has `true_values` alone, and the `columns` of those.
    """

    case: str
    patient: str
    group: str
    site: str = ""
    findings: Findings
    true_values: dict[Key, float]
    columns: dict[Key, str] = field(default_factory=dict)
    truth: dict[Part, Agreement]
    bins: dict[Part, np.ndarray]
    curves: dict[Part, PrecisionRecall]
    log_likelihood: float | None
    lesions: Sequence[TrueLesion] = ()

    @property
    def conditions(self) -> Conditions:
        return self.findings.conditions

    @property
    def mean_dice(self) -> float | None:
        """Over the parts that were drawn, and that are not negligible both here and there."""
        counted = {*self.findings.substantial, *self.curves} & self.truth.keys()
        scores = [self.truth[part].dice[-1] for part in counted or self.truth]
        return float(np.mean(scores)) if scores else None


def run_trials(
    study: Study, cases: Sequence[Case], options: Options, references: References, progress: Progress = silent
) -> list[Trial]:
    trials = []
    # Masks are numbered as their references, unless the labels only say which number stands for which.
    is_named = not all(name.startswith("label_") for name in references.stated)
    if is_named and (study.inputs_of(Form.SEGMENTATION) or study.method(options).pools_masks):
        options = replace(options, labels=options.labels or references.stated)
    for done, case in enumerate(cases):
        progress(done / len(cases), f"Analysing case {done + 1} of {len(cases)}")
        with naming(case):
            prediction = sample_unseen(study, case, options)
            trials.append(compare(case, prediction, read_references(references, case, prediction)))
    return trials


def sample_unseen(study: Study, case: Case, options: Options) -> Prediction:
    """Sample with only those networks that never saw the case's patient."""
    own = own_arguments(study, case)
    options = replace(options, post_operative=own.pop("post_operative", options.post_operative))
    prediction = predict(study, case.inputs, options, blind_to=case.patient, **own)
    # Whoever lists the cases knows of surgery, where the scans give only signs of it.
    return replace(prediction, post_operative=options.post_operative)


def read_references(references: References, case: Case, prediction: Prediction) -> dict[Part, np.ndarray]:
    drawn = {reference_role(phase): path for phase, path in case.references.items()}
    require_one_examination(prediction.scan_sources, drawn)
    ours = {references.name_for(structure): structure.name for structure in prediction.structures}
    return {
        (ours[name], phase): mask
        for phase, samples in prediction.phases.items()
        if phase in case.references
        for name, mask in references.masks(case, phase, list(ours), samples.grid).items()
    }


def compare(case: Case, prediction: Prediction, references: Mapping[Part, np.ndarray]) -> Trial:
    truth, bins, curves = {}, {}, {}
    for (name, phase), reference in references.items():
        grid, part = prediction.phases[phase].grid, prediction.phases[phase].structures[name]
        truth[name, phase] = _agreement_with(reference, part, grid, prediction.slice_axis)
        bins[name, phase] = binned(part.probability, reference[part.box])
        if reference.any():
            curves[name, phase] = _precision_recall(part, reference)
    log_likelihoods = [
        _log_likelihood(samples, drawn)
        for phase, samples in prediction.phases.items()
        if (drawn := {name: mask for (name, own), mask in references.items() if own == phase})
    ]
    findings = measure(prediction)
    true_values = measured_on(prediction.study, references, prediction.grids)
    columns = {}
    if not case.references and not references:
        columns = reported_columns(prediction.study, case, list(findings.agreements))
        reported = reported_values(prediction.study, case, list(findings.agreements))
        true_values = {key: value for key, value in reported.items() if key in findings.values}
    if not true_values:
        raise InputError("its reference has none of the structures. Name them, or give --labels.")
    return Trial(
        case=case.name,
        patient=case.patient,
        group=case.group,
        site=case.columns.get("hospital", ""),
        findings=findings,
        true_values=true_values,
        columns=columns,
        truth=truth,
        bins=bins,
        curves=curves,
        log_likelihood=float(np.mean(log_likelihoods)) if log_likelihoods else None,
        lesions=list(_true_lesions(prediction, references)),
    )


def _true_lesions(prediction: Prediction, references: Mapping[Part, np.ndarray]) -> Iterator[TrueLesion]:
    """Deal each voxel of the reference to the nearest segmented lesion that its own piece touches."""
    listed = [piece for piece in lesion_pieces(prediction)[:MOST_LESIONS] if piece.is_segmented]
    for name in dict.fromkeys(piece.structure for piece in listed if (piece.structure, None) in references):
        grid, part = prediction.phases[None].grid, prediction.phases[None].structures[name]
        estimate, reference = part.on_grid(part.estimate, grid), references[name, None]
        box, own = bounding_box(estimate | reference), [piece for piece in listed if piece.structure == name]
        # What is segmented but not listed keeps the number 0.
        numbers = sum(n * placed(piece.shape, piece.part.box, box) for n, piece in enumerate(own, 1))
        drawn = ndimage.label(reference[box], TOUCHING)[0]
        touched = reference[box] & np.isin(drawn, drawn[estimate[box]])
        nearest = ndimage.distance_transform_edt(
            ~estimate[box], grid.spacing_mm, return_distances=False, return_indices=True
        )
        counts = np.bincount(np.asarray(numbers)[tuple(nearest)][touched], minlength=len(own) + 1)
        for piece, count in zip(own, counts[1:].tolist(), strict=True):
            yield TrueLesion(name, lesion_extent([piece]), piece.probability, count * grid.voxel_ml)


def precisions_by_rank(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Return the precision at each positive's own score as the threshold, from the highest score down."""
    thresholds = np.sort(scores[positive])
    found = len(thresholds) - np.searchsorted(thresholds, thresholds)
    return (found / (len(scores) - np.searchsorted(np.sort(scores), thresholds)))[::-1]


def _precision_recall(part: StructureSamples, reference: np.ndarray) -> PrecisionRecall:
    possible, inside = part.probability > 0, reference[part.box]
    # What has no probability at all is found at no threshold.
    precisions = np.zeros(np.count_nonzero(reference))
    ranked = precisions_by_rank(part.probability[possible], inside[possible])
    precisions[: len(ranked)] = ranked
    hits, estimated = int((part.estimate & inside).sum()), int(part.estimate.sum())
    return PrecisionRecall(
        precisions[np.ceil(RECALLS * len(precisions)).astype(int) - 1],
        float(precisions.mean()),
        (hits / len(precisions), hits / max(estimated, 1)),
    )


def _agreement_with(reference: np.ndarray, part: StructureSamples, grid: Grid, slice_axis: int) -> Agreement:
    """Treat the reference as the only sample."""
    estimate = part.on_grid(part.estimate, grid)
    box = bounding_box(estimate | reference)
    pair = StructureSamples.from_masks(reference[box][None], estimate[box], estimate[box], box)
    return agreement(pair, grid, slice_axis, None)


def _log_likelihood(samples: Samples, drawn: Mapping[str, np.ndarray]) -> float:
    """Return the mean log-probability of a voxel's true class, for structures that are nested or apart."""
    least_within = np.ones(samples.grid.shape, np.float32)
    others, references = [], list(drawn.values())
    for name, reference in drawn.items():
        probability = samples.structures[name].on_grid(samples.structures[name].probability, samples.grid)
        np.minimum(least_within, probability, out=least_within, where=reference)
        others.append(probability * ~reference)
    nested = (np.sum(references, axis=0, dtype=np.uint8) > 1).any()
    # Among nested structures a class is the innermost that holds the voxel, less the next one in.
    elsewhere = np.max(others, axis=0) if nested else np.sum(others, axis=0) * ~np.any(references, axis=0)
    return float(np.log(np.maximum(least_within - elsewhere, LEAST_PROBABILITY)).mean(dtype=np.float64))
