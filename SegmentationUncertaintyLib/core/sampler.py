"""Where a study and a method meet: the study offers `Prepared` scans, and a `Sampler` draws from them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.conditions import Conditions
from SegmentationUncertaintyLib.core.evidence import Evidence
from SegmentationUncertaintyLib.core.flags import Flag
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.network_input import NetworkInput
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.progress import Progress, portion, silent
from SegmentationUncertaintyLib.core.samples import Preview, Samples

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.core.image import Image
    from SegmentationUncertaintyLib.core.prediction import Prediction
    from SegmentationUncertaintyLib.core.study import Study


class Prepared:
    """A study's scans, in the forms that methods read. A study supplies those that its methods need."""

    def stack(self, channels: Sequence[str]) -> NetworkInput:
        """Return a network's input."""
        raise NotImplementedError

    def evidence(self, probabilities: Mapping[str, np.ndarray] | None) -> Evidence:
        """Return a CRF's input, from a network's `probabilities` or else from the scans alone."""
        raise NotImplementedError

    def region(self, suspect: Callable[[], np.ndarray]) -> np.ndarray:
        """Return the voxels in which a network is sampled. `suspect` searches for its structures."""
        return suspect()

    def tidied(self, samples: Samples, channels: Sequence[str]) -> Samples:
        """Clear from a network's samples what the anatomy, or the channels that it read, rule out."""
        return samples


@dataclass(frozen=True)
class Given(Prepared):
    """One phase's scans, by input, just as the user gave them. The samples belong on `grid`."""

    images: Mapping[str, "Image"]
    grid: Grid


@dataclass(eq=False)
class Sampler:
    """A method, set up for one run.

    Attributes
    ----------
    blind_to
        A patient whom no network that is used may have seen.
    masks
        The segmentations of each phase, for a method that pools them.
    ours
        Gives our own segmentation, for masks that do not say what they draw.
    flags
        What the method has to say of its samples.
    reads_given_scans
        Another tool's method needs none of the study's preparation, and is run by `sample_given`.
    """

    study: "Study"
    options: Options
    blind_to: str | None = None
    preview: Preview | None = None
    masks: Mapping[Phase, Sequence[Any]] = field(default_factory=dict)
    ours: Callable[[], "Prediction"] = NotImplemented
    flags: list[Flag] = field(default_factory=list)
    reads_given_scans: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.method: Any = self.study.method(self.options)
        self.count = self.options.samples or self.method.samples

    def load(self) -> None:
        """Get ready to sample, which a study may ask for while it prepares the scans."""

    def sample(self, scans: Prepared, progress: Progress = silent, *, preview: bool = False) -> Samples:
        """Draw `count` samples. With `preview`, first show a segmentation to whoever asked for one."""
        raise NotImplementedError

    def sample_given(self, scans: Mapping[Phase, Given], progress: Progress) -> dict[Phase, Samples]:
        share = 1 / len(scans)
        return {
            phase: self.sample(given, portion(progress, done * share, (done + 1) * share))
            for done, (phase, given) in enumerate(scans.items())
        }

    def sample_roughly(self, scans: Prepared, progress: Progress = silent) -> Samples:
        """Draw just enough samples for an estimate."""
        return self.sample(scans, progress)

    def locate(self, scans: Prepared, searched: slice = slice(None)) -> np.ndarray:
        """Return the chance that a voxel is in any structure, cheaply. Only the `searched` slices matter."""
        rough = self.sample_roughly(scans)
        return np.max([part.on_grid(part.probability, rough.grid) for part in rough.structures.values()], 0)

    @property
    def structures(self) -> list[str]:
        """All that the method can draw, in the order that gives them their colours."""
        return list(self.study.structures)

    @property
    def usual_section_mm2(self) -> float:
        """How large a scan's widest slice of the structures should be for the method, or 0 if any will do."""
        return 0.0

    @property
    def model_digest(self) -> str | None:
        return None

    @property
    def settings(self) -> dict[str, Any]:
        """What changes the errors, as plain JSON values."""
        return {"samples": self.count}

    def conditions(self, inputs: Iterable[str]) -> Conditions:
        return Conditions(
            study=self.study.name,
            method=self.method.name,
            model=self.model_digest,
            inputs=sorted(inputs),
            settings=self.settings,
        )
