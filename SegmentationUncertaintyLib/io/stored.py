"""Typed JSON files: dataclasses out, and checked dataclasses in. Cheap to import."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from SegmentationUncertaintyLib.core.errors import InputError, private
from SegmentationUncertaintyLib.io.held_files import remedy_for

Stored = TypeVar("Stored")
Migration = Callable[[dict[str, Any]], None]
"""Changes the plain values of one format version, in place, into those of the next."""


def json_text(stored: Any, migrations: Sequence[Migration] = (), *, indent: int | None = 1) -> str:
    """Spell a dataclass in the newest format, which is the one after its last migration."""
    plain = {"format_version": len(migrations) + 1, **asdict(stored)}
    return json.dumps(plain, indent=indent, allow_nan=False) + "\n"


def read_json(path: Path, kind: type[Stored], remedy: str, migrations: Sequence[Migration] = ()) -> Stored:
    """Read a file of any format so far as a `kind`. One that states no version is of the first."""
    # Imported here, so that the panel opens before Slicer has installed it.
    import msgspec

    try:
        plain = msgspec.json.decode(path.read_bytes(), type=dict)
        version = plain.pop("format_version", 1)
        if version not in range(1, len(migrations) + 2):
            raise ValueError(f"its format is version {version}, which this release does not know")
        for migrate in migrations[version - 1 :]:
            migrate(plain)
        return msgspec.convert(plain, kind)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, msgspec.MsgspecError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else getattr(error, "strerror", error)
        remedy = remedy_for(error, remedy)
        raise InputError(path, " cannot be used: ", private(cause, "<cause>"), f". {remedy}") from error
