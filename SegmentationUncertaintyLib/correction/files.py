"""Writing an updated result: what did not change is copied, and no earlier result is ever replaced."""

import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from SegmentationUncertaintyLib.results import names
from SegmentationUncertaintyLib.results.folder import MANIFEST_FILE, staged, untouched_files
from SegmentationUncertaintyLib.results.prediction import Prediction
from SegmentationUncertaintyLib.results.result import Result, read_sampled, write_estimate, write_result_files
from SegmentationUncertaintyLib.results.summary import SUMMARY_FILE


def write_update(result: Result, source: Path, before: Prediction, out: Path, *, overwrite: bool) -> None:
    """Write `result`, which an edit made of `before`, the result in the folder `source`."""
    with staged(out, overwrite=overwrite) as folder:
        intact = {path.name for path in untouched_files(source)}
        for name in intact.intersection(_unchanged_files(before, result.sampled, intact)):
            shutil.copyfile(source / name, folder / name)
        for phase in before.phases if result.sampled.edits else ():
            original = names.original_file(phase)
            if not before.edits:
                write_estimate(before.phases[phase], before.structures, folder / original)
            elif (source / original).is_file():
                shutil.copyfile(source / original, folder / original)
        write_result_files(result, folder)
        if (out / SUMMARY_FILE).is_file():
            _set_aside(out)


def _unchanged_files(before: Prediction, after: Prediction, present: set[str]) -> Iterator[str]:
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


def _set_aside(result: Path) -> None:
    """Copy a result into a subfolder, as it was computed: its segmentation may have been edited in place."""
    kept = next(path for number in count(1) if not (path := result / f"earlier{number}").exists())
    sampled = read_sampled(result)
    with staged(kept, overwrite=False) as folder:
        for path in untouched_files(result) | {result / SUMMARY_FILE}:
            if path.name != MANIFEST_FILE:
                shutil.copyfile(path, folder / path.name)
        for phase in sampled.phases:
            if not (path := folder / names.segmentation_file(phase)).exists():
                write_estimate(sampled.phases[phase], sampled.structures, path)
