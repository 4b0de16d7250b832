"""Share cases among the workers of a Dask cluster that the user runs."""

import queue
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError

from SegmentationUncertaintyLib.core.errors import InputError, MissingPackageError, Reason
from SegmentationUncertaintyLib.io.child.worker import Worker
from SegmentationUncertaintyLib.workflows.cohort.job import Job
from SegmentationUncertaintyLib.workflows.cohort.workers import ONE_THREAD, Outcomes, shared_among

try:
    from distributed import Client, Future, KilledWorker
except ImportError as error:
    raise MissingPackageError(
        f"--scheduler needs Dask, which cannot be loaded ({error}). Run `pip install distributed`, or use "
        "--workers, which needs nothing."
    ) from error

CONNECT_LIMIT_S = 10
# On Windows, a wait without a limit cannot be interrupted.
WAKE_EVERY_S = 1
WORKERS_LOST = Reason.of(
    "Every worker that took this case was lost. Check the inputs and the workers' memory."
)

_this_thread = threading.local()


def on_scheduler(jobs: Sequence[Job], address: str) -> Outcomes:
    try:
        client = Client(address, timeout=CONNECT_LIMIT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). Check the address.") from error
    with client:
        suspects = []
        for job, reason in _shared_out(client, jobs):
            if reason == WORKERS_LOST and len(jobs) > 1:
                suspects.append(job)
            else:
                yield job.case, reason
        # Dask also blames the cases that were waiting on a lost worker, so each gets a turn alone.
        for suspect in suspects:
            yield from ((job.case, reason) for job, reason in _shared_out(client, [suspect]))


def _shared_out(client: Client, jobs: Sequence[Job]) -> Iterator[tuple[Job, str | None]]:
    ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
    waiting = dict(zip(client.map(_analyse_case, jobs, pure=False), jobs, strict=True))
    for future in waiting:
        future.add_done_callback(ended.put)
    while waiting:
        try:
            future = ended.get(timeout=WAKE_EVERY_S)
        except queue.Empty:
            continue
        yield waiting.pop(future), _reason(future)
        future.release()


def _reason(future: Future) -> str | None:
    try:
        return future.result()
    except KilledWorker:
        return WORKERS_LOST
    except CancelledError as error:
        raise ConnectionError("The Dask scheduler was lost. Run again to resume.") from error


def _analyse_case(job: Job) -> str | None:
    if not hasattr(_this_thread, "worker"):
        _this_thread.worker = Worker(environment=ONE_THREAD)
    ((_, reason),) = shared_among([_this_thread.worker], [job])
    return reason
