"""The runs behind the shipped calibrations and the validation page, each on patients that it never saw."""

import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from Scripts.validation.degradations import KINDS, degraded
from SegmentationUncertaintyLib.cases.case import Case
from SegmentationUncertaintyLib.evaluation.commands import unseen_cases
from SegmentationUncertaintyLib.evaluation.trial import Trial, compare, read_references, sample_unseen
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from SegmentationUncertaintyLib.study import Study


@dataclass(frozen=True)
class Run:
    """`inputs` keeps only those sequences. A degraded run takes every second case, and calibrates nothing."""

    study: Study
    options: Options
    inputs: tuple[str, ...] = ()
    degraded: bool = False

    def cases(self, data: Path) -> list[Case]:
        cases = unseen_cases(self.study, data / self.study.name, self.options)[:: 2 if self.degraded else 1]
        return [
            replace(case, inputs={name: case.inputs[name] for name in self.inputs or case.inputs})
            for case in cases
        ]

    def trial(self, case: Case, number: int) -> Trial:
        inputs: dict[str, Any] = {name: read_image(path) for name, path in case.inputs.items()}
        if self.degraded:
            rng = np.random.default_rng(number)
            kind, severity = KINDS[number % len(KINDS)], rng.uniform(0.2, 1)
            inputs = {name: degraded(image, kind, severity, rng) for name, image in inputs.items()}
        sampled = sample_unseen(self.study, replace(case, inputs=inputs), self.options)
        return compare(case, sampled, read_references(self.study, case, sampled, None))


RUNS = {
    "cardiac-unet": Run(CARDIAC, Options(method="unet")),
    "cardiac-unet-degraded": Run(CARDIAC, Options(method="unet"), degraded=True),
    "cardiac-bbb": Run(CARDIAC, Options(method="bbb")),
    "brain-unet": Run(BRAIN, Options(method="unet")),
    "brain-unet-degraded": Run(BRAIN, Options(method="unet"), degraded=True),
    **{
        f"brain-unet-{given}": Run(BRAIN, Options(method="unet"), inputs=tuple(given.split("-")))
        for given in ("t1c-t2-flair", "t1-t1c-flair", "t1c-flair", "t2-flair", "t1c", "flair")
    },
    "brain-unet-crf": Run(BRAIN, Options(method="unet-crf")),
    "brain-crf": Run(BRAIN, Options(method="crf")),
    "brain-crf-voxel": Run(BRAIN, Options(method="crf", perturbation="voxel")),
    "brain-crf-supervoxel": Run(BRAIN, Options(method="crf", perturbation="supervoxel")),
}


def trials_of(name: str, data: Path, cache: Path) -> list[Trial]:
    """Run the cases that `cache`, a folder of this script's own, does not hold yet."""
    run, trials = RUNS[name], []
    (cache / name).mkdir(parents=True, exist_ok=True)
    for number, case in enumerate(tqdm(run.cases(data), desc=name, disable=None, leave=False)):
        path = cache / name / f"{case.name}.pickle"
        if not path.exists():
            path.write_bytes(pickle.dumps(run.trial(case, number)))
        trials.append(pickle.loads(path.read_bytes()))
    return trials
