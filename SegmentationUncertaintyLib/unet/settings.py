"""What a network looks like and how it is trained. Importing this needs no torch."""

from dataclasses import dataclass
from enum import StrEnum

PAPER_WIDTHS = (32, 64, 128, 256, 512)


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
    patch_px
        The finest level works on squares of this many pixels a side. At 2 it has a quarter of the
        positions, and still predicts every pixel.
    pixel_mm
        Slices are resampled to this spacing.
    neighbour_mm
        The slices this far above and below come as further channels. 0 gives none.
    """

    widths: tuple[int, ...] = (32, 64, 128, 160)
    patch_px: int = 2
    pixel_mm: float = 1.0
    neighbour_mm: float = 0.0
    posterior: Posterior = Posterior.CENTRAL_DROPOUT
    dropout_rate: float = 0.2

    @property
    def stride_px(self) -> int:
        """The sides of an input must be multiples of this."""
        return self.patch_px * 2 ** (len(self.widths) - 1)

    @property
    def slices_per_input(self) -> int:
        return 3 if self.neighbour_mm else 1


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How each member of an ensemble is trained.

    Attributes
    ----------
    gain_sd
        Spread of the logarithm of the random brightness.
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
    dice_weight: float = 1.0
    kl_weight: float = 30.0
    prior_sd: float = 1.0
    seed: int = 0


@dataclass(frozen=True)
class Fold:
    """One member's patients. Validation only picks its checkpoint, and it never meets `unseen`."""

    training: tuple[str, ...]
    validation: tuple[str, ...]
    unseen: tuple[str, ...]
