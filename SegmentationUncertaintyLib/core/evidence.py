"""What the CRF is told: a probability per voxel and structure, from any source."""

from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.core.grid import Grid


@dataclass(frozen=True, eq=False)
class Layer:
    """The evidence for one structure.

    Attributes
    ----------
    probability
        From 0 to 1, on the evidence's grid. Exactly 0 and 1 act as hard constraints.
    guides
        Standardised images on the same grid. A boundary costs less where they have contrast.
    within
        The name of the layer that encloses this one. Its probability is raised to this one's where lower.
    """

    probability: np.ndarray
    guides: tuple[np.ndarray, ...] = ()
    within: str | None = None


@dataclass(frozen=True, eq=False)
class Evidence:
    """Named layers on one grid, each after the one that encloses it. Nothing lies outside `domain` (bool)."""

    grid: Grid
    layers: dict[str, Layer]
    domain: np.ndarray

    def __post_init__(self) -> None:
        earlier: set[str | None] = {None}
        for name, layer in self.layers.items():
            if layer.within not in earlier:
                raise ValueError(f"layer {name!r} lies within {layer.within!r}, which must come before it")
            if any(
                array.shape != self.grid.shape for array in (self.domain, layer.probability, *layer.guides)
            ):
                raise ValueError(f"an array of layer {name!r} lacks the grid's shape, {self.grid.shape}")
            earlier.add(name)

    def nested_probabilities(self) -> dict[str, np.ndarray]:
        """Return the probabilities, zero outside the domain and never below those of an enclosed layer."""
        nested = {
            name: np.multiply(layer.probability, self.domain, dtype=np.float32, order="C")
            for name, layer in self.layers.items()
        }
        for name, layer in reversed(self.layers.items()):
            if layer.within is not None:
                np.maximum(nested[layer.within], nested[name], out=nested[layer.within])
        return nested
