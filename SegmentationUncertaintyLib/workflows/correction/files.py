"""Writing an updated result: what did not change is copied, and no earlier result is ever replaced."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.core.threads import side_by_side
from SegmentationUncertaintyLib.io.results import names
from SegmentationUncertaintyLib.io.results.estimate import write_estimate
from SegmentationUncertaintyLib.io.results.folder import Output, earlier_folder, staged, untouched_files
from SegmentationUncertaintyLib.io.results.reading import read_sampled, read_unchecked
from SegmentationUncertaintyLib.io.results.sample_files import write_samples
from SegmentationUncertaintyLib.io.results.summary import read_summary
from SegmentationUncertaintyLib.report.result import Result, write_result_files


def write_update(result: Result, source: Path, before: Prediction, out: Path, *, overwrite: bool) -> None:
    """Write `result`, which an edit made of `before`, the result in the folder `source`."""
    earlier = earlier_folder(out)
    with staged(out, Output.RESULT, overwrite=overwrite, keep_earlier=True) as folder:
        intact = {path.name for path in untouched_files(source)}
        for name in intact.intersection(_unchanged_files(before, result.prediction, intact)):
            shutil.copyfile(source / name, folder / name)
        side_by_side(
            partial(write_result_files, result, folder),
            partial(_write_origins, result.prediction, source, before, folder),
        )
    if earlier.exists():
        _complete(earlier)


def _write_origins(after: Prediction, source: Path, before: Prediction, folder: Path) -> None:
    """Keep the segmentation from before any edit, and the samples from before any check."""
    for phase in before.phases if after.edits else ():
        original = names.original_file(phase)
        if not before.edits:
            write_estimate(before.phases[phase], before.structures, folder / original)
        elif (source / original).is_file():
            shutil.copyfile(source / original, folder / original)
    for phase in (checks.phase for checks in after.checks):
        write_samples(read_unchecked(source, before, phase), folder / names.unchecked_file(phase))


def _complete(earlier: Path) -> None:
    """Give a result back the segmentation that was computed, if a person had edited that file in place."""
    with suppress(InputError):
        paths = {phase: earlier / names.segmentation_file(phase) for phase in read_summary(earlier).phases}
        if missing := [phase for phase, path in paths.items() if not path.exists()]:
            prediction = read_sampled(earlier)
            for phase in missing:
                write_estimate(prediction.phases[phase], prediction.structures, paths[phase])


def _unchanged_files(before: Prediction, after: Prediction, present: set[str]) -> Iterator[str]:
    yield names.MOVIE_FILE
    yield from map(names.phantom_file, after.sources)
    for phase, samples in after.phases.items():
        yield from (names.backdrop_file(name, phase) for name in after.backdrops[phase])
        earlier = before.phases[phase]
        if samples is earlier:
            yield from (names.segmentation_file(phase), names.samples_file(phase))
            yield from (name for name in present if name == names.map_file(name.split(".")[0], phase))
        for name, file in names.probability_files(list(samples.structures), phase).items():
            if samples.structures[name] is earlier.structures.get(name):
                yield file
