"""Count the pasted lesions that `brain` finds, and the false ones. Hosts and donors are out of fold.

python -m Testing.benchmarks.small_lesions --heads DIR --cache DIR [--model DIR] [--every N] [host ...]
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from scipy import ndimage

from Scripts.brain_model.data import example_of, sources
from Scripts.brain_model.simulation.lesions import donor_from, nodule, shrunken, with_lesions
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.resources import RESOURCES
from SegmentationUncertaintyLib.methods.unet.description import read_description
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.workflows.analysis import predict
from Testing.conftest import SHARED_DATA

SHIPPED = RESOURCES / "Models" / "brain-unet"
SAMPLES = 6
PASTED = [(make, core_ml) for make in (shrunken, nodule) for core_ml in (0.4, 0.15)]
COUNTED_FROM_ML = (0, 0.05)
HOSTS = {
    "brain": ("brain", BRAIN.network_inputs),
    "brain-t1c": ("brain", ("t1c",)),
    "lgg": ("lgg", BRAIN.network_inputs),
    "healthy": ("healthy", ("t1c",)),
}


def enhancing_in(example, names, model):
    grid = example.stack.grid
    images = {
        name: Image(channel.astype(np.float32), grid)
        for name, channel in zip(BRAIN.network_inputs, example.stack.channels, strict=True)
        if name in names and channel.any()
    }
    samples = predict(BRAIN, images, Options(model=model, samples=SAMPLES), blind_to=example.patient).phases[
        None
    ]
    part = samples.structures["enhancing_tumor"]
    return part.on_grid(part.estimate, samples.grid)


def tally(host, donors, names, model, rng):
    """A lesion is found if enhancing tumour overlaps its core. A piece that touches no tumour is false."""
    grid = host.stack.grid
    lesions = [make(donors[rng.integers(len(donors))], core_ml, grid, rng) for make, core_ml in PASTED]
    example, cores = with_lesions(host, lesions, rng)
    found = enhancing_in(example, names, model)
    counts = Counter(scans=1)
    for (make, core_ml), (box, core) in zip(PASTED, cores, strict=True):
        counts[f"{make.__name__} of {core_ml} mL found"] += int(found[box][core].any())
    pieces = ndimage.label(found, np.ones((3, 3, 3)))[0]
    sizes_ml = np.bincount(pieces.ravel()) * grid.voxel_ml
    sizes_ml[0] = sizes_ml[pieces[example.classes > 0]] = 0
    for least_ml in COUNTED_FROM_ML:
        counts[f"false over {least_ml} mL"] += int((sizes_ml > least_ml).sum())
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("hosts", nargs="*", help=f"{', '.join(HOSTS)}; all by default")
    parser.add_argument("--heads", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--model", type=Path, default=SHIPPED)
    parser.add_argument("--every", type=int, default=1, help="take every Nth of the cases")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    cases = list(sources(SHARED_DATA / "brain", arguments.heads))
    blind_to = read_description(arguments.model).members_blind_to

    def examples(kind, part):
        chosen = [case for case in cases if case.kind == kind][part]
        return [example for case in chosen if (example := example_of(case, arguments.cache))]

    donors = defaultdict(list)
    for example in examples("brain", slice(None)):
        if donor := donor_from(example):
            donors[blind_to(example.patient)].append((example.patient, donor))
    for title in arguments.hosts or HOSTS:
        (kind, names), counts = HOSTS[title], Counter()
        # The rule on faint pieces was set on cases of even number.
        for number, host in enumerate(examples(kind, slice(1, None, 2 * arguments.every))):
            others = [donor for patient, donor in donors[blind_to(host.patient)] if patient != host.patient]
            if host.stack.channels[BRAIN.network_inputs.index("t1c")].any():
                counts.update(tally(host, others, names, arguments.model, np.random.default_rng(number)))
        scans = counts.pop("scans")
        print(
            f"{title}, {scans} scans:",
            *(f"{key}: {n} ({n / scans:.2f})" for key, n in counts.items()),
            sep="\n  ",
        )


if __name__ == "__main__":
    main()
