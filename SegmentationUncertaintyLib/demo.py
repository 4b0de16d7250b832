"""The demo: a study, on its phantom."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.analysis import predict
from SegmentationUncertaintyLib.calibration.calibration import available_calibrations
from SegmentationUncertaintyLib.catalogue import studies
from SegmentationUncertaintyLib.conclusion import conclude
from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.images.nrrd_files import write_image
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.progress import Progress, portion, silent
from SegmentationUncertaintyLib.results.folder import Output, staged
from SegmentationUncertaintyLib.results.names import phantom_file
from SegmentationUncertaintyLib.results.result import Result, write_result_files


@dataclass(frozen=True, eq=False)
class Phantom:
    scans: dict[str, Image]
    truth: dict[str, np.ndarray]

    @property
    def volumes_ml(self) -> dict[str, float]:
        voxel_ml = next(iter(self.scans.values())).grid.voxel_ml
        return {name: float(mask.sum() * voxel_ml) for name, mask in self.truth.items()}


def analyse_demo(
    *,
    out: Path | str,
    overwrite: bool = False,
    progress: Progress = silent,
    method: str = "crf",
    **options: Any,
) -> Result:
    """Analyse a phantom of known volume, by default without torch. Its scans are saved with the result."""
    study, chosen = next(iter(studies().values())), Options(method=method, **options)
    calibrations = available_calibrations(study, chosen)
    with staged(
        Path(out), Output.RESULT, overwrite=overwrite, inputs=[chosen.model, chosen.calibration]
    ) as folder:
        progress(0, "Making the phantom")
        phantom = study.phantom()
        prediction = predict(study, phantom.scans, chosen, portion(progress, 0.15, 0.85))
        truth = ", ".join(
            f"{structure.label.lower()} {phantom.volumes_ml[structure.name]:.1f} mL"
            for structure in prediction.structures
        )
        note = Flag("phantom", f"This is a phantom. Its true volumes are: {truth}.", Severity.NOTE)
        sources = {name: Path(out) / phantom_file(name) for name in phantom.scans}
        progress(0.85, "Writing the result")
        result = conclude(
            replace(prediction, flags=[*prediction.flags, note], sources=sources), chosen, calibrations
        )
        write_result_files(result, folder)
        for name, scan in phantom.scans.items():
            write_image(scan, folder / phantom_file(name))
    progress(1, "Done")
    return result
