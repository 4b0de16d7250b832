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
        return (self.study, self.method, self.model) == (other.study, other.method, other.model)

    def differences(self, calibrated: "Conditions") -> list[str]:
        """Say, for a reader, how these conditions depart from the `calibrated` ones."""
        if (self.study, self.method) != (calibrated.study, calibrated.method):
            return [f"the calibration is for the {calibrated.study} method {calibrated.method}"]
        if self.model != calibrated.model:
            return ["the calibration is for another model"]
        found = [
            f"the setting {name} is not the calibrated one"
            for name in dict.fromkeys([*self.settings, *calibrated.settings])
            if self.settings.get(name) != calibrated.settings.get(name)
        ]
        if self.inputs != calibrated.inputs:
            found.append(f"there is no calibration for {', '.join(self.inputs)} as the only inputs")
        return found
