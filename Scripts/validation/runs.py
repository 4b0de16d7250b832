"""The runs behind the shipped calibrations and the validation page, each on patients that it never saw."""

import hashlib
import os
import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

import SegmentationUncertaintyLib
from Scripts.validation.degradations import KINDS, degraded
from SegmentationUncertaintyLib.cases.case import Case
from SegmentationUncertaintyLib.evaluation.commands import unseen_cases
from SegmentationUncertaintyLib.evaluation.patients import Fingerprints
from SegmentationUncertaintyLib.evaluation.references import References
from SegmentationUncertaintyLib.evaluation.trial import Trial, compare, read_references, sample_unseen
from SegmentationUncertaintyLib.images.files import read_image
from SegmentationUncertaintyLib.options import Options
from SegmentationUncertaintyLib.resources import RESOURCES
from SegmentationUncertaintyLib.results.folder import file_digest
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.cardiac import STUDY as CARDIAC
from SegmentationUncertaintyLib.study import Study

LIBRARY = Path(SegmentationUncertaintyLib.__file__).parent
# Every set that `brain` accepts, but for all four: a plain T1 alone shows no tumour.
FEWER_SEQUENCES = [
    given for count in (3, 2, 1) for given in combinations(BRAIN.network_inputs, count) if given != ("t1",)
]


@cache
def unseen(study: Study, data: Path, method: str | None) -> tuple[list[Case], Fingerprints]:
    return unseen_cases(study, data / study.name, Options(method=method))


@dataclass(frozen=True)
class Run:
    """`inputs` keeps only those sequences. A degraded run takes every second case, and calibrates nothing."""

    study: Study
    options: Options
    inputs: tuple[str, ...] = ()
    degraded: bool = False

    def cases(self, data: Path) -> list[Case]:
        cases = unseen(self.study, data, self.options.method)[0][:: 2 if self.degraded else 1]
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
        references = References(self.study, [case], self.study.labels)
        return compare(case, sampled, read_references(references, case, sampled))


RUNS = {
    "cardiac-unet": Run(CARDIAC, Options(method="unet")),
    "cardiac-unet-degraded": Run(CARDIAC, Options(method="unet"), degraded=True),
    "cardiac-bbb": Run(CARDIAC, Options(method="bbb")),
    "brain-unet": Run(BRAIN, Options(method="unet")),
    "brain-unet-degraded": Run(BRAIN, Options(method="unet"), degraded=True),
    **{
        f"brain-unet-{'-'.join(given)}": Run(BRAIN, Options(method="unet"), inputs=given)
        for given in FEWER_SEQUENCES
    },
    "brain-unet-crf": Run(BRAIN, Options(method="unet-crf")),
    "brain-crf": Run(BRAIN, Options(method="crf")),
    "brain-crf-voxel": Run(BRAIN, Options(method="crf", perturbation="voxel")),
    "brain-crf-supervoxel": Run(BRAIN, Options(method="crf", perturbation="supervoxel")),
}


def digest(paths: Iterable[Path], *more: object) -> str:
    return hashlib.sha256(repr([*map(file_digest, paths), *more]).encode()).hexdigest()[:16]


def product_digest() -> str:
    """Identify all that can change a trial: the code, the networks and the atlases."""
    resources = [*RESOURCES.glob("Models/*/*"), *RESOURCES.glob("Atlas/*")]
    code = [*LIBRARY.rglob("*.py"), Path(__file__), Path(__file__).with_name("degradations.py")]
    return digest(sorted(path for path in code + resources if path.suffix != ".md"))


def trials_of(name: str, data: Path, folder: Path) -> list[Trial]:
    """Run the cases that `folder`, a cache of this script's own, does not hold for today's product."""
    run, trials, folder = RUNS[name], [], folder / product_digest() / name
    folder.mkdir(parents=True, exist_ok=True)
    for number, case in enumerate(tqdm(run.cases(data), desc=name, disable=None, leave=False)):
        path = folder / f"{case.name}-{digest(case.paths, number, case.columns)}.pickle"
        if not path.exists():
            unfinished = path.with_suffix(f".{os.getpid()}")
            unfinished.write_bytes(pickle.dumps(run.trial(case, number)))
            unfinished.replace(path)
        trials.append(pickle.loads(path.read_bytes()))
    return trials
