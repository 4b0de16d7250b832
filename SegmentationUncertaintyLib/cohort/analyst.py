"""Run cases in a process of their own, which keeps the model loaded and may hang or crash at no cost."""

from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import asdict

from SegmentationUncertaintyLib.cohort.job import Job, perform
from SegmentationUncertaintyLib.cohort.process import ChildProcess, ProcessEndedError
from SegmentationUncertaintyLib.errors import MissingPackageError

# The first end may have come from outside, as when the system is short of memory.
ATTEMPTS = 2

Outcomes = Generator[tuple[str, str | None], None, None]
"""Each case as it ends: its name, and why it failed if it did."""


class Analyst:
    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment
        self._process: ChildProcess | None = None

    def analyse(self, job: Job) -> str | None:
        """Return why the case failed, if it did. A missing package would fail them all, and is raised."""
        for _ in range(ATTEMPTS):
            if self._process is None or not self._process.alive:
                self.close()
                self._process = ChildProcess(self._environment)
            try:
                reply = self._process.call(perform, asdict(job), job.limit_s)
            except TimeoutError:
                self.close()
                return (
                    f"The analysis was stopped after {job.limit_s:g} s. If it is just slow, raise --timeout."
                )
            except ProcessEndedError as error:
                ending = str(error)
                continue
            if "missing" in reply:
                raise MissingPackageError(reply["missing"])
            if "broken" in reply:
                # An unforeseen error, such as one of CUDA's, may spoil the process for the next case.
                self.close()
            return reply.get("refused") or reply.get("broken")
        return f"The analysis killed its process twice ({ending}). Check the inputs and the free memory."

    def close(self) -> None:
        if self._process:
            self._process.close()
            self._process = None


def in_turn(jobs: Iterable[Job]) -> Outcomes:
    with closing(Analyst()) as analyst:
        for job in jobs:
            yield job.case, analyst.analyse(job)
