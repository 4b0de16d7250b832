"""All that an assessment needs to know of a prediction. It keeps numbers, and no voxels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.assess.measures.agreement import Agreement, agreement, hesitant_voxels
from SegmentationUncertaintyLib.assess.measures.evidence import SliceEvidence, evidence_in
from SegmentationUncertaintyLib.assess.measures.surfaces import area_mm2
from SegmentationUncertaintyLib.core.catalogue import Part, Phase, study_named
from SegmentationUncertaintyLib.core.checked import Checks
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.edit import Edit
from SegmentationUncertaintyLib.core.flags import Flag, Severity, about_segmentation
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.method import Method
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.quantities import VOLUME, Derived, Key, Measured
from SegmentationUncertaintyLib.core.questions import Question
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.core.threads import in_threads


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """`values` holds each quantity as measured on the estimate, and then on each sample.

    `centres_ml` are the volumes that the samples were drawn about. They are the estimate's, unless that
    `is_given` by another tool. `unedited` is how the samples agreed before the user's first correction.
    Only a method with a `dice_map` has its pieces counted.
    """

    conditions: Conditions
    values: dict[Key, np.ndarray]
    agreements: dict[Part, Agreement]
    areas_mm2: dict[Part, float]
    hesitant_ml: dict[Part, float] = field(default_factory=dict)
    piece_counts: dict[Part, int] = field(default_factory=dict)
    finest_spacing_mm: float
    members: np.ndarray | None
    image_quality: dict[str, float]
    flags: list[Flag]
    post_operative: bool
    edits: list[Edit]
    questions: Sequence[Question] = ()
    centres_ml: dict[Part, float]
    is_given: bool = False
    slice_axis: int = 0
    checks: Sequence[Checks] = ()
    evidence: dict[Part, SliceEvidence] = field(default_factory=dict)
    unedited: dict[Part, Agreement] = field(default_factory=dict)

    @property
    def study(self) -> Study:
        return study_named(self.conditions.study)

    @property
    def method(self) -> Method:
        return self.study.method_named(self.conditions.method)

    @property
    def has_failed(self) -> bool:
        return any(flag.severity == Severity.FAIL for flag in self.flags)

    @property
    def first_volumes_ml(self) -> dict[str, float]:
        """Each structure's volume in the first phase."""
        return {
            name: float(agreement.volume_ml[-1]) for (name, _), agreement in reversed(self.agreements.items())
        }

    @property
    def negligible_ml(self) -> float:
        """An error of less than this spoils no structure, however low its Dice."""
        return max(self.study.negligible_ml, self.study.negligible_share * max(self.centres_ml.values()))

    @property
    def substantial(self) -> list[Part]:
        """The parts that are large or doubtful enough to have a Dice to speak of, or else all."""
        sizes_ml = {
            part: max(own.volume_ml[-1], self.centres_ml[part]) + own.pairwise_ml[-1]
            for part, own in self.agreements.items()
        }
        return [part for part in sizes_ml if sizes_ml[part] >= self.study.negligible_ml] or list(sizes_ml)


def measure(prediction: Prediction, known: Mapping[Part, Agreement] | None = None) -> Findings:
    """Measure the samples, and run the study's checks. `known` spares the agreement of those parts."""
    study, phases = prediction.study, prediction.phases

    def agreement_of(part: Part) -> Agreement:
        if known and part in known:
            return known[part]
        name, samples = part[0], phases[part[1]]
        return agreement(samples.structures[name], samples.grid, prediction.slice_axis, samples.members)

    parts = [(name, phase) for phase, samples in phases.items() for name in samples.structures]
    measured = {
        Key(name, phase, quantity.name): np.array(
            quantity.values(phases[phase].structures[name], phases[phase].grid)
        )
        for quantity in study.quantities
        if isinstance(quantity, Measured)
        for name, phase in parts
    }
    centres_ml = {
        (name, phase): (phases[phase].own_volumes_ml or {}).get(
            name, measured[Key(name, phase, VOLUME.name)][0]
        )
        for name, phase in parts
    }
    evidence = {
        (name, checks.phase): own
        for checks in prediction.checks
        for name, own in evidence_in(checks, phases[checks.phase]).items()
    }
    # The segmentation follows the checks, whoever drew it first.
    centres_ml |= {part: measured[Key(*part, VOLUME.name)][0] for part in evidence}
    return Findings(
        conditions=prediction.conditions,
        values=with_derived(study, measured),
        agreements=dict(zip(parts, in_threads(agreement_of, parts), strict=True)),
        areas_mm2={
            (name, phase): area_mm2(phases[phase].structures[name].estimate, phases[phase].grid)
            for name, phase in parts
        },
        hesitant_ml={
            (name, phase): hesitant_voxels(part, samples.members) * samples.grid.voxel_ml
            for phase, samples in phases.items()
            for name, part in samples.structures.items()
        },
        piece_counts={
            (name, phase): ndimage.label(phases[phase].structures[name].estimate, np.ones((3, 3, 3)))[1]
            for name, phase in (parts if study.method_named(prediction.conditions.method).dice_map else ())
        },
        finest_spacing_mm=float(next(iter(phases.values())).grid.spacing_mm.min()),
        members=next(iter(phases.values())).members,
        image_quality=prediction.image_quality,
        flags=[*prediction.flags, *about_segmentation(study.check(prediction))],
        post_operative=prediction.post_operative,
        edits=prediction.edits,
        # Answers choose between contours of our own.
        questions=[] if prediction.is_given else [fork.question for fork in study.questions(prediction)],
        centres_ml=centres_ml,
        is_given=prediction.is_given,
        slice_axis=prediction.slice_axis,
        checks=prediction.checks,
        evidence=evidence,
    )


def measured_on(
    study: Study, masks: Mapping[Part, np.ndarray], grids: Mapping[Phase, Grid]
) -> dict[Key, float]:
    """Return every quantity that these masks give."""
    measured = {
        Key(name, phase, quantity.name): np.array(quantity.measure(mask, grids[phase]))
        for (name, phase), mask in masks.items()
        for quantity in study.quantities
        if isinstance(quantity, Measured)
    }
    return {key: float(value) for key, value in with_derived(study, measured).items()}


def with_derived(study: Study, measured: Mapping[Key, np.ndarray]) -> dict[Key, np.ndarray]:
    """Add every quantity that these give, element by element, and group all by structure."""
    values = dict(measured)
    for quantity in study.quantities:
        if isinstance(quantity, Derived) and values.keys() >= set(quantity.sources):
            values[quantity.key] = quantity.formula(*(values[source] for source in quantity.sources))
    places = {name: place for place, name in enumerate(dict.fromkeys(key.structure for key in values))}
    return dict(sorted(values.items(), key=lambda item: places[item[0].structure]))
