"""Real worker processes, and a Dask cluster of our own on loopback."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import psutil
import pytest
from distributed import LocalCluster

from SegmentationUncertaintyLib import InputError
from SegmentationUncertaintyLib.workflows.cohort import cluster
from Testing.cohort.scripted import runs, table, wait_for, write_cases

STEADY = {f"case{number}": {"volume": number, "risk": number / 10} for number in range(6)}
RUN_SCRIPT = """
import sys
from SegmentationUncertaintyLib import run_cohort
from Testing.cohort.scripted import analyse
run_cohort("brain", sys.argv[1], out=sys.argv[2], analysis=analyse, method="crf", workers=1)
"""


def tables(out):
    return [(out / name).read_bytes() for name in ("cohort.csv", "measurements.csv", "cohort.html")]


def own_cluster(**more):
    arguments = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    return LocalCluster(n_workers=1, threads_per_worker=1, **arguments | more)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_killing_one_of_two_workers_in_mid_case_changes_no_table(run, source, out, tmp_path):
    write_cases(source, **STEADY, a={"fault": "stall once"}, crash={"fault": "crash"})
    earlier, sockets = set(psutil.Process().children()), set(psutil.Process().net_connections())
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, workers=2, timeout_s=200)
        ((worker_id, parent_id),) = wait_for(lambda: runs(source / "a"))
        workers = [psutil.Process(worker_id), *set(psutil.Process().children()) - earlier]
        assert parent_id == psutil.Process().pid
        assert not workers[0].net_connections("all") and not set(psutil.Process().net_connections()) - sockets
        workers[0].kill()
        running.result()
    assert len(runs(source / "a")) == 2
    wait_for(lambda: all(map(has_ended, workers)))
    run(out=tmp_path / "in turn")
    assert tables(out) == tables(tmp_path / "in turn")
    assert [row["case"] for row in table(out / "cohort.csv") if row["status"] != "ok"] == ["crash"]


def test_a_killed_run_leaves_no_process_and_resumes(run, source, out, tmp_path):
    write_cases(source, **STEADY, case3b={"fault": "stall once"})
    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", RUN_SCRIPT, source, out], cwd=root) as process:
        try:
            wait_for(lambda: runs(source / "case3b"))
            descendants = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.kill()
    assert descendants
    wait_for(lambda: all(map(has_ended, descendants)))
    finished = {name for name in STEADY if runs(source / name)}
    assert run() == {*STEADY, "case3b"} - finished
    run(out=tmp_path / "undisturbed")
    assert tables(out) == tables(tmp_path / "undisturbed")


def test_a_case_that_kills_every_dask_worker_fails_alone(run, source, out):
    write_cases(source, a={"fault": "kill worker"}, b={})
    with own_cluster(processes=True, scheduler_kwargs={"allowed_failures": 0}) as running:
        run(scheduler=running.scheduler_address)
    assert [row["reason"] for row in table(out / "cohort.csv")] == [cluster.WORKERS_LOST, ""]


def test_losing_the_scheduler_ends_the_run_with_true_tables(run, source, out, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_LIMIT_S", 2)
    write_cases(source, a={"fault": "stall once"})
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "1s"})
    with impatient, ThreadPoolExecutor() as pool, own_cluster() as joined:
        running = pool.submit(run, scheduler=joined.scheduler_address)
        ((stalled_id, _),) = wait_for(lambda: runs(source / "a"))
        joined.sync(joined.scheduler.close)
        psutil.Process(stalled_id).kill()
        with pytest.raises(ConnectionError, match="Run again to resume"):
            running.result()
    assert table(out / "cohort.csv")[0]["reason"].startswith("Not analysed yet")


def test_a_scheduler_that_was_joined_serves_the_next_cohort_too(run, source, out):
    write_cases(source, **STEADY)
    with own_cluster() as running:
        run(scheduler=running.scheduler_address)
        run(scheduler=running.scheduler_address, seed=1)
    assert len({ids for name in STEADY for ids in runs(source / name)}) == 1
    assert {float(row["value"]) for row in table(out / "measurements.csv")} == {1, 2, 3, 4, 5, 6}


def test_an_address_without_a_scheduler_is_refused(run, source, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_LIMIT_S", 0.3)
    write_cases(source, a={})
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            run(scheduler=f"tcp://127.0.0.1:{unanswered.getsockname()[1]}")
