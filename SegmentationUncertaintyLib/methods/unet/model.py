"""A model in memory, ready to sample."""

from dataclasses import dataclass, replace

from SegmentationUncertaintyLib.methods.unet.description import ModelDescription
from SegmentationUncertaintyLib.methods.unet.runtime import Network


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`networks` holds the members by number."""

    description: ModelDescription
    digest: str
    networks: dict[int, Network]

    def only(self, members: tuple[int, ...]) -> "Ensemble":
        return replace(self, networks={member: self.networks[member] for member in members})
