"""Analyse every case of a table or a folder, and resume where an earlier run stopped."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from filelock import Timeout

from SegmentationUncertaintyLib.core.catalogue import study_named
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.errors import InputError, Reason
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.progress import Progress, silent
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.cases.columns import own_arguments
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.io.input_files import input_of
from SegmentationUncertaintyLib.io.results.folder import Output, check_destination
from SegmentationUncertaintyLib.io.results.staging import clear_abandoned
from SegmentationUncertaintyLib.workflows.cohort.comparison import compare_cohort
from SegmentationUncertaintyLib.workflows.cohort.entries import UNFINISHED, Cohort, read_cohort
from SegmentationUncertaintyLib.workflows.cohort.folder import OUR_NAMES, CohortFolder, digest
from SegmentationUncertaintyLib.workflows.cohort.follow_ups import follow_patients, planned
from SegmentationUncertaintyLib.workflows.cohort.index import read_index, save_index
from SegmentationUncertaintyLib.workflows.cohort.job import Job
from SegmentationUncertaintyLib.workflows.cohort.records import still_stands
from SegmentationUncertaintyLib.workflows.cohort.settings import (
    own_calibration,
    settings_digest,
    shared_arguments,
)
from SegmentationUncertaintyLib.workflows.cohort.tables import write_tables
from SegmentationUncertaintyLib.workflows.cohort.workers import Outcomes, on_this_machine

TIMEOUT_S = 1800.0
MAX_TIMEOUT_S = 7 * 24 * 3600
MAX_WORKERS = 256
# The tables are rewritten during a run, but not so often that a large cohort pays for it.
LEAST_TABLES_INTERVAL_S = 30
TABLES_TIME_SHARE = 0.01


@dataclass(frozen=True)
class Matched:
    """What a run found: all `cases`, and the names of those that it is going to analyse."""

    cases: list[Case]
    due: set[str]


def run_cohort(
    study: Study | str,
    source: Path | str,
    *,
    out: Path | str,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout_s: float = TIMEOUT_S,
    overwrite: bool = False,
    analysis: Callable[..., Any] | None = None,
    on_matched: Callable[[Matched], None] = lambda matched: None,
    progress: Progress = silent,
    **options: Any,
) -> Cohort:
    """Analyse the cases that have no result from the present inputs and settings, and write the tables.

    A case that fails, hangs or crashes is listed in `Cohort.failed`, and the others go on.

    Parameters
    ----------
    source
        A table of cases, a folder with one subfolder per case, or a folder or zip of exports.
    workers, scheduler
        Start that many single-threaded processes on this machine, or join a Dask cluster by its address.
        With neither, two child processes share the cores.
    timeout_s
        How long one case may take.
    overwrite
        Analyse every case again, and accept a folder that holds other things. Reviews are kept.
    analysis
        An importable function to call in place of the study's `analyse_*`, with the same arguments.
    on_matched
        Called before any case is analysed.
    options
        The fields of `Options`.
    """
    study, chosen = study_named(study) if isinstance(study, str) else study, Options(**options)
    dispatch = _dispatcher(workers, scheduler)
    if not 0 < timeout_s <= MAX_TIMEOUT_S:
        raise InputError(f"The timeout is {timeout_s:g} s. Give more than 0, and at most {MAX_TIMEOUT_S}.")
    folder = CohortFolder(Path(out).absolute())
    cases = cohort_cases(study, Path(source), folder.path, with_model=bool(chosen.model))
    function = f"SegmentationUncertaintyLib:analyse_{study.name}"
    if analysis:
        function = f"{analysis.__module__}:{analysis.__qualname__}"
    shared, settings = shared_arguments(chosen), settings_digest(study, chosen)
    calibration = own_calibration(chosen)

    _spare_inputs(folder, cases, [source, chosen.model, chosen.calibration])
    with _claimed(folder, study, overwrite=overwrite):
        progress(0, "Looking for earlier results")
        jobs = []
        for case in (case for case in cases if not case.problem):
            own = own_arguments(study, case)
            own_settings = digest([function, settings, own])
            if overwrite or not still_stands(folder, case.name, own_settings, case.inputs):
                job = Job(
                    case=case.name,
                    cohort=str(folder.path),
                    analysis=function,
                    inputs={role: str(path) for role, path in case.inputs.items()},
                    arguments=shared | own,
                    settings=own_settings,
                    limit_s=timeout_s,
                )
                jobs.append(job)
        on_matched(Matched(cases, {job.case for job in jobs}))
        reasons = {case.name: case.problem for case in cases} | {job.case: UNFINISHED for job in jobs}

        def publish() -> Cohort:
            listed = [replace(case, problem=reasons[case.name]) for case in cases]
            save_index(folder, study.name, listed, calibration)
            compare_cohort(read_cohort(folder.path))
            try:
                return write_tables(folder.path)
            except PermissionError as error:
                raise PermissionError(f"The results are saved, but not yet in the tables. {error}") from error

        try:
            if jobs:
                _follow(dispatch(jobs), len(jobs), reasons, publish, progress)
        finally:
            for job in jobs:
                clear_abandoned(folder.result(job.case))
            cohort = publish()
        if any(case.columns.keys() & {"date", "visit"} for case in cases) or folder.follow_ups.exists():
            progress(0.99, "Comparing each patient's examinations")
            follow_patients(cohort, planned(cases))
            cohort = publish()
    progress(1, "Done")
    return cohort


def cohort_cases(study: Study, source: Path, out: Path, *, with_model: bool) -> list[Case]:
    """Find the cases, and give a problem to those that the analysis cannot take."""
    source, out = source.absolute(), out.resolve()
    if source.resolve() in (out, *(out / name for name in OUR_NAMES)):
        raise InputError(f"Results in {out} would mix with the cases of {source}. Choose another folder.")
    own_output = out.name if out.parent == source.resolve() else None
    cases = []
    for case in find_cases(study, source):
        try:
            own_arguments(study, case)
        except InputError as error:
            case = replace(case, problem=case.problem or error.reason)
        for name in study.inputs_of(Form.SEGMENTATION):
            # A model segments the image itself.
            if with_model:
                case = replace(
                    case, inputs={role: path for role, path in case.inputs.items() if input_of(role) != name}
                )
            elif name not in case.inputs and not case.problem:
                case = replace(case, problem=Reason.of(f"The case has no {name}. Add one, or give a model."))
        if case.name != own_output or case.inputs:
            cases.append(case)
    return cases


def _dispatcher(workers: int | None, scheduler: str | None) -> Callable[[Sequence[Job]], Outcomes]:
    if workers is not None and scheduler is not None:
        raise InputError("Give either the number of workers to start, or a scheduler to join.")
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"workers is {workers}. Give 1 to {MAX_WORKERS}.")
    if scheduler is None:
        return partial(on_this_machine, count=workers)
    from SegmentationUncertaintyLib.workflows.cohort import cluster

    return partial(cluster.on_scheduler, address=scheduler)


@contextmanager
def _claimed(folder: CohortFolder, study: Study, *, overwrite: bool) -> Iterator[None]:
    """Keep other runs out of the folder."""
    check_destination(folder.path, Output.COHORT, overwrite=overwrite or folder.state.is_dir())
    if folder.sources.exists() and not folder.state.is_dir():
        raise InputError(f"{folder.sources} is in the way. Move it, or choose another folder.")
    folder.state.mkdir(parents=True, exist_ok=True)
    try:
        lock = folder.lock("run").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing {folder.path}. Let it end, or choose another.") from None
    with lock:
        if not overwrite and folder.index.exists() and (held := read_index(folder).study) != study.name:
            raise InputError(f"{folder.path} holds a {held} cohort. Choose another folder.")
        yield


def _follow(
    outcomes: Outcomes,
    count: int,
    reasons: dict[str, str | None],
    publish: Callable[[], Cohort],
    progress: Progress,
) -> None:
    """Note each outcome in `reasons`, and publish now and then so that the review can begin."""

    def published_until() -> float:
        start = time.monotonic()
        # On Windows a table cannot be replaced while it is open, which must not hold up the cases.
        with suppress(PermissionError):
            publish()
        return start + max(LEAST_TABLES_INTERVAL_S, (time.monotonic() - start) / TABLES_TIME_SHARE)

    fresh_until, failures = published_until(), 0
    progress(0, f"0 of {count} cases")
    with closing(outcomes):
        for done, (case, reason) in enumerate(outcomes, 1):
            reasons[case] = reason
            failures += reason is not None
            progress(done / count, f"{done} of {count} cases" + (f", {failures} failed" if failures else ""))
            if time.monotonic() > fresh_until:
                fresh_until = published_until()


def _spare_inputs(folder: CohortFolder, cases: Sequence[Case], shared: Sequence[Path | str | None]) -> None:
    """Refuse a run in which the tables, or one case's result, would replace what any case reads."""
    written = {folder.result(case.name).resolve(): Output.RESULT for case in cases}
    written[folder.path.resolve()] = Output.COHORT
    for given in filter(None, (*shared, *(path for case in cases for path in case.paths))):
        for place in {(path := Path(given).resolve()), path.parent} & written.keys():
            check_destination(place, written[place], overwrite=True, inputs=[given])
