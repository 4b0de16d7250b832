"""What it costs small lesions that the search reads only every second thin slice.

python -m Testing.benchmarks.thin_slices

Nodules are pasted into the three unlabelled heads, which are at 1 mm and which no network saw.
"""

from collections import defaultdict
from itertools import product
from unittest.mock import patch

import numpy as np

from Scripts.brain_model.simulation.lesions import donor_from, nodule, with_lesions
from SegmentationUncertaintyLib import Options, read_image
from SegmentationUncertaintyLib.methods.unet import drawing
from SegmentationUncertaintyLib.methods.unet.stack import LabelledInput
from SegmentationUncertaintyLib.studies.brain import STUDY as BRAIN
from SegmentationUncertaintyLib.studies.brain.analysis import BrainScans
from SegmentationUncertaintyLib.studies.brain.prepare.pipeline import prepare_brain
from SegmentationUncertaintyLib.studies.brain.stack import BRAIN_SD_PER_UNIT, brain_stack
from Testing.benchmarks.timing import DATA

SIZES_ML, EACH = (0.03, 0.06, 0.15, 0.4), 5
WAYS = {"every slice": 0, "every second slice": drawing.THIN_SLICE_MM}


def estimates(brain):
    samples = BRAIN.sampler(Options()).sample(BrainScans(brain))
    return [part.on_grid(part.estimate, brain.grid) for part in samples.structures.values()]


def main():
    found, names, donor = defaultdict(list), BRAIN.network_inputs, None
    for folder in sorted((DATA / "brain-unlabelled").iterdir()):
        brain = prepare_brain({name: read_image(folder / f"{name}.nii.gz") for name in names})
        # The heads' own tumours are model-labelled. The first lends the nodules its texture.
        host = LabelledInput("", brain_stack(brain, names), np.sum(estimates(brain), axis=0, dtype=np.uint8))
        donor = donor or donor_from(host)
        for seed, given in product(range(2), (names, ("t1c",))):
            rng = np.random.default_rng([seed, len(given)])
            lesions = [nodule(donor, volume_ml, brain.grid, rng) for volume_ml in SIZES_ML * EACH]
            pasted, cores = with_lesions(host, lesions, rng)
            brain.sequences.clear()
            for name, channel in zip(names, pasted.stack.channels, strict=True):
                if name in given:
                    brain.sequences[name] = (channel - 1) * BRAIN_SD_PER_UNIT * brain.brain
            for way, thin_mm in WAYS.items():
                with patch.object(drawing, "THIN_SLICE_MM", thin_mm):
                    enhancing = estimates(brain)[-1]
                for volume_ml, (box, core) in zip(SIZES_ML * EACH, cores, strict=True):
                    found[volume_ml, way].append(enhancing[box][core].any())
    for (volume_ml, way), own in sorted(found.items()):
        print(f"{volume_ml} mL, {way}: {sum(own)} of {len(own)}")


if __name__ == "__main__":
    main()
