"""Sampling an ensemble of networks."""

from functools import cached_property, partial

import numpy as np

from SegmentationUncertaintyLib.core.progress import Progress, portion, silent
from SegmentationUncertaintyLib.core.sampler import Prepared, Sampler
from SegmentationUncertaintyLib.core.samples import Preview, Samples
from SegmentationUncertaintyLib.methods.unet.drawing import locate, sample_unet, suspect_region
from SegmentationUncertaintyLib.methods.unet.loading import open_model
from SegmentationUncertaintyLib.methods.unet.model import Ensemble

ROUGH_SAMPLES = 2


class NetworkSampler(Sampler):
    @cached_property
    def ensemble(self) -> Ensemble:
        """Loaded on first use, so that wrong options are refused without delay."""
        folder = self.method.model_folder(self.options)
        return open_model(folder, self.study.name, device=self.options.device, blind_to=self.blind_to)

    @property
    def structures(self) -> list[str]:
        return list(self.ensemble.description.structures)

    @property
    def usual_section_mm2(self) -> float:
        return self.ensemble.description.recipe.usual_section_mm2

    @property
    def model_digest(self) -> str:
        return self.ensemble.digest

    def load(self) -> None:
        for network in self.ensemble.networks.values():
            network.start()

    def sample(self, scans: Prepared, progress: Progress = silent, *, preview: bool = False) -> Samples:
        return self.drawn(scans, self.count, progress, self.preview if preview else None)

    def sample_roughly(self, scans: Prepared, progress: Progress = silent) -> Samples:
        return self.drawn(scans, ROUGH_SAMPLES, progress)

    def locate(self, scans: Prepared, searched: slice = slice(None)) -> np.ndarray:
        return locate(self.ensemble, scans.stack(self.ensemble.description.inputs), searched)

    def drawn(
        self, scans: Prepared, count: int, progress: Progress, preview: Preview | None = None
    ) -> Samples:
        progress(0, "Finding the structures")
        ensemble, channels = self.ensemble, self.ensemble.description.inputs
        stack = scans.stack(channels)
        region = scans.region(partial(suspect_region, ensemble, stack))
        draw = partial(sample_unet, ensemble, stack, region, seed=self.options.seed)
        if preview:
            preview(scans.tidied(draw(count=1), channels))
        return scans.tidied(draw(count=count, progress=portion(progress, 0.15, 1)), channels)
