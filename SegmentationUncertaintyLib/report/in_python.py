"""A result for other Python libraries: SimpleITK images, rows that pandas takes, and a notebook's view."""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk

from SegmentationUncertaintyLib.assess.measures.uncertainty import uncertainty_map
from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.samples import Samples, StructureSamples
from SegmentationUncertaintyLib.io.results.summary import Summary
from SegmentationUncertaintyLib.report import wording
from SegmentationUncertaintyLib.report.page import report_html


@dataclass(frozen=True, eq=False, repr=False)
class ResultView:
    """The images lie on the grid of the scan that was analysed. `phase` is needed where there are several."""

    summary: Summary
    prediction: Prediction

    def segmentation(self, structure: str | None = None, phase: Phase = None) -> sitk.Image:
        """Return one structure's mask, or a label map of all by `label_values`, later ones over earlier."""
        samples = self._samples(phase)
        values = {structure: 1} if structure else self.label_values()
        labels = np.zeros(samples.grid.shape, np.min_scalar_type(max(values.values())))
        for name, value in values.items():
            part = self._part(name, phase)
            labels[part.box][part.estimate] = value
        return Image(labels, samples.grid).to_itk()

    def label_values(self) -> dict[str, int]:
        """Return the values of the mask that was given, or of the study's public data sets, or 1, 2, 3..."""
        usual = self.prediction.study.labels
        own = {}
        for structure in self.summary.structures:
            values = set(usual.get(structure.name, ()))
            inner = (others for others in map(set, usual.values()) if others < values)
            own[structure.name] = structure.value or min(values.difference(*inner), default=0)
        are_distinct = len(set(own.values()) - {0}) == len(own)
        return own if are_distinct else {name: value for value, name in enumerate(own, 1)}

    def probability(self, structure: str, phase: Phase = None) -> sitk.Image:
        part, grid = self._part(structure, phase), self._samples(phase).grid
        return Image(part.on_grid(part.probability.astype(np.float32), grid), grid).to_itk()

    def uncertainty(self, phase: Phase = None) -> sitk.Image:
        """Return each voxel's uncertainty, from 0 to 1 bit."""
        samples = self._samples(phase)
        return uncertainty_map(samples).resampled(samples.grid).to_itk()

    def rows(self) -> list[dict[str, Any]]:
        """Return the measurements, for `pandas.DataFrame`."""
        verdict = str(self.summary.qc.verdict)
        return [measurement.cells | {"verdict": verdict} for measurement in self.summary.measurements]

    def lesion_rows(self) -> list[dict[str, Any]]:
        return [lesion.cells for lesion in self.summary.lesions]

    def __repr__(self) -> str:
        verdict = self.summary.qc.verdict
        lines = [
            f"{row.structure}, {row.quantity.lower()}: {row.value} ({row.kind} {row.bounds})"
            + f". {row.note}" * bool(row.note)
            for row in wording.rows(self.summary)
        ]
        return "\n".join([f"{verdict.upper()}: {wording.headline(self.summary)}", *lines])

    def _repr_html_(self) -> str:
        """Show the report in a frame, which keeps its styles and the notebook apart."""
        shown = self.prediction.calibrated
        uncertainty = {phase: uncertainty_map(samples) for phase, samples in shown.phases.items()}
        page = html.escape(report_html(self.summary, shown, uncertainty))
        style = "width: 100%; height: 50em; border: 0; background: white"
        return f'<iframe title="Report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def _samples(self, phase: Phase) -> Samples:
        if phase not in (phases := self.prediction.phases):
            raise InputError(f"phase is {phase!r}. Give {' or '.join(map(repr, phases))}.")
        return phases[phase].calibrated

    def _part(self, structure: str, phase: Phase) -> StructureSamples:
        if structure not in (parts := self._samples(phase).structures):
            raise InputError(f"The result has no structure {structure!r}. Choose {', '.join(parts)}.")
        return parts[structure]
