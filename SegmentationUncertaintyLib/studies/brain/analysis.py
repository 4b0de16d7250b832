"""From a brain's scans to its samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from SegmentationUncertaintyLib.assess.quality.image_quality import image_quality
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.evidence import Evidence
from SegmentationUncertaintyLib.core.filters import backdrop
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.progress import Progress, portion
from SegmentationUncertaintyLib.core.sampler import Given, Prepared, Sampler
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.core.study import ReferenceOn
from SegmentationUncertaintyLib.core.threads import in_threads, meanwhile, side_by_side
from SegmentationUncertaintyLib.io.images.in_memory import Source, image_from
from SegmentationUncertaintyLib.io.images.skin import without_skin
from SegmentationUncertaintyLib.studies.brain import STUDY
from SegmentationUncertaintyLib.studies.brain.coverage import with_gaps_weighed
from SegmentationUncertaintyLib.studies.brain.crf_layers import tumor_evidence
from SegmentationUncertaintyLib.studies.brain.generative.tumor_model import tumor_probabilities
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import PreparedBrain, prepare_brain
from SegmentationUncertaintyLib.studies.brain.real_pieces import with_fitted_chances
from SegmentationUncertaintyLib.studies.brain.stack import brain_stack
from SegmentationUncertaintyLib.studies.brain.subtraction import (
    ENHANCING,
    blood_flags,
    bright_already,
    subtraction,
)
from SegmentationUncertaintyLib.studies.brain.surgery import surgery_flags

NEEDS_ONE_OF = {"whole_tumor": {"flair", "t2"}, "tumor_core": {"t1c"}, "enhancing_tumor": {"t1c"}}
SHOWN_ORDER = ["flair", "t1c", "t2", "t1"]
SHOWN_PERCENTILES = (0.2, 99.95)


@dataclass
class BrainScans(Prepared):
    """`flags` tell of what the method made of the scans."""

    brain: PreparedBrain
    flags: Sequence[Flag] = ()

    @cached_property
    def bright_already(self) -> np.ndarray:
        return bright_already(self.brain)

    def stack(self, channels: Sequence[str]) -> NetworkInput:
        return brain_stack(self.brain, channels)

    def region(self, suspect: Callable[[], np.ndarray]) -> np.ndarray:
        return suspect() & self.brain.brain

    def tidied(self, samples: Samples, channels: Sequence[str]) -> Samples:
        samples = self.shown(samples, channels)
        is_tumor = samples.structures.keys() <= STUDY.structures.keys()
        return with_fitted_chances(samples, self.brain.brain) if is_tumor else samples

    def shown(self, samples: Samples, channels: Sequence[str]) -> Samples:
        """Keep the structures that the given sequences can show."""
        usable = self.brain.sequences.keys() & set(channels)
        shown = {
            name: part for name, part in samples.structures.items() if usable & NEEDS_ONE_OF.get(name, usable)
        }
        if not shown:
            raise InputError(
                f"The model reads {', '.join(channels)}, and can show none of its structures from "
                f"{', '.join(self.brain.sequences)}. Give more sequences, or another model."
            )
        if part := shown.get(ENHANCING):
            shown[ENHANCING] = part.within(~self.bright_already[part.box])
        return replace(samples, structures=shown)

    def evidence(self, probabilities: Mapping[str, np.ndarray] | None) -> Evidence:
        brain = self.brain
        if probabilities is None:
            probabilities = tumor_probabilities(brain.sequences, brain.brain, brain.grid)
            message = "Without FLAIR the method crf is unreliable. Add FLAIR or use a U-Net."
            self.flags = [] if "flair" in brain.sequences else [Flag("weak_inputs", message)]
        elif foreign := probabilities.keys() - STUDY.structures.keys():
            raise InputError(f"The CRF does not know the model's {min(foreign)}. Use the method unet.")
        if ENHANCING in probabilities:
            probabilities = {**probabilities, ENHANCING: probabilities[ENHANCING] * ~self.bright_already}
        return tumor_evidence(probabilities, brain.sequences, brain.brain, brain.grid)


def predict(inputs: Mapping[str, Source], sampler: Sampler, progress: Progress) -> Prediction:
    images = dict(zip(inputs, in_threads(image_from, inputs.values()), strict=True))
    with meanwhile(sampler.load):
        brain = prepare_brain(images, progress=portion(progress, 0.1, 0.3))
    scans = BrainScans(brain)
    grid, step, given = brain.reference.grid, portion(progress, 0.3, 1), None
    with meanwhile(lambda: (_backdrops(brain), _image_quality(brain))) as looked:
        if sampler.reads_given_scans:
            given = sampler.sample_given({None: Given(images, grid)}, step)[None]
        samples = given.resampled(brain.grid) if given else sampler.sample(scans, step, preview=True)
        backdrops, quality = looked()
    tumor = next(iter(samples.structures.values()))
    surgery, resampled = side_by_side(
        lambda: list(surgery_flags(brain, tumor.on_grid(tumor.estimate, brain.grid))),
        lambda: given or samples.resampled(grid),
    )
    return Prediction(
        conditions=sampler.conditions(images),
        structures=STUDY.described(samples.structures, sampler.structures),
        phases={None: resampled},
        is_oriented=brain.reference.is_oriented,
        slice_axis=grid.axial_axis,
        backdrops={None: backdrops},
        image_quality=quality,
        flags=[
            *with_gaps_weighed(brain.flags, samples, brain.gaps),
            *scans.flags,
            *(() if given else blood_flags(samples, scans.bright_already)),
            *surgery,
        ],
        post_operative=bool(surgery),
        details={"preparation": brain.steps},
    )


def training_stacks(
    images: Mapping[str, Image], channels: Sequence[str], reference_on: ReferenceOn
) -> Iterator[tuple[NetworkInput, np.ndarray]]:
    brain = prepare_brain(images)
    yield brain_stack(brain, channels), reference_on(None, brain.reference, brain.grid)


def _backdrops(brain: PreparedBrain) -> dict[str, Image]:
    shown = {name: brain.sequences[name] for name in SHOWN_ORDER if name in brain.sequences}
    if not brain.is_aligned:
        # Only the first is known to lie in place. Another may have its face where the brain is.
        shown = dict([next(iter(brain.sequences.items()))])
    elif {"t1", "t1c"} <= brain.sequences.keys():
        shown["subtraction"] = subtraction(brain)
    return {name: _backdrop(brain, voxels) for name, voxels in shown.items()}


def _backdrop(brain: PreparedBrain, voxels: np.ndarray) -> Image:
    darkest, brightest = np.percentile(np.sort(voxels[brain.brain]), SHOWN_PERCENTILES)
    black, white = darkest - 0.5, brightest + 1
    shown = backdrop(Image(np.where(brain.brain, voxels, np.float32(black)), brain.grid), black, white)
    # What was wrongly taken for the brain may hold the face.
    is_doubtful = any(flag.may_show_face for flag in brain.flags)
    return without_skin(shown, brain.reference) if is_doubtful else shown


def _image_quality(brain: PreparedBrain) -> dict[str, float]:
    """Scans with their skull come from the clinic, where surgery often goes unnoticed."""
    box = bounding_box(brain.brain)
    return {"head/skull": float(brain.had_skull)} | {
        f"{STUDY.input_label(name)}/{measure}": value
        for name, voxels in brain.sequences.items()
        for measure, value in image_quality(Image(voxels, brain.grid), box, tissue=brain.brain).items()
    }
