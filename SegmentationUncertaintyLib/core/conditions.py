"""What a calibration belongs to."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """Everything that changes the errors of a result. The seed and the device do not.

    Attributes
    ----------
    model
        The digest of the weights, if the method has any.
    settings
        Plain JSON values by name.
    """

    study: str
    method: str
    model: str | None
    inputs: list[str]
    settings: dict[str, Any]

    def same_model(self, other: "Conditions") -> bool:
        """A model and the kind of settings fix the method, whatever name it was run under."""
        mine, theirs = (
            (side.study, side.model or side.method, side.settings.keys()) for side in (self, other)
        )
        return mine == theirs

    def differing(self, other: "Conditions") -> str:
        """Name what makes `other` not the same model."""
        return "model" if self.method == other.method else "method"
