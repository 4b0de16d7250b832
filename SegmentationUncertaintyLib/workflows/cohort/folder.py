"""Where things lie in a cohort's output folder, and how they are saved. Cheap to import."""

import hashlib
import json
import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from SegmentationUncertaintyLib.io.held_files import patiently
from SegmentationUncertaintyLib.io.results.folder import MANIFEST_FILE
from SegmentationUncertaintyLib.io.results.names import MEASUREMENTS_FILE, SOURCES_FILE, safe_stems
from SegmentationUncertaintyLib.io.stored import Migration, json_text

COHORT_FILE = "cohort.csv"
VALUES_FILE = "values.csv"
GROUPS_FILE = "groups.csv"
ESTIMATES_FILE = "estimates.csv"
METHODS_FILE = "methods.txt"
OVERVIEW_FILE = "cohort.html"
REVIEW_FOLDER = "review"
FOLLOW_UP_FOLDER = "follow-up"
STATE_FOLDER = ".cohort"
OUR_NAMES = {
    COHORT_FILE,
    VALUES_FILE,
    GROUPS_FILE,
    ESTIMATES_FILE,
    METHODS_FILE,
    OVERVIEW_FILE,
    MEASUREMENTS_FILE,
    MANIFEST_FILE,
    SOURCES_FILE,
    REVIEW_FOLDER,
    FOLLOW_UP_FOLDER,
}
MAX_NAME_BYTES = 100


def folder_name(case: str) -> str:
    """Return the case's own name if every system can take it, and otherwise a like name of its own."""
    safe = all(safe_stems([part])[part] == part for part in case.split("."))
    if safe and len(case.encode()) <= MAX_NAME_BYTES and case.casefold() not in OUR_NAMES:
        return case
    # The space makes the name unsafe, which earns it a suffix that tells it from all others.
    return safe_stems([f"{case} "])[f"{case} "]


@dataclass(frozen=True)
class CohortFolder:
    """A run writes the results and `STATE_FOLDER`. It never writes in `REVIEW_FOLDER`, which is people's."""

    path: Path

    @property
    def state(self) -> Path:
        return self.path / STATE_FOLDER

    @property
    def index(self) -> Path:
        return self.state / "index.json"

    @property
    def sources(self) -> Path:
        return self.path / SOURCES_FILE

    @property
    def independent(self) -> Path:
        return self.path / REVIEW_FOLDER / "independent"

    @property
    def calibration(self) -> Path:
        return self.path / REVIEW_FOLDER / "calibration"

    @property
    def follow_ups(self) -> Path:
        return self.state / "follow-ups.json"

    @property
    def standings(self) -> Path:
        return self.state / "standings.json"

    @property
    def estimates(self) -> Path:
        return self.state / "estimates.json"

    @property
    def figures(self) -> Path:
        return self.path / REVIEW_FOLDER / "figures"

    def follow_up(self, patient: str) -> Path:
        return self.path / FOLLOW_UP_FOLDER / folder_name(patient)

    def result(self, case: str) -> Path:
        return self.path / folder_name(case)

    def record(self, case: str) -> Path:
        return self.state / "records" / f"{folder_name(case)}.json"

    def portrait(self, case: str) -> Path:
        return self.state / "portraits" / f"{folder_name(case)}.json"

    def edited(self, case: str) -> Path:
        return self.path / REVIEW_FOLDER / "edited" / folder_name(case)

    def decision(self, case: str) -> Path:
        return self.path / REVIEW_FOLDER / "decisions" / f"{folder_name(case)}.json"

    def lock(self, purpose: str) -> BaseFileLock:
        """Return a lock that the system frees when its holder ends, however it ends."""
        return FileLock(self.state / f"{purpose}.lock")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def save_json(path: Path, content: Any, migrations: Sequence[Migration] = ()) -> None:
    """Store a dataclass so that a kill or a power cut leaves the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{uuid.uuid4().hex[:12]}")
    try:
        with unfinished.open("w", encoding="utf-8") as stream:
            stream.write(json_text(content, migrations, indent=None))
            stream.flush()
            os.fsync(stream.fileno())
        patiently(unfinished.replace, path)
    finally:
        unfinished.unlink(missing_ok=True)
