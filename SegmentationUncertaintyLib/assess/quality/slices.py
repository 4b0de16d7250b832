"""The slices to look at first."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.assess.measures.agreement import Agreement
from SegmentationUncertaintyLib.assess.measures.findings import Findings
from SegmentationUncertaintyLib.assess.quality.risk import QualityEstimate
from SegmentationUncertaintyLib.core.catalogue import Part, part_label
from SegmentationUncertaintyLib.core.flags import LOOK_FIRST, Flag, Severity, first_to_look_at
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples

DOUBTFUL_SLICE_RISK = 0.5
MOST_SLICE_FLAGS = 3
NEGLIGIBLE_SHARE = 0.003


def at_stake_ml(agreement: Agreement, estimate: QualityEstimate) -> np.ndarray:
    """Return the volume on which the samples differ in each slice that is probably poor."""
    return np.asarray((agreement.pairwise_ml * (estimate.poor >= DOUBTFUL_SLICE_RISK))[:-1])


def doubtful_row(agreement: Agreement, estimate: QualityEstimate) -> int:
    """Return the slice with the most at stake or, if none is probably poor, the one that errs most."""
    stakes_ml = at_stake_ml(agreement, estimate)
    return int((stakes_ml if stakes_ml.any() else ((1 - estimate.dice) * agreement.volume_ml)[:-1]).argmax())


def slice_flags(
    prediction: Prediction,
    findings: Findings,
    estimates: Mapping[Part, QualityEstimate],
    graver: Sequence[Flag],
) -> Iterator[Flag]:
    """Point to the doubtful slices with the most volume at stake, one per structure and phase.

    A slice that a question asks about needs no further word.
    """
    worst = []
    asked = {(question.phase, question.slice - 1) for question in findings.questions}
    for part, agreement in findings.agreements.items():
        stakes_ml = at_stake_ml(agreement, estimates[part])
        stakes_ml[[(part[1], index) in asked for index in agreement.indices.tolist()]] = 0
        if stakes_ml.max(initial=0) > NEGLIGIBLE_SHARE * agreement.volume_ml[-1]:
            worst.append((stakes_ml.max(), part, int(agreement.indices[stakes_ml.argmax()])))
    labels = {structure.name: structure.label for structure in prediction.structures}
    worst.sort(key=lambda entry: -entry[0])
    for rank, (at_stake, (name, phase), index) in enumerate(worst[:MOST_SLICE_FLAGS]):
        yield Flag(
            "doubtful_slice",
            f"{part_label(labels[name], phase)}, slice {index + 1}: {at_stake:.2g} mL are in doubt "
            f"here.{'' if rank or first_to_look_at(graver) else ' ' + LOOK_FIRST}",
            Severity.NOTE,
            name,
            phase,
            slice_position(prediction.phases[phase], name, prediction.slice_axis, index),
        )


def slice_position(samples: Samples, name: str, slice_axis: int, index: int) -> tuple[float, ...]:
    """Return a point in slice `index` at the middle of the structure, in LPS."""
    part = samples.structures[name]
    weights = part.probability + part.estimate + np.float32(1e-9)
    within = int(np.clip(index - part.box[slice_axis].start, 0, weights.shape[slice_axis] - 1))
    centre = np.insert(ndimage.center_of_mass(weights.take(within, slice_axis)), slice_axis, 0)
    centre += [side.start for side in part.box]
    centre[slice_axis] = index
    return tuple(samples.grid.to_lps_mm(centre).tolist())
