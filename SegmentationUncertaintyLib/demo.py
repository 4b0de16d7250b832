"""The demo: a study, on its phantom."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.analysis import checked_title, predict
from SegmentationUncertaintyLib.calibration.calibration import available_calibrations
from SegmentationUncertaintyLib.catalogue import studies, study_named
from SegmentationUncertaintyLib.conclusion import conclude
from SegmentationUncertaintyLib.flags import Flag, Severity
from SegmentationUncertaintyLib.images.image import Image
from SegmentationUncertaintyLib.images.nrrd_files import write_image
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.progress import Progress, portion, silent
from SegmentationUncertaintyLib.results.folder import Output, staged
from SegmentationUncertaintyLib.results.names import phantom_file
from SegmentationUncertaintyLib.results.result import Result, write_result_files
from SegmentationUncertaintyLib.results.wording import part_label


@dataclass(frozen=True, eq=False)
class Phantom:
    """`truth` is by structure, followed by "/" and the phase where there are several."""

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
    study: str | None = None,
    title: str = "",
    **options: Any,
) -> Result:
    """Analyse a phantom of known volume, by default the first study's. The result keeps its scans."""
    kind, chosen = study_named(study or next(iter(studies()))), Options(**options)
    calibrations, title = available_calibrations(kind, chosen), checked_title(title)
    with staged(
        Path(out), Output.RESULT, overwrite=overwrite, inputs=[chosen.model, chosen.calibration]
    ) as folder:
        progress(0, "Making the phantom")
        phantom = kind.phantom()
        prediction = predict(kind, phantom.scans, chosen, portion(progress, 0.15, 0.85))
        truth = ", ".join(
            f"{part_label(structure.label.lower(), phase)} "
            f"{phantom.volumes_ml['/'.join(filter(None, (structure.name, phase)))]:.1f} mL"
            for structure in prediction.structures
            for phase in prediction.phases
        )
        note = Flag("phantom", f"This is a phantom. Its true volumes are: {truth}.", Severity.NOTE)
        sources = {name: Path(out) / phantom_file(name) for name in phantom.scans}
        progress(0.85, "Writing the result")
        result = conclude(
            replace(prediction, flags=[*prediction.flags, note], sources=sources, title=title),
            chosen,
            calibrations,
        )
        write_result_files(result, folder)
        for name, scan in phantom.scans.items():
            write_image(scan, folder / phantom_file(name))
    progress(1, "Done")
    return result
