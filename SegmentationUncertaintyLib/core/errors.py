"""The errors that a user can put right, in words that know which of their parts may be shared."""

from collections.abc import Iterable, Mapping
from os import PathLike


class Reason(str):
    """A message that is put together from our own words and from `private` ones. A path is private.

    `parts` pairs each piece of the text with what stands in for it outside `sources.json` and the screen.
    """

    parts: list[tuple[str, str]]

    @classmethod
    def of(cls, *pieces: "str | PathLike[str]") -> "Reason":
        marked = (piece if isinstance(piece, str) else private(piece) for piece in pieces)
        return cls.from_parts(part for piece in marked for part in getattr(piece, "parts", [(piece, piece)]))

    @classmethod
    def from_parts(cls, parts: Iterable[tuple[str, str]]) -> "Reason":
        listed = list(parts)
        reason = cls("".join(text for text, _ in listed))
        reason.parts = listed
        return reason


def private(text: object, stand_in: str = "<file>") -> Reason:
    """Mark what a user or a file supplied, and may therefore name a patient."""
    return Reason.from_parts([(str(text), stand_in)])


def shareable(message: str, stand_ins: Mapping[str, str] = {}) -> str:
    """Spell a message from its safe parts. Of a text that is no `Reason`, nothing is known to be safe."""
    if not isinstance(message, Reason):
        return "The cause is in sources.json."
    return "".join(stand_ins.get(text, stand_in) for text, stand_in in message.parts)


class InputError(ValueError):
    """Input refused. The message names the file, the cause and the remedy, and is given as `Reason.of`."""

    def __init__(self, *pieces: "str | PathLike[str]") -> None:
        super().__init__(Reason.of(*pieces))

    @property
    def reason(self) -> Reason:
        return self.args[0]


class MissingPackageError(RuntimeError):
    """A method needs a package that is absent or broken. The message says how to repair it."""
