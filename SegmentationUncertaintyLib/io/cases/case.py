"""One case of a table or folder. Cheap to import."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from SegmentationUncertaintyLib.core.catalogue import Phase
from SegmentationUncertaintyLib.core.errors import InputError


@dataclass(frozen=True)
class Case:
    """The files of one study.

    Attributes
    ----------
    inputs
        Absolute paths, by the names of `Study.inputs`.
    references
        The label files that there are, by phase.
    columns
        The other cells that are not empty, by lower-case names such as `height_cm`.
    problem
        Why the case cannot run, if it cannot.
    """

    name: str
    inputs: dict[str, Path] = field(default_factory=dict)
    references: dict[Phase, Path] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    problem: str | None = None

    @property
    def paths(self) -> list[Path]:
        return [*self.inputs.values(), *self.references.values()]

    @property
    def patient(self) -> str:
        return self.columns.get("patient") or self.name

    @property
    def group(self) -> str:
        return self.columns.get("group") or self.columns.get("cohort", "")


@contextmanager
def naming(case: Case) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Case {case.name}: {error}") from error
