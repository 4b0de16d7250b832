"""The runs behind the shipped calibrations and the validation page, each on patients that it never saw."""

import hashlib
import os
import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

import SegmentationUncertaintyLib
from Scripts.validation.checks import Outcome, outcomes_of
from Scripts.validation.degradations import KINDS, degraded
from Scripts.validation.sources import ACDC, BRATS, CHILDREN, LGG, SUNNYBROOK, TREATED, Roots, Source, unseen
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.results.folder import file_digest
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.brain.real_pieces import PIECE_FIT_FILE
from SegmentationUncertaintyLib.studies.cardiac.coverage import BASE_FIT_FILE
from SegmentationUncertaintyLib.studies.cardiac.gaps import GAP_FIT_FILE
from SegmentationUncertaintyLib.workflows.evaluation.references import References
from SegmentationUncertaintyLib.workflows.evaluation.trial import (
    Trial,
    compare,
    read_references,
    sample_unseen,
)

LIBRARY = Path(SegmentationUncertaintyLib.__file__).parent
# Every set that `brain` accepts, but for all four: a plain T1 alone shows no tumour.
FEWER_SEQUENCES = [
    given for count in (3, 2, 1) for given in combinations(BRAIN.network_inputs, count) if given != ("t1",)
]
COMMON_SEQUENCES = [("t1", "t1c", "flair"), ("t1c", "flair"), ("t1c",), ("flair",)]


@dataclass(frozen=True)
class Run:
    """`inputs` keeps only those sequences. Of every three cases it takes `thirds`."""

    source: Source
    options: Options
    inputs: tuple[str, ...] = ()
    degraded: bool = False
    thirds: int = 3

    @property
    def is_checked(self) -> bool:
        """Readers are simulated only where the page has rows for them."""
        is_plain = not self.degraded and self.options.perturbation == Options.perturbation
        return self.options.method in ("unet", "crf") and len(self.inputs) <= 1 and is_plain

    def cases(self, roots: Roots) -> list[Case]:
        cases = unseen(self.source, roots, self.options.method)
        return [
            replace(case, inputs={name: case.inputs[name] for name in self.inputs or case.inputs})
            for number, case in enumerate(cases)
            if number % 3 < self.thirds
        ]

    def trial(self, case: Case, number: int) -> tuple[Trial, list[Outcome]]:
        inputs: dict[str, Any] = {name: read_image(path) for name, path in case.inputs.items()}
        if self.degraded:
            rng = np.random.default_rng(number)
            kind, severity = KINDS[number % len(KINDS)], rng.uniform(0.2, 1)
            inputs = {name: degraded(image, kind, severity, rng) for name, image in inputs.items()}
        prediction = sample_unseen(self.source.study, replace(case, inputs=inputs), self.options)
        references = References(self.source.study, [case], self.source.labels)
        drawn = read_references(references, case, prediction)
        trial = compare(case, prediction, drawn)
        outcomes = outcomes_of(prediction, trial.findings, drawn, trial.patient, trial.site)
        return trial, list(outcomes) if self.is_checked else []


RUNS = {
    **{
        f"{source.folder}-{method}": Run(source, Options(method=method))
        for method in ("unet", "bbb")
        for source in (ACDC, SUNNYBROOK, CHILDREN)
    },
    "cardiac-unet-degraded": Run(ACDC, Options(method="unet"), degraded=True, thirds=1),
    "brain-unet": Run(BRATS, Options(method="unet")),
    "brain-unet-degraded": Run(BRATS, Options(method="unet"), degraded=True, thirds=1),
    "lgg-unet": Run(LGG, Options(method="unet")),
    "lgg-unet-flair": Run(LGG, Options(method="unet"), inputs=("flair",), thirds=2),
    "treated-unet": Run(TREATED, Options(method="unet")),
    **{
        f"brain-unet-{'-'.join(given)}": Run(
            BRATS, Options(method="unet"), inputs=given, thirds=3 if given in COMMON_SEQUENCES else 2
        )
        for given in FEWER_SEQUENCES
    },
    "brain-unet-crf": Run(BRATS, Options(method="unet-crf"), thirds=2),
    "brain-crf": Run(BRATS, Options(method="crf")),
    "brain-crf-voxel": Run(BRATS, Options(method="crf", perturbation="voxel")),
    "brain-crf-supervoxel": Run(BRATS, Options(method="crf", perturbation="supervoxel")),
}


def digest(paths: Iterable[Path], *more: object) -> str:
    return hashlib.sha256(repr([*map(file_digest, paths), *more]).encode()).hexdigest()[:16]


def product_digest() -> str:
    """Identify all that can change a trial: the code, the networks and the atlases."""
    resources = [
        *RESOURCES.glob("Models/**/*.*"),
        *RESOURCES.glob("Atlas/*"),
        GAP_FIT_FILE,
        BASE_FIT_FILE,
        PIECE_FIT_FILE,
    ]
    code = [
        *LIBRARY.rglob("*.py"),
        *map(Path(__file__).with_name, ("runs.py", "degradations.py", "checks.py")),
    ]
    return digest(sorted(path for path in code + resources if path.suffix != ".md"))


def trials_of(name: str, roots: Roots, folder: Path) -> list[tuple[Trial, list[Outcome]]]:
    """Run the cases that `folder`, a cache of this script's own, does not hold for today's product."""
    run, trials, folder = RUNS[name], [], folder / product_digest() / name
    folder.mkdir(parents=True, exist_ok=True)
    for number, case in enumerate(tqdm(run.cases(roots), desc=name, disable=None, leave=False)):
        path = folder / f"{case.name}-{digest(case.paths, number, case.columns)}.pickle"
        if not path.exists():
            unfinished = path.with_suffix(f".{os.getpid()}")
            unfinished.write_bytes(pickle.dumps(run.trial(case, number)))
            unfinished.replace(path)
        trials.append(pickle.loads(path.read_bytes()))
    return trials
