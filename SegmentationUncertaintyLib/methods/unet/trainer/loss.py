"""The loss, which learns nothing from what an example left undrawn (a marginal loss)."""

import torch
from torch import Tensor

from SegmentationUncertaintyLib.methods.unet.description import ModelDescription
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput

LEAST_CHANCE = 1e-30


def membership(description: ModelDescription) -> Tensor:
    """Return the (structures, classes) matrix that sums class probabilities into structures."""
    matrix = torch.zeros(len(description.structures), description.class_count)
    for row, classes in enumerate(description.structures.values()):
        matrix[row, list(classes)] = 1
    return matrix


def drawn_structures(example: LabelledInput, description: ModelDescription) -> Tensor:
    """Return 1 for each structure that the example has drawn, and 0 for the others."""
    return torch.tensor([float(name not in example.undrawn) for name in description.structures])


def cross_entropy(probabilities: Tensor, shares: Tensor, drawn: Tensor, membership: Tensor) -> Tensor:
    """Return the mean over pixels, once the classes that no drawn structure tells apart are summed.

    `probabilities` and the true `shares` have shape (n, classes, y, x), and `drawn` (n, structures).
    """
    differing = (membership[:, :, None] - membership[:, None]).abs()
    alike = (torch.einsum("ns,sab->nab", drawn, differing) == 0).float()
    log_chances = (alike @ probabilities.flatten(2) + LEAST_CHANCE).log()
    return -(log_chances * shares.flatten(2)).sum(dim=1).mean()


def segmentation_loss(
    logits: Tensor, shares: Tensor, drawn: Tensor, membership: Tensor, dice_weight: float
) -> Tensor:
    """Return the cross-entropy, plus one minus the mean soft Dice of each structure where it was drawn."""
    probabilities = logits.softmax(dim=1)
    predicted, true = (
        drawn[..., None] * (membership @ classes.flatten(2)) for classes in (probabilities, shares)
    )
    dice = (2 * (predicted * true).sum((0, 2)) + 1) / ((predicted + true).sum((0, 2)) + 1)
    return cross_entropy(probabilities, shares, drawn, membership) + dice_weight * (1 - dice.mean())
