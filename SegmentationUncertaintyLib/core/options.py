"""The options that all studies share. Cheap to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.resources import CALIBRATION_FILES, SHIPPED_CALIBRATIONS

CRF_SAMPLES = 100
UNET_SAMPLES = 24
SAMPLE_LIMITS = (2, 1000)
MAX_SEED = 2**32 - 1

Labels = Mapping[str, Sequence[int]]
"""The values of each structure in a label map."""


class Perturbation(StrEnum):
    """How far one random draw reaches."""

    VOXEL = "voxel"
    SUPERVOXEL = "supervoxel"
    CORRELATED = "correlated"


def named_calibrations() -> dict[str, Path]:
    return {folder.name: folder for folder in sorted(SHIPPED_CALIBRATIONS.glob("*/"))}


def check_labels(labels: Labels | None) -> None:
    for name, values in (labels or {}).items():
        if not (
            isinstance(values, Sequence)
            and values
            and all(isinstance(value, int) and value > 0 for value in values)
        ):
            raise InputError(
                f"The labels of {name} are {values!r}. Give whole numbers above 0, such as [1, 2]."
            )


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to analyse.

    Attributes
    ----------
    method
        By default the study's best or, with a `model`, the model's own.
    samples
        By default 100 from the CRF and 24 from a U-Net.
    level
        The share of patients whose true value an interval is to hold.
    model, calibration
        Folders made by `train` and `calibrate`; by default the shipped ones. A further shipped calibration
        is chosen by its name.
    labels
        What the values mean in a label map among the inputs. Values that are not named are left out.
    lesions
        List the separate pieces of each structure, in a study that does so only on request.
    post_operative
        No shipped calibration covers such scans, so the result gives estimated ranges.
    """

    method: str | None = None
    samples: int | None = None
    seed: int = 0
    level: float = 0.9
    perturbation: Perturbation | str = Perturbation.CORRELATED
    model: Path | str | None = None
    calibration: Path | str | None = None
    device: str = "auto"
    labels: Labels | None = None
    lesions: bool = False
    post_operative: bool = False

    def __post_init__(self) -> None:
        check_labels(self.labels)
        # A folder of that name may well be the data set, which holds no calibration.
        if self.calibration and not any(Path(self.calibration).glob(CALIBRATION_FILES)):
            shipped = named_calibrations().get(str(self.calibration).casefold())
            object.__setattr__(self, "calibration", shipped or self.calibration)
        if self.samples is not None and not SAMPLE_LIMITS[0] <= self.samples <= SAMPLE_LIMITS[1]:
            raise InputError(f"samples is {self.samples}. Give {SAMPLE_LIMITS[0]} to {SAMPLE_LIMITS[1]}.")
        if not 0 <= self.seed <= MAX_SEED:
            raise InputError(f"seed is {self.seed}. Give a whole number from 0 to {MAX_SEED}.")
        if not 0 < self.level < 1:
            raise InputError(f"level is {self.level}. Give a share between 0 and 1, such as 0.9.")
        if self.perturbation not in list(Perturbation):
            raise InputError(f"perturbation is {self.perturbation!r}. Choose {', '.join(Perturbation)}.")
