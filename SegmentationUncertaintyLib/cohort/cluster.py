"""Share cases among the workers of a Dask cluster, on this machine or elsewhere."""

import asyncio
import logging
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager

from SegmentationUncertaintyLib.cohort.analyst import Analyst, Outcomes
from SegmentationUncertaintyLib.cohort.job import Job
from SegmentationUncertaintyLib.cohort.process import ChildProcess
from SegmentationUncertaintyLib.errors import InputError, MissingPackageError

try:
    import dask
    from distributed import Client, Future, KilledWorker, Scheduler, SpecCluster, Worker
except ImportError as error:
    raise MissingPackageError(
        f"--workers and --scheduler need Dask, which cannot be loaded ({error}). Run `pip install "
        "distributed`, or leave them out to analyse one case at a time."
    ) from error

# A scheduler runs whatever it receives, so ours listens on this machine alone, and serves no pages.
LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
LOCAL_CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Dask's watch on itself takes processor time from the cases.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
}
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
CONNECT_LIMIT_S = 10
WATCH_EVERY_S = 1
MOST_RESTARTS_IN_A_ROW = 20
WORKERS_LOST = "Every worker that took this case was lost. Check the inputs and the workers' memory."

_this_thread = threading.local()


def on_local_cluster(jobs: Sequence[Job], workers: int) -> Outcomes:
    with local_cluster(min(workers, len(jobs))) as cluster:
        for outcome in on_scheduler(jobs, cluster.address, cluster.revive):
            cluster.restarts = 0
            yield outcome


def on_scheduler(jobs: Sequence[Job], address: str, watch: Callable[[], None] = lambda: None) -> Outcomes:
    """`watch` is called about every second while cases run."""
    try:
        client = Client(address, timeout=CONNECT_LIMIT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). Check the address.") from error
    with client:
        suspects = []
        for job, reason in _shared_out(client, jobs, watch):
            if reason == WORKERS_LOST and len(jobs) > 1:
                suspects.append(job)
            else:
                yield job.case, reason
        # Dask also blames the cases that were waiting on a lost worker, so each gets a turn alone.
        for suspect in suspects:
            yield from ((job.case, reason) for job, reason in _shared_out(client, [suspect], watch))


def _shared_out(
    client: Client, jobs: Sequence[Job], watch: Callable[[], None]
) -> Iterator[tuple[Job, str | None]]:
    ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
    waiting = dict(zip(client.map(_analyse_case, jobs, pure=False), jobs, strict=True))
    for future in waiting:
        future.add_done_callback(ended.put)
    while waiting:
        watch()
        try:
            future = ended.get(timeout=WATCH_EVERY_S)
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
    if not hasattr(_this_thread, "analyst"):
        _this_thread.analyst = Analyst(ONE_THREAD)
    return _this_thread.analyst.analyse(job)


class LocalWorkers:
    """Dask workers as plain subprocesses: its own launchers use `multiprocessing`, which Slicer lacks."""

    def __init__(self, address: str, count: int) -> None:
        self.address = address
        self.restarts = 0
        self._processes = [self._started() for _ in range(count)]

    def revive(self) -> None:
        for place, process in enumerate(self._processes):
            if not process.alive:
                self.restarts += 1
                if self.restarts > MOST_RESTARTS_IN_A_ROW * len(self._processes):
                    raise ChildProcessError(f"The workers keep ending ({process.ending()}). Omit --workers.")
                process.close()
                self._processes[place] = self._started()

    def close(self) -> None:
        for process in self._processes:
            process.close()

    def _started(self) -> ChildProcess:
        process = ChildProcess(ONE_THREAD)
        process.start(_work_for, self.address)
        return process


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalWorkers]:
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(LOCAL_CONFIG))
        scheduler = {"cls": Scheduler, "options": LOOPBACK}
        cluster = stack.enter_context(SpecCluster(scheduler=scheduler, silence_logs=logging.CRITICAL))
        processes = LocalWorkers(cluster.scheduler_address, workers)
        stack.callback(processes.close)
        yield processes


def _work_for(address: str) -> None:
    async def work() -> None:
        async with Worker(address, nthreads=1, memory_limit=0, **LOOPBACK) as worker:  # type: ignore[arg-type]
            await worker.finished()

    with dask.config.set(LOCAL_CONFIG):
        asyncio.run(work())
    raise SystemExit("the worker lost its scheduler")
