"""The ways to draw samples, as a study lists them. Cheap to import: the work is in `sampler`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from SegmentationUncertaintyLib.crf.settings import CrfSettings
from SegmentationUncertaintyLib.errors import InputError
from SegmentationUncertaintyLib.methods import accounts
from SegmentationUncertaintyLib.methods.accounts import Account
from SegmentationUncertaintyLib.options import CRF_SAMPLES, UNET_SAMPLES, Options
from SegmentationUncertaintyLib.resources import RESOURCES

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.methods.sampler import Sampler

SHIPPED_MODELS = RESOURCES / "Models"


@dataclass(frozen=True, kw_only=True)
class Method:
    """`own_options` are the fields of `Options` that only some methods read.

    `tuned_on` lists the cases that set a method without a model, on which it cannot be tested. Without a
    calibration, it `errs_like` one of the fallback's error models, and its `dice_map` gives its risks.
    """

    name: str
    label: str
    samples: int
    tuned_on: Path | None = None
    errs_like: str = "networks"
    dice_map: str | None = None
    account: Account = accounts.UNDESCRIBED
    own_options: ClassVar[tuple[str, ...]] = ()
    pools_masks: ClassVar[bool] = False
    toss_up_share: ClassVar[float] = 0.5
    """The share of its samples that hold a piece which is as likely real as not."""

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

    def training_of(self, digest: str | None) -> list[Account]:
        """Return what a paper says of how these weights were trained, if that is known."""
        return []


@dataclass(frozen=True, kw_only=True)
class Crf(Method):
    """A perturbed CRF on the evidence that the study gives."""

    name: str = "crf"
    label: str = "Perturbed CRF"
    account: Account = accounts.PERTURBED_CRF
    samples: int = CRF_SAMPLES
    settings: CrfSettings
    own_options = ("perturbation",)

    def sampler_type(self) -> type["Sampler"]:
        from SegmentationUncertaintyLib.methods.crf import CrfSampler

        return CrfSampler


@dataclass(frozen=True, kw_only=True)
class UNet(Method):
    """An ensemble of networks: the user's, or else the `shipped` one, whose `training` a paper cites."""

    name: str = "unet"
    label: str = "U-Net ensemble"
    account: Account = accounts.UNET_SAMPLES
    samples: int = UNET_SAMPLES
    shipped: str | None = None
    training: Account = accounts.UNDESCRIBED
    own_options: ClassVar[tuple[str, ...]] = ("model", "device")

    def sampler_type(self) -> type["Sampler"]:
        from SegmentationUncertaintyLib.methods.networks import NetworkSampler

        return NetworkSampler

    def for_model(self, folder: Path, peers: Sequence[Method]) -> Method:
        from SegmentationUncertaintyLib.unet.description import read_description

        declared = read_description(folder).method
        return next((method for method in peers if method.name == declared), self)

    def model_folder(self, options: Options) -> Path:
        if not (options.model or self.shipped):
            raise InputError(f"The method {self.name} needs a model made by `train`. Give it with --model.")
        return Path(options.model or SHIPPED_MODELS / str(self.shipped))

    def training_of(self, digest: str | None) -> list[Account]:
        """Only the weights tell whether a result is that of the model which this version ships."""
        from SegmentationUncertaintyLib.unet.description import model_digest, read_description

        folder = SHIPPED_MODELS / str(self.shipped)
        is_shipped = self.shipped and model_digest(folder, read_description(folder)) == digest
        return [self.training] if is_shipped else []


@dataclass(frozen=True, kw_only=True)
class UNetCrf(UNet):
    """A perturbed CRF on the mean probabilities of an ensemble."""

    name: str = "unet-crf"
    label: str = "U-Net ensemble, then perturbed CRF"
    account: Account = accounts.UNET_THEN_CRF
    samples: int = CRF_SAMPLES
    settings: CrfSettings
    own_options = (*UNet.own_options, *Crf.own_options)
    # The CRF charges for edges.
    toss_up_share = 0.25

    def sampler_type(self) -> type["Sampler"]:
        from SegmentationUncertaintyLib.methods.crf import NetworkCrfSampler

        return NetworkCrfSampler

    def for_model(self, folder: Path, peers: Sequence[Method]) -> Method:
        return self
