"""All that an assessment needs to know of a prediction. It keeps numbers, and no voxels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from SegmentationUncertaintyLib.catalogue import Part, study_named
from SegmentationUncertaintyLib.conditions import Conditions
from SegmentationUncertaintyLib.flags import Flag, Severity, about_segmentation
from SegmentationUncertaintyLib.measures.agreement import Agreement, agreement
from SegmentationUncertaintyLib.quantities import Derived, Key, Measured
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.questions import Question
from SegmentationUncertaintyLib.results.summary import Edit
from SegmentationUncertaintyLib.samples import Samples
from SegmentationUncertaintyLib.study import Study
from SegmentationUncertaintyLib.threads import in_threads


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """`values` holds each quantity as measured on the estimate, and then on each sample.

    `own_volumes_ml` are those of the sampler's own estimate, in a second opinion. `unedited` is how the
    samples agreed before the user's first correction.
    """

    conditions: Conditions
    values: dict[Key, np.ndarray]
    agreements: dict[Part, Agreement]
    areas_mm2: dict[Part, float]
    finest_spacing_mm: float
    members: np.ndarray | None
    image_quality: dict[str, float]
    flags: list[Flag]
    post_operative: bool
    edits: list[Edit]
    questions: Sequence[Question] = ()
    own_volumes_ml: dict[Part, float] = field(default_factory=dict)
    unedited: dict[Part, Agreement] = field(default_factory=dict)

    @property
    def study(self) -> Study:
        return study_named(self.conditions.study)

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
    def substantial(self) -> dict[Part, float]:
        """The weights in the risk of the parts that are large or doubtful enough to count, or of all."""
        study = self.study
        sizes_ml = {part: own.volume_ml[-1] + own.pairwise_ml[-1] for part, own in self.agreements.items()}
        large = {part: size_ml for part, size_ml in sizes_ml.items() if size_ml >= study.negligible_ml}
        return large if large and study.weighs_by_size else dict.fromkeys(large or sizes_ml, 1.0)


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
    own_volumes_ml = {
        (name, phase): volume_ml
        for phase, samples in phases.items()
        for name, volume_ml in (samples.own_volumes_ml or {}).items()
    }
    return Findings(
        conditions=prediction.conditions,
        values=with_derived(study, measured),
        agreements=dict(zip(parts, in_threads(agreement_of, parts), strict=True)),
        areas_mm2={(name, phase): _area_mm2(phases[phase], name) for name, phase in parts},
        finest_spacing_mm=float(next(iter(phases.values())).grid.spacing_mm.min()),
        members=next(iter(phases.values())).members,
        image_quality=prediction.image_quality,
        flags=[*prediction.flags, *about_segmentation(study.check(prediction))],
        post_operative=prediction.post_operative,
        edits=prediction.edits,
        # Answers choose between contours of our own.
        questions=[] if own_volumes_ml else [fork.question for fork in study.questions(prediction)],
        own_volumes_ml=own_volumes_ml,
    )


def with_derived(study: Study, measured: Mapping[Key, np.ndarray]) -> dict[Key, np.ndarray]:
    """Add every quantity that these give, element by element, and group all by structure."""
    values = dict(measured)
    for quantity in study.quantities:
        if isinstance(quantity, Derived) and values.keys() >= set(quantity.sources):
            values[quantity.key] = quantity.formula(*(values[source] for source in quantity.sources))
    places = {name: place for place, name in enumerate(dict.fromkeys(key.structure for key in values))}
    return dict(sorted(values.items(), key=lambda item: places[item[0].structure]))


def _area_mm2(samples: Samples, name: str) -> float:
    estimate = np.pad(samples.structures[name].estimate, 1)
    faces = [np.count_nonzero(np.diff(estimate, axis=axis)) for axis in range(3)]
    # The faces of voxels overstate a smooth surface by half.
    return float(faces @ (1000 * samples.grid.voxel_ml / samples.grid.spacing_mm)) / 1.5
