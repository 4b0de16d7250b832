"""Good and poor masks of labelled patients, none by a network that saw the patient."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from Scripts.validation.degradations import KINDS, degraded
from Scripts.validation.sources import ACDC, Roots, Source, unseen
from SegmentationUncertaintyLib.core.boxes import bounding_box
from SegmentationUncertaintyLib.core.catalogue import Part
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Prediction
from SegmentationUncertaintyLib.io.cases.case import Case
from SegmentationUncertaintyLib.io.images.files import read_image
from SegmentationUncertaintyLib.io.outlines import Outline
from SegmentationUncertaintyLib.workflows.evaluation.references import References
from SegmentationUncertaintyLib.workflows.evaluation.trial import read_references, sample_unseen

Masks = dict[Part, Outline]
REFERENCE, SIMULATED = "reference", ("shifted", "grown", "cut short")


@dataclass(frozen=True)
class Patient:
    """`ours` is the default run, and `masks` are by their maker."""

    case: Case
    ours: Prediction
    masks: dict[str, Masks]


def cached(path: Path, compute: Callable[[], Any]) -> Any:
    """`path` lies in a folder of this script's own."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(compute()))
    return pickle.loads(path.read_bytes())


def patients(source: Source, data: Path, cache: Path, count: int) -> Iterator[Patient]:
    cases = unseen(source, Roots(data), "unet")
    if source is ACDC:
        cases = [case for case in cases if int(case.name[-3:]) % 5 == 1 and case.name != "patient001"]
    else:
        untuned = {case.patient for case in unseen(source, Roots(data), "crf")}
        cases = list({case.patient: case for case in cases if case.patient in untuned}.values())
    for number in np.unique(np.linspace(0, len(cases) - 1, count).astype(int)).tolist():
        case = cases[number]
        yield cached(cache / f"{case.name}.pickle", lambda: _patient(source, case, number))  # noqa: B023


def _patient(source: Source, case: Case, number: int) -> Patient:
    study, random = source.study, np.random.default_rng(number)
    images: dict[str, Any] = {name: read_image(path) for name, path in case.inputs.items()}
    ours = sample_unseen(study, replace(case, inputs=images), Options())
    truth = read_references(References(study, [case], source.labels), case, ours)
    described = {structure.name: structure for structure in ours.structures}

    def boxed(masks: dict[Part, np.ndarray]) -> Masks:
        boxes = {part: bounding_box(mask) for part, mask in masks.items()}
        return {
            part: Outline(described[part[0]], box, masks[part][box].copy()) for part, box in boxes.items()
        }

    def made_by(method: str, inputs: dict[str, Any]) -> Masks:
        made = sample_unseen(study, replace(case, inputs=inputs), Options(method=method, samples=2))
        return boxed(
            {
                (name, phase): part.on_grid(part.estimate, samples.grid)
                for phase, samples in made.phases.items()
                for name, part in samples.structures.items()
            }
        )

    kind, severity = KINDS[number % len(KINDS)], random.uniform(0.5, 1)
    spoilt = {name: degraded(image, kind, severity, random) for name, image in images.items()}
    masks = {REFERENCE: boxed(truth), "network on a degraded scan": made_by("unet", spoilt)}
    if source is ACDC:
        masks["other network"] = made_by("bbb", images)
    else:
        masks["CRF"] = made_by("crf", images)
        masks["network on two sequences"] = made_by("unet", {name: images[name] for name in ("t1c", "t2")})
    spacing_mm = next(iter(ours.phases.values())).grid.spacing_mm
    shift = np.r_[0, np.rint(random.normal(0, 3, 2) / spacing_mm[1:])].astype(int)
    masks["shifted"] = boxed({part: np.roll(mask, shift, (0, 1, 2)) for part, mask in truth.items()})
    disc, steps = ndimage.generate_binary_structure(2, 1)[None], int(random.integers(1, 3))
    masks["grown"] = boxed({part: ndimage.binary_dilation(mask, disc, steps) for part, mask in truth.items()})
    filled = np.flatnonzero(np.any([mask.any(axis=(1, 2)) for mask in truth.values()], axis=0))
    kept = np.arange(len(next(iter(truth.values())))) > np.quantile(filled, random.uniform(0.1, 0.45))
    masks["cut short"] = boxed({part: mask & kept[:, None, None] for part, mask in truth.items()})
    return Patient(case, ours, masks)
