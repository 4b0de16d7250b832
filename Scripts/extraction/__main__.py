"""Train the network that finds the brain, and write it to Resources/Models/brain-extraction.onnx.

pip install --no-deps --target deepbet-files deepbet
python -m Scripts.extraction HEADS HEARTS deepbet-files/data/models/bbox_model.pt

HEADS holds the folders healthy and lgg, and HEARTS the ACDC cases, which serve as other anatomy.
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from Scripts.extraction.heads import Head, other_anatomy, training_heads
from Scripts.extraction.network import ExtractionNetwork, export
from Scripts.extraction.synthesis import Example, Synthesiser
from SegmentationUncertaintyLib.core.resources import RESOURCES

STEPS = 5700
LEARNING_RATE = 4e-3
# How often a healthy head, a glioma and other anatomy are shown.
SHARES = (0.54, 0.43, 0.03)
# Posing a head costs as much as a step, so each pose serves a few examples.
POSES, STEPS_PER_POSE = 24, 3
EDGE_MM, FAR_MM = 1.5, 8.0
SURGERY_WEIGHT = 0.5


def losses(depth_mm: Tensor, surgery: Tensor, example: Example) -> Tensor:
    inside = torch.sigmoid(example.depth_mm / EDGE_MM)
    outline = functional.binary_cross_entropy_with_logits(depth_mm / EDGE_MM, inside, example.weight)
    distance = ((depth_mm - example.depth_mm.clamp(-FAR_MM, FAR_MM)).abs() * example.weight).mean()
    flap = functional.avg_pool3d(example.surgery[None], 4)[0]
    operated = functional.binary_cross_entropy_with_logits(surgery, flap, 1 + 3 * flap)
    return torch.stack([outline, 0.02 * distance, SURGERY_WEIGHT * operated])


def trained(
    heads: Sequence[Head],
    shares_done: Iterable[float],
    report: Callable[[int, np.ndarray, ExtractionNetwork], None],
) -> ExtractionNetwork:
    torch.manual_seed(0)
    synthesiser = Synthesiser(seed=0)
    random = synthesiser.random
    kinds = np.array([2 if head.sequence == "other" else int(not head.healthy) for head in heads])
    chances = (SHARES / np.bincount(kinds))[kinds]
    poses = [synthesiser.posed(heads[index]) for index in random.choice(len(heads), POSES, p=chances)]

    network = ExtractionNetwork().to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    kernels = [p for p in network.parameters() if p.ndim == 5 and p.shape[-1] > 1]
    rest = [p for p in network.parameters() if p.ndim < 5 or p.shape[-1] == 1]
    # Muon takes matrices, which here are views of the kernels.
    matrices = [_rows(kernel.detach()) for kernel in kernels]
    optimisers = [
        torch.optim.Muon(matrices, 2 * LEARNING_RATE, weight_decay=0.03, momentum=0.9, ns_steps=4),
        torch.optim.Adam(rest, LEARNING_RATE),
    ]
    history = []
    for step, share_done in enumerate(shares_done):
        if step % STEPS_PER_POSE == 0:
            poses = [*poses[1:], synthesiser.posed(heads[random.choice(len(heads), p=chances)])]
        example = synthesiser.example(poses[random.integers(POSES)])
        with torch.autocast("cpu", torch.bfloat16):
            depth_mm, surgery = network(example.image)
        parts = losses(depth_mm.float(), surgery.float(), example)
        network.zero_grad()
        parts.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        for matrix, kernel in zip(matrices, kernels, strict=True):
            matrix.grad = _rows(kernel.grad)
        for optimiser in optimisers:
            factor = min((step + 1) / 30, 1, 1.4 * (1 - share_done))
            optimiser.param_groups[0]["lr"] = factor * optimiser.defaults["lr"]
            optimiser.step()
        history.append(parts.detach().numpy())
        if (step + 1) % 250 == 0:
            report(step + 1, np.mean(history[-250:], axis=0), network)
    return network


def _rows(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 4, 1).view(len(kernel), -1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("heads", "hearts", "teacher"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    heads = [
        *training_heads(arguments.heads, arguments.teacher),
        *other_anatomy(sorted(arguments.hearts.glob("*/ed.nii.gz"))[::10]),
    ]
    network = trained(
        heads, np.arange(STEPS) / STEPS, lambda step, parts, _: print(step, parts.round(4), flush=True)
    )
    export(network, RESOURCES / "Models" / "brain-extraction.onnx")


if __name__ == "__main__":
    main()
