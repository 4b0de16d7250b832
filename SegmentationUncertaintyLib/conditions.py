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

    def differences(self, calibrated: "Conditions") -> list[str]:
        """Say, for a reader, how these conditions depart from the `calibrated` ones."""
        if not self.same_model(calibrated):
            return [
                f"the calibration is for another {'model' if self.method == calibrated.method else 'method'}"
            ]
        found = [
            f"the setting {name} is not the calibrated one"
            for name in dict.fromkeys([*self.settings, *calibrated.settings])
            if self.settings.get(name) != calibrated.settings.get(name)
        ]
        if self.inputs != calibrated.inputs:
            found.append(f"there is no calibration for {', '.join(self.inputs)} as the only inputs")
        return found
