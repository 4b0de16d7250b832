"""What a result keeps of a cine's cycle. Cheap to import."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class VolumeCurve:
    """Each structure's volume per frame of a cine: rows of value, lower and upper end of its `band`."""

    times_ms: list[float] | None
    volumes_ml: dict[str, list[list[float]]]
    ed_frame: int
    es_frame: int
    band: str = "estimated range"
