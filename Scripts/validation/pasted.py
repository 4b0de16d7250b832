"""Heads with small lesions pasted in, as the networks that saw neither host nor donor sample them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from Scripts.brain_model.data import example_of, sources
from Scripts.brain_model.simulation.lesions import Donor, donor_from, nodule, shrunken, with_lesions
from Scripts.validation.sources import Roots
from SegmentationUncertaintyLib.core.grid import Box
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.methods.kinds import SHIPPED_MODELS
from SegmentationUncertaintyLib.methods.unet.description import read_description
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.brain.analysis import BrainScans
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import PreparedBrain
from SegmentationUncertaintyLib.studies.brain.stack import BRAIN_SD_PER_UNIT

MODEL = SHIPPED_MODELS / "brain-unet"
SAMPLES = 12
PASTED_ML = (0.4, 0.15)
# The set, its sequences, and every how many cases are taken.
HOSTS = {
    "BraTS, all four sequences": ("brain", BRAIN.network_inputs, 1),
    "BraTS, T1c": ("brain", ("t1c",), 1),
    "BraTS, T1c and FLAIR": ("brain", ("t1c", "flair"), 3),
    "BraTS, FLAIR": ("brain", ("flair",), 3),
    "BraTS, T2": ("brain", ("t2",), 3),
    "Low-grade gliomas": ("lgg", BRAIN.network_inputs, 1),
    "Low-grade gliomas, T1c": ("lgg", ("t1c",), 2),
    "Treated, T1c": ("treated", ("t1c",), 1),
    "Volunteers, T1 given as T1c": ("healthy", ("t1c",), 3),
}


class Pasted(NamedTuple):
    volume_ml: float
    box: Box
    core: np.ndarray


class Host(NamedTuple):
    title: str
    example: LabelledInput
    donors: Sequence[Donor]
    seed: int


@dataclass(frozen=True, eq=False)
class Sampled:
    """`example` has the classes with the `pasted` lesions, and `samples` are not yet weighed."""

    title: str
    example: LabelledInput
    pasted: list[Pasted]
    brain: PreparedBrain
    samples: Samples


class _Unweighed(BrainScans):
    tidied = BrainScans.shown


def hosts(roots: Roots, cache: Path) -> Iterator[Host]:
    assert roots.heads
    cache.mkdir(parents=True, exist_ok=True)
    examples, donors = defaultdict(list), defaultdict(list)
    blind_to = read_description(MODEL).members_blind_to
    for source in sources(roots.data / "brain", roots.heads):
        if source.kind != "slices" and (example := example_of(source, cache)):
            examples[source.kind].append(example)
            if donor := donor_from(example):
                donors[blind_to(example.patient)].append((example.patient, donor))
    for title, (kind, names, step) in HOSTS.items():
        for seed, example in enumerate(examples[kind][::step]):
            if _sequences(example, names):
                others = [
                    own for patient, own in donors[blind_to(example.patient)] if patient != example.patient
                ]
                yield Host(title, example, others, seed)


def sampled(host: Host, model: Path = MODEL) -> Sampled:
    """Paste a shrunken tumour and a nodule of each size, where a contrast T1 can show them."""
    rng, example, grid = np.random.default_rng(host.seed), host.example, host.example.stack.grid
    names, pasted = HOSTS[host.title][1], []
    if "t1c" in _sequences(example, names):
        sizes_ml = PASTED_ML * 2
        lesions = [
            make(host.donors[int(rng.integers(len(host.donors)))], volume_ml, grid, rng)
            for make, volume_ml in zip((shrunken, shrunken, nodule, nodule), sizes_ml, strict=True)
        ]
        example, cores = with_lesions(example, lesions, rng)
        pasted = [Pasted(volume_ml, *core) for volume_ml, core in zip(sizes_ml, cores, strict=True)]
    inside = np.asarray(example.stack.channels.any(axis=0))
    sequences = {
        name: (own - 1) * BRAIN_SD_PER_UNIT * inside for name, own in _sequences(example, names).items()
    }
    brain = PreparedBrain(sequences, inside, grid, Image(inside, grid), [], [])
    sampler = BRAIN.sampler(Options(model=model, samples=SAMPLES), blind_to=example.patient)
    return Sampled(host.title, example, pasted, brain, sampler.sample(_Unweighed(brain)))


def _sequences(example: LabelledInput, names: Sequence[str]) -> dict[str, np.ndarray]:
    channels = zip(BRAIN.network_inputs, example.stack.channels, strict=True)
    return {name: own.astype(np.float32) for name, own in channels if name in names and own.any()}
