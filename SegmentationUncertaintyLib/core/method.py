"""What a way of drawing samples declares. Cheap to import."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from SegmentationUncertaintyLib.core.declarations import UNDESCRIBED, Account
from SegmentationUncertaintyLib.core.options import Options

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.core.sampler import Sampler


@dataclass(frozen=True, kw_only=True)
class Method:
    """`own_options` are the fields of `Options` that only some methods read.

    One that `reads_labels` has label values of its own, to which `Options.labels` can give a meaning.

    `tuned_on` lists the cases that set a method without a model, on which it cannot be tested. Without a
    calibration, it `errs_like` one of the fallback's error models, and its `dice_map` gives its risks.
    """

    name: str
    label: str
    samples: int
    tuned_on: Path | None = None
    errs_like: str = "networks"
    dice_map: str | None = None
    account: Account = UNDESCRIBED
    own_options: ClassVar[tuple[str, ...]] = ()
    pools_masks: ClassVar[bool] = False
    reads_labels: ClassVar[bool] = False

    @property
    def uses_model(self) -> bool:
        return "model" in self.own_options

    def sampler_type(self) -> type["Sampler"]:
        raise NotImplementedError

    def for_model(self, folder: Path, peers: Sequence["Method"]) -> "Method":
        """Return the method among `peers` that a user's model is run by, if this one was asked for."""
        return self

    def model_folder(self, options: Options) -> Path | None:
        return None

    def model_digest(self, options: Options, study: str) -> str | None:
        """Identify the weights without loading them."""
        return None

    def training_of(self, digest: str | None) -> list[Account]:
        """Return what a paper says of how these weights were trained, if that is known."""
        return []
