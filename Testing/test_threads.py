"""The number of threads changes no number."""

import os
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from SegmentationUncertaintyLib import analyse_cardiac, read_summary
from SegmentationUncertaintyLib.core.threads import core_count, in_threads, meanwhile
from SegmentationUncertaintyLib.io.child.worker import Worker
from SegmentationUncertaintyLib.workflows.cohort import workers
from SegmentationUncertaintyLib.workflows.cohort.job import Job
from SegmentationUncertaintyLib.workflows.cohort.workers import ONE_THREAD


def test_threads_follow_the_variable_within_the_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6), raising=False)
    for asked, threads in {"1": 1, "3,2": 3, "64": 6, "": 6, "0": 6, "many": 6}.items():
        monkeypatch.setenv("OMP_NUM_THREADS", asked)
        assert core_count() == threads


def test_work_runs_side_by_side_and_comes_back_in_order(monkeypatch):
    monkeypatch.setattr("SegmentationUncertaintyLib.core.threads.core_count", lambda: 2)
    second_done = threading.Event()
    steps = [lambda: second_done.wait(30), second_done.set, lambda: 1 / 0]
    outcomes = in_threads(lambda step: step(), steps)
    assert (next(outcomes), next(outcomes)) == (True, None)
    with pytest.raises(ZeroDivisionError):
        next(outcomes)


@pytest.mark.parametrize("cores", [1, 2])
def test_a_step_taken_meanwhile_fails_only_where_its_outcome_is_asked_for(monkeypatch, cores):
    monkeypatch.setattr("SegmentationUncertaintyLib.core.threads.core_count", lambda: cores)
    with meanwhile(lambda: 1 / 0) as failed, meanwhile(threading.get_ident) as thread:
        assert (thread() == threading.get_ident()) == (cores == 1)
        with pytest.raises(ZeroDivisionError):
            failed()


def test_two_threads_follow_a_cine_as_one_does(real_data, monkeypatch):
    summaries = []
    for cores in (1, 2):
        monkeypatch.setattr("SegmentationUncertaintyLib.core.threads.core_count", lambda count=cores: count)
        summaries.append(analyse_cardiac(cine=real_data / "cine-dicom", samples=6).summary)
    assert summaries[0].curve == summaries[1].curve and summaries[0].qc == summaries[1].qc


@pytest.mark.parametrize(
    ("words", "case", "inputs"),
    [
        (["cardiac"], "cardiac/patient043", ("ed", "es")),
        (["brain", "--method=unet-crf"], "brain/Brats18_CBICA_ASG_1", ("t1c", "flair")),
    ],
)
def test_two_threads_give_the_numbers_of_one(real_data, tmp_path, words, case, inputs):
    scans = [f"--{name}={real_data / case / name}.nii.gz" for name in inputs]
    for threads in ("1", "2"):
        command = [sys.executable, "-m", "SegmentationUncertaintyLib", *words, *scans, "--samples=6"]
        environment = os.environ | dict.fromkeys(ONE_THREAD, threads)
        subprocess.run([*command, f"--out={tmp_path / threads}"], env=environment, check=True)
    single, double = (read_summary(tmp_path / threads) for threads in ("1", "2"))
    assert single.measurements == double.measurements and single.qc == double.qc


@pytest.mark.parametrize(
    ("cores", "cases", "asked", "threads"),
    [(8, 9, None, "44"), (3, 9, None, "11"), (8, 1, None, "8"), (1, 9, None, "1"), (8, 9, 3, "111")],
)
def test_a_cohorts_workers_share_the_cores(monkeypatch, cores, cases, asked, threads):
    def limits(started, jobs):
        for worker in started:
            worker.start("os:getenv", {"key": "OMP_NUM_THREADS"})
            while not worker.has_ended():
                time.sleep(0.01)
            yield worker.outcome()

    monkeypatch.setattr(workers, "core_count", lambda: cores)
    monkeypatch.setattr(workers, "shared_among", limits)
    assert "".join(workers.on_this_machine([None] * cases, asked)) == threads


def test_a_worker_is_renewed_before_its_memory_can_grow(monkeypatch):
    class Reporting(Worker):
        def start(self, *_):
            super().start("os:getpid", {})

        def outcome(self):
            processes.append(super().outcome())

    processes = []
    monkeypatch.setattr(workers, "CASES_PER_PROCESS", 2)
    job = Job(case="a", cohort="", analysis="", inputs={}, arguments={}, settings="", limit_s=60)
    with closing(Reporting()) as worker:
        assert list(workers.shared_among([worker], [job] * 5)) == [("a", None)] * 5
    assert list(map(processes.index, processes)) == [0, 0, 2, 2, 4]
