"""Training one member of an ensemble, resumably."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor

from SegmentationUncertaintyLib.core.progress import Progress
from SegmentationUncertaintyLib.methods.unet.description import ModelDescription, weights_path
from SegmentationUncertaintyLib.methods.unet.planes import Planes
from SegmentationUncertaintyLib.methods.unet.pytorch.device import as_array, as_tensor, fastest_dtype
from SegmentationUncertaintyLib.methods.unet.pytorch.weights import (
    load_weights,
    new_network,
    save_tensors,
    save_weights,
)
from SegmentationUncertaintyLib.methods.unet.settings import Posterior
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.methods.unet.trainer.batches import Batches
from SegmentationUncertaintyLib.methods.unet.trainer.loss import (
    cross_entropy,
    drawn_structures,
    membership,
    segmentation_loss,
)
from SegmentationUncertaintyLib.methods.unet.trainer.optimiser import Muon

CHECKPOINTS = 25
SELECTED_FROM_SHARE = 0.9
WARM_UP_SHARE = 0.02
DECAY_SHARE = 0.7
ADAM_SHARE_OF_RATE = 0.5
VALIDATION_SLICES_PER_CASE = 24


class MemberTraining:
    """One member's network and optimisers. A step depends only on its number, so resuming is exact."""

    def __init__(
        self,
        description: ModelDescription,
        member: int,
        examples: Sequence[LabelledInput],
        device: torch.device,
    ) -> None:
        fold = description.folds[member]
        training = [example for example in examples if example.patient in fold.training]
        self.validation = [example for example in examples if example.patient in fold.validation]
        self.training_pixels = sum(example.classes.size for example in training)
        self.batches = Batches(training, description, device)
        self.description, self.member, self.device = description, member, device
        self.dtype = fastest_dtype(device)
        self.membership = membership(description).to(device)

        self._seed(-1)
        self.network = new_network(description).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        parameters = dict(self.network.named_parameters())
        kernels = {name: tensor for name, tensor in parameters.items() if name.endswith("conv.weight")}
        others = [tensor for name, tensor in parameters.items() if name not in kernels]
        rate = description.recipe.learning_rate
        fused = device.type == "cuda"  # For a CPU, torch has it only from 2.4 on.
        self.optimisers = {
            "muon": Muon(kernels.values(), rate, self.dtype),
            "adam": torch.optim.Adam(others, rate * ADAM_SHARE_OF_RATE, betas=(0.9, 0.99), fused=fused),
        }
        self.step = 0
        self.best_log_likelihood = -math.inf
        self.best_weights: dict[str, Tensor] = {}

    def run(self, folder: Path, checkpoint: Path, start_from: Path | None, progress: Progress) -> None:
        """Train from `checkpoint` if it exists, and write the best weights into the model `folder`."""
        steps = self.description.recipe.steps
        if checkpoint.exists():
            # From bytes, since Windows cannot replace a file that is mapped.
            self._restore(load(checkpoint.read_bytes()))
        elif start_from:
            load_weights(self.network, weights_path(start_from, self.member), keep_spread=True)
        while self.step < steps:
            loss = self._train_step()
            self.step += 1
            if self.step % math.ceil(steps / CHECKPOINTS) == 0 or self.step == steps:
                # Early weights can win on likelihood merely by being less sure; they segment worse.
                if self.step >= SELECTED_FROM_SHARE * steps:
                    self._keep_if_best()
                save_tensors(self._state(), checkpoint)
            progress(self.step / steps, f"Member {self.member + 1}, step {self.step}, loss {loss:.3f}")
        save_weights(self.best_weights, weights_path(folder, self.member))

    def _seed(self, step: int) -> np.random.Generator:
        rng = np.random.default_rng([self.description.recipe.seed, self.member, step + 1])
        torch.manual_seed(int(rng.integers(2**62)))
        return rng

    def _logits(self, slices: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            return (
                self.network(slices.to(self.device, memory_format=torch.channels_last)).contiguous().float()
            )

    def _train_step(self) -> float:
        recipe = self.description.recipe
        done = (self.step + 0.5) / recipe.steps
        slices, shares, drawn = self.batches.draw(self._seed(self.step))
        self.network.train()
        loss = segmentation_loss(self._logits(slices), shares, drawn, self.membership, recipe.dice_weight)
        if self.description.architecture.posterior == Posterior.BAYES_BY_BACKPROP:
            loss = (
                loss + recipe.kl_weight * self.network.kl_divergence(recipe.prior_sd) / self.training_pixels
            )
        loss.backward()
        for optimiser in self.optimisers.values():
            schedule = min(done / WARM_UP_SHARE, 1, (1 - done) / DECAY_SHARE)
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * schedule
            optimiser.step()
            optimiser.zero_grad()
        return loss.item()

    @torch.no_grad()
    def _keep_if_best(self) -> None:
        self.network.eval()
        log_likelihoods = []
        for example in self.validation:
            planes = Planes(example.stack, self.description.architecture)
            slices = np.arange(
                0, len(example.classes), math.ceil(len(example.classes) / VALIDATION_SLICES_PER_CASE)
            )
            logits = as_array(self._logits(as_tensor(planes.slices(slices))))
            probabilities = as_tensor(planes.to_stack(logits, planes.whole)).softmax(dim=1)
            classes = torch.arange(self.description.class_count)[:, None, None]
            shares = (as_tensor(example.classes[slices, None]) == classes).float()
            drawn = drawn_structures(example, self.description).expand(len(slices), -1)
            log_likelihoods.append(-cross_entropy(probabilities, shares, drawn, self.membership.cpu()).item())
        log_likelihood = float(np.mean(log_likelihoods))
        if not math.isfinite(log_likelihood):
            raise FloatingPointError("Training diverged. Start again with a lower learning rate.")
        if log_likelihood > self.best_log_likelihood:
            self.best_log_likelihood = log_likelihood
            self.best_weights = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}

    def _state(self) -> dict[str, Tensor]:
        state = {"progress/step": torch.tensor(self.step)}
        state["progress/best"] = torch.tensor(self.best_log_likelihood, dtype=torch.float64)
        state |= {f"network/{name}": tensor for name, tensor in self.network.state_dict().items()}
        state |= {f"best/{name}": tensor for name, tensor in self.best_weights.items()}
        for kind, optimiser in self.optimisers.items():
            for index, tensors in optimiser.state_dict()["state"].items():
                state |= {f"{kind}/{index}/{name}": tensor for name, tensor in tensors.items()}
        return state

    def _restore(self, state: dict[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {
                name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)
            }

        self.step = int(state["progress/step"])
        self.best_log_likelihood = float(state["progress/best"])
        self.best_weights = under("best/")
        self.network.load_state_dict(under("network/"))
        for kind, optimiser in self.optimisers.items():
            parameters = optimiser.param_groups[0]["params"]
            # Files hold tensors in plain order, and fused Adam assumes the layout of its parameters.
            stored = {
                index: {
                    name: torch.empty_like(parameter).copy_(tensor) if tensor.ndim else tensor
                    for name, tensor in under(f"{kind}/{index}/").items()
                }
                for index, parameter in enumerate(parameters)
            }
            optimiser.load_state_dict(optimiser.state_dict() | {"state": stored})
