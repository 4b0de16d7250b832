"""A case as its study and method leave it, before it is assessed."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from SegmentationUncertaintyLib.core.catalogue import Phase, Structure, study_named
from SegmentationUncertaintyLib.core.checked import Checks
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.edit import Edit
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.core.study import Study


@dataclass(frozen=True, eq=False)
class Movie:
    """`frames` are bytes of shape (frames, k, j, i), freed of faces. Each of `masks` has that shape too."""

    grid: Grid
    frames: np.ndarray
    masks: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False, kw_only=True)
class Prediction:
    """The samples of each phase, on the user's own grid, and what is known of how they came about.

    Attributes
    ----------
    is_oriented
        The scan states how it lies in the patient. Otherwise no side is named.
    slice_axis
        The array axis across the slices that flags and tables count.
    backdrops
        By phase and name, the prepared images as bytes, cropped and on grids of their own. The first is the
        one to show.
    image_quality
        Noise, blur and the like, named "<input>/<measure>".
    flags
        From reading, preparing and sampling. The study's checks of the segmentation come later.
    details
        Further facts for a reader, as plain JSON values, with no path or identifier.
    sources
        The input files by option name. Empty for images that were given in memory.
    curve
        Only its values count, since `conclude` gives it bounds.
    movie
        The frames that the `curve` was measured on. Results of release 0.1.0 have none.
    edits
        The user's corrections that the samples obey, oldest first.
    """

    conditions: Conditions
    structures: list[Structure]
    phases: dict[Phase, Samples]
    is_oriented: bool = True
    slice_axis: int = 0
    backdrops: dict[Phase, dict[str, Image]]
    image_quality: dict[str, float] = field(default_factory=dict)
    flags: list[Flag] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    post_operative: bool = False
    sources: dict[str, Path] = field(default_factory=dict)
    body_surface_m2: float | None = None
    cycles_per_minute: float | None = None
    curve: VolumeCurve | None = None
    movie: Movie | None = None
    title: str = ""
    edits: list[Edit] = field(default_factory=list)
    checks: list[Checks] = field(default_factory=list)

    @property
    def grids(self) -> dict[Phase, Grid]:
        return {phase: samples.grid for phase, samples in self.phases.items()}

    @property
    def study(self) -> Study:
        return study_named(self.conditions.study)

    @property
    def calibrated(self) -> "Prediction":
        return replace(self, phases={phase: raw.calibrated for phase, raw in self.phases.items()})

    @property
    def is_given(self) -> bool:
        """The estimates are another tool's, and the samples were drawn without knowing them."""
        return any(samples.own_volumes_ml for samples in self.phases.values())

    @property
    def has_sides(self) -> bool:
        """The slices of a cine are oblique, and many of their files carry no true orientation."""
        return self.is_oriented and None in self.phases

    @property
    def scan_sources(self) -> dict[str, Path]:
        """The `sources` less the masks."""
        scans = self.study.inputs.keys() - self.study.inputs_of(Form.SEGMENTATION)
        return {name: path for name, path in self.sources.items() if name in scans}
