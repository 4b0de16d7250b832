"""Share cases among child processes of this machine, each of which keeps its model loaded."""

import time
from collections import Counter, deque
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict

from SegmentationUncertaintyLib.core.errors import InputError, Reason, private
from SegmentationUncertaintyLib.core.threads import BLAS_THREADS, core_count
from SegmentationUncertaintyLib.io.child.worker import CrashError, Worker, WorkerError
from SegmentationUncertaintyLib.workflows.cohort.job import Job, perform

POLL_S = 0.01
# A third of an analysis uses one core, so a second case fills the gaps. Each further one costs memory.
DEFAULT_WORKERS = 2
# Arrays of ever other sizes fragment the heap, which only a new process gives back.
CASES_PER_PROCESS = 50
ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "MKL_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    ),
    "1",
)

Outcomes = Generator[tuple[str, str | None], None, None]
"""Each case as it ends: its name, and why it failed if it did."""


def on_this_machine(jobs: Sequence[Job], count: int | None) -> Outcomes:
    """Use `count` workers of one thread each, or else share the cores among two."""
    threads = 1
    if count is None:
        count = min(DEFAULT_WORKERS, len(jobs), core_count())
        threads = core_count() // count
    with ExitStack() as stack:
        workers = (Worker(environment=_thread_limits(threads)) for _ in range(count))
        yield from shared_among([stack.enter_context(closing(worker)) for worker in workers], jobs)


def _thread_limits(threads: int) -> dict[str, str]:
    return dict.fromkeys(ONE_THREAD, str(threads)) | {BLAS_THREADS: "1"}


def shared_among(workers: Sequence[Worker], jobs: Sequence[Job]) -> Outcomes:
    """A missing package would fail every case, and is raised."""
    waiting, idle, crashed_once = deque(jobs), list(workers), set()
    busy: dict[Worker, Job] = {}
    started = Counter[Worker]()
    while waiting or busy:
        while waiting and idle:
            worker = idle.pop()
            if started[worker] and started[worker] % CASES_PER_PROCESS == 0:
                worker.close()
            started[worker] += 1
            job = busy[worker] = waiting.popleft()
            worker.start(f"{perform.__module__}:{perform.__name__}", asdict(job), job.limit_s)
        time.sleep(POLL_S)
        for worker in [worker for worker in busy if worker.has_ended()]:
            job, reason = busy.pop(worker), None
            idle.append(worker)
            try:
                worker.outcome()
            except TimeoutError:
                reason = Reason.of(
                    f"The analysis was stopped after {job.limit_s:g} s. If it is just slow, raise --timeout."
                )
            except InputError as error:
                reason = error.reason
            except OSError as error:
                reason = private(
                    error, "A file could not be read or written. Check the disk and its permissions."
                )
            except CrashError as error:
                # The first end may have come from outside, as when the system is short of memory.
                if job.case not in crashed_once:
                    crashed_once.add(job.case)
                    waiting.appendleft(job)
                    continue
                status, _, cause = str(error).partition(": ")
                reason = Reason.of(
                    f"The analysis killed its process twice ({status}: ",
                    private(cause, "<cause>"),
                    "). Check the inputs and the memory.",
                )
            except WorkerError as error:
                kind, colon, cause = str(error).partition(": ")
                reason = Reason.of(f"The analysis failed with {kind}{colon}", private(cause, "<cause>"))
            yield job.case, reason
