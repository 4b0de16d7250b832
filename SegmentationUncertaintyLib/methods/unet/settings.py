"""What a network looks like and how it is trained. Cheap to import."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from SegmentationUncertaintyLib.core.errors import InputError


class Posterior(StrEnum):
    """Where a network's randomness lies."""

    CENTRAL_DROPOUT = "central-dropout"
    ALL_DROPOUT = "all-dropout"
    BAYES_BY_BACKPROP = "bbb"


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """A 2D U-Net.

    Attributes
    ----------
    widths
        Channels per level, from the finest to the deepest.
    encoder_depth
        Convolutions per level of the encoder. They are cheap, since dropout samples share them.
    decoder_divisor
        The decoder, which every sample runs, is this many times narrower.
    patch_px
        The finest level works on squares of this many pixels a side. At 2 it has a quarter of the
        positions, and still predicts every pixel.
    pixel_mm
        Slices are resampled to this spacing.
    neighbours_mm
        The slices at these distances above and below come as further channels.
    """

    widths: tuple[int, ...] = (32, 64, 128, 160)
    encoder_depth: int = 3
    decoder_divisor: int = 2
    patch_px: int = 2
    pixel_mm: float = 1.0
    neighbours_mm: tuple[float, ...] = ()
    posterior: Posterior = Posterior.CENTRAL_DROPOUT
    dropout_rate: float = 0.2

    @classmethod
    def from_plain(cls, values: Mapping[str, Any]) -> "Architecture":
        """Take the fields as JSON and the shell give them."""
        kinds = {"widths": tuple, "neighbours_mm": tuple, "posterior": Posterior}
        return cls(**{**values, **{name: kinds[name](values[name]) for name in kinds.keys() & values}})

    def __post_init__(self) -> None:
        _require_between("the number of widths", len(self.widths), 2, 7)
        for width in self.widths:
            _require_between("a width", width, 1, 2048)
        _require_between("encoder_depth", self.encoder_depth, 1, 8)
        _require_between("decoder_divisor", self.decoder_divisor, 1, min(self.widths))
        _require_between("patch_px", self.patch_px, 1, 4)
        _require_between("pixel_mm", self.pixel_mm, 0.05, 20)
        _require_between("the number of neighbours_mm", len(self.neighbours_mm), 0, 8)
        for distance_mm in self.neighbours_mm:
            _require_between("a neighbour's distance", distance_mm, 0.05, 50)
        _require_between("dropout_rate", self.dropout_rate, 0, 0.99)

    @property
    def layers(self) -> tuple[object, ...]:
        """What two models must share to run on the same graphs."""
        return self.widths, self.encoder_depth, self.decoder_divisor, self.patch_px, self.posterior

    @property
    def encoder_is_random(self) -> bool:
        return self.posterior != Posterior.CENTRAL_DROPOUT

    @property
    def stride_px(self) -> int:
        """The sides of an input must be multiples of this."""
        return self.patch_px * 2 ** (len(self.widths) - 1)

    @property
    def slice_offsets_mm(self) -> list[float]:
        return sorted([0, *self.neighbours_mm, *(-distance_mm for distance_mm in self.neighbours_mm)])

    @property
    def slices_per_input(self) -> int:
        return len(self.slice_offsets_mm)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How each member of an ensemble is trained.

    Attributes
    ----------
    gain_sd
        Spread of the logarithm of the random brightness.
    resliced_share
        How many of the crops are cut across the other two axes, which suits only thin slices.
    unfamiliar_share
        How many are made smaller, misshapen, coarser, of another contrast and cut off.
    usual_section_mm2
        The cases' median of the widest slice through all structures. If it is given, a study may magnify
        smaller anatomy to it in use.
    kl_weight, prior_sd
        α and σ of the zero-mean prior, for Bayes by Backprop.
    """

    members: int = 6
    steps: int = 4800
    batch_size: int = 16
    crop_px: int = 112
    learning_rate: float = 0.016
    max_rotation_degrees: float = 180.0
    gain_sd: float = 0.2
    resliced_share: float = 0.0
    unfamiliar_share: float = 0.0
    usual_section_mm2: float = 0.0
    dice_weight: float = 1.0
    kl_weight: float = 30.0
    prior_sd: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        _require_between("members", self.members, 1, 50)
        _require_between("steps", self.steps, 1, 10**7)
        _require_between("batch_size", self.batch_size, 1, 1024)
        _require_between("crop_px", self.crop_px, 1, 1024)
        _require_between("learning_rate", self.learning_rate, 1e-6, 1)
        _require_between("resliced_share", self.resliced_share, 0, 1)
        _require_between("unfamiliar_share", self.unfamiliar_share, 0, 1)
        _require_between("usual_section_mm2", self.usual_section_mm2, 0, 10**6)
        _require_between("dice_weight", self.dice_weight, 0, 100)
        _require_between("kl_weight", self.kl_weight, 0, 10**4)
        _require_between("prior_sd", self.prior_sd, 1e-4, 1000)
        _require_between("seed", self.seed, 0, 2**32 - 1)


@dataclass(frozen=True)
class Fold:
    """One member's patients. Validation only picks its checkpoint, and it never meets `unseen`."""

    training: tuple[str, ...]
    validation: tuple[str, ...]
    unseen: tuple[str, ...]

    @property
    def patients(self) -> set[str]:
        return {*self.training, *self.validation, *self.unseen}


def _require_between(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"{name} is {value}, but must lie between {least} and {most}")
