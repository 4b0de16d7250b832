"""Muon (Jordan et al. 2024): momentum, orthogonalised for each layer's weight matrix."""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.9
WEIGHT_DECAY = 0.04
NEWTON_SCHULZ_STEPS = 4
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """For convolution kernels, which torch's own Muon does not take."""

    def __init__(self, kernels: Iterable[Tensor], learning_rate: float, dtype: torch.dtype) -> None:
        super().__init__(kernels, {"lr": learning_rate})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                state = self.state[kernel]
                if not state:
                    state["momentum"] = torch.zeros_like(kernel)
                nesterov = kernel.grad.lerp(state["momentum"].lerp_(kernel.grad, 1 - MOMENTUM), MOMENTUM)
                # Channels last, as the kernels are stored, so that flattening copies nothing.
                rows = nesterov.permute(0, 2, 3, 1)
                update = _orthogonalised(rows.flatten(1).to(self.dtype)).view(rows.shape).permute(0, 3, 1, 2)
                kernel.mul_(1 - group["lr"] * WEIGHT_DECAY).sub_(update, alpha=group["lr"])


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1."""
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
