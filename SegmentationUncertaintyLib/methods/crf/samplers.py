"""Sampling a perturbed CRF, on a study's own evidence or on a network's."""

import json
from dataclasses import asdict
from typing import Any

from SegmentationUncertaintyLib.core.evidence import Evidence
from SegmentationUncertaintyLib.core.options import Perturbation
from SegmentationUncertaintyLib.core.progress import Progress, portion, silent
from SegmentationUncertaintyLib.core.sampler import Prepared, Sampler
from SegmentationUncertaintyLib.core.samples import Preview, Samples
from SegmentationUncertaintyLib.methods.crf.perturbation import sample_crf
from SegmentationUncertaintyLib.methods.unet.sampler import NetworkSampler


class CrfSampler(Sampler):
    @property
    def settings(self) -> dict[str, Any]:
        crf = json.loads(json.dumps(asdict(self.method.settings)))
        return super().settings | {"perturbation": str(self.options.perturbation), "crf": crf}

    def sample(self, scans: Prepared, progress: Progress = silent, *, preview: bool = False) -> Samples:
        evidence = self.evidence(scans, portion(progress, 0, 0.35))
        shown = self.preview if preview else None
        return self.cut(evidence, self.options.seed, portion(progress, 0.35, 1), shown)

    def evidence(self, scans: Prepared, progress: Progress) -> Evidence:
        progress(0, "Weighing the evidence")
        return scans.evidence(None)

    def cut(
        self, evidence: Evidence, seed: int, progress: Progress, preview: Preview | None = None
    ) -> Samples:
        return sample_crf(
            evidence,
            settings=self.method.settings,
            perturbation=Perturbation(self.options.perturbation),
            count=self.count,
            seed=seed,
            progress=progress,
            preview=preview,
        )


class NetworkCrfSampler(CrfSampler, NetworkSampler):
    def evidence(self, scans: Prepared, progress: Progress) -> Evidence:
        drawn = self.drawn(scans, 2 * len(self.ensemble.networks), progress)
        return scans.evidence(
            {name: part.on_grid(part.probability, drawn.grid) for name, part in drawn.structures.items()}
        )
