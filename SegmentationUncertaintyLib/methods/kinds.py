"""The ways to draw samples, as a study lists them. Cheap to import: the work is in `sampler`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from SegmentationUncertaintyLib.core.declarations import UNDESCRIBED, Account
from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.method import Method
from SegmentationUncertaintyLib.core.options import CRF_SAMPLES, SAMPLE_LIMITS, UNET_SAMPLES, Options
from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintyLib.methods import accounts
from SegmentationUncertaintyLib.methods.crf.settings import CrfSettings

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.core.sampler import Sampler

SHIPPED_MODELS = RESOURCES / "Models"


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
        from SegmentationUncertaintyLib.methods.crf.samplers import CrfSampler

        return CrfSampler


@dataclass(frozen=True, kw_only=True)
class UNet(Method):
    """An ensemble of networks: the user's, or else the `shipped` one, whose `training` a paper cites."""

    name: str = "unet"
    label: str = "U-Net ensemble"
    account: Account = accounts.UNET_SAMPLES
    samples: int = UNET_SAMPLES
    shipped: str | None = None
    training: Account = UNDESCRIBED
    own_options: ClassVar[tuple[str, ...]] = ("model", "device")

    def sampler_type(self) -> type["Sampler"]:
        from SegmentationUncertaintyLib.methods.unet.sampler import NetworkSampler

        return NetworkSampler

    def for_model(self, folder: Path, peers: Sequence[Method]) -> Method:
        from SegmentationUncertaintyLib.methods.nnunet.folder import is_nnunet
        from SegmentationUncertaintyLib.methods.unet.description import read_description

        declared = NnUNet.name if is_nnunet(folder) else read_description(folder).method
        return next((method for method in peers if method.name == declared), self)

    def model_folder(self, options: Options) -> Path:
        if not (options.model or self.shipped):
            raise InputError(f"The method {self.name} needs a model made by `train`. Give it with --model.")
        return Path(options.model or SHIPPED_MODELS / str(self.shipped))

    def model_digest(self, options: Options, study: str) -> str:
        from SegmentationUncertaintyLib.methods.unet.description import model_digest, read_description

        description = read_description(folder := self.model_folder(options))
        if description.study != study:
            raise InputError(folder, f" is a {description.study} model. Give one trained for {study}.")
        return model_digest(folder, description)

    def training_of(self, digest: str | None) -> list[Account]:
        """Only the weights tell whether a result is that of the model which this version ships."""
        from SegmentationUncertaintyLib.methods.unet.description import model_digest, read_description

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

    def sampler_type(self) -> type["Sampler"]:
        from SegmentationUncertaintyLib.methods.crf.samplers import NetworkCrfSampler

        return NetworkCrfSampler

    def for_model(self, folder: Path, peers: Sequence[Method]) -> Method:
        return self


@dataclass(frozen=True, kw_only=True)
class NnUNet(Method):
    """The user's trained nnU-Net. Its folds set the number of samples."""

    name: str = "nnunet"
    label: str = "Your nnU-Net"
    account: Account = accounts.NNUNET
    samples: int = SAMPLE_LIMITS[0]
    own_options = UNet.own_options
    reads_labels = True

    def sampler_type(self) -> type["Sampler"]:
        from SegmentationUncertaintyLib.methods.nnunet.sampler import NnUNetSampler

        return NnUNetSampler

    def model_folder(self, options: Options) -> Path:
        if not options.model:
            raise InputError(f"The method {self.name} needs a trained nnU-Net. Give its folder with --model.")
        return Path(options.model)

    def model_digest(self, options: Options, study: str) -> str:
        from SegmentationUncertaintyLib.methods.nnunet.folder import read_trained

        return read_trained(self.model_folder(options)).digest


@dataclass(frozen=True, kw_only=True)
class Opinions(Method):
    """Several masks, each of which is a sample."""

    name: str = "opinions"
    label: str = "Several opinions"
    account: Account = accounts.OPINIONS
    samples: int = SAMPLE_LIMITS[0]
    errs_like: str = "masks"
    pools_masks = True

    def sampler_type(self) -> type["Sampler"]:
        from SegmentationUncertaintyLib.methods.masks.sampler import OpinionSampler

        return OpinionSampler
