"""Check the proposed slices of real results from their references, through `update` itself.

python -m Testing.benchmarks.checked_slices brain|cardiac [--every 3]

The networks never saw these patients. The bounds after checks were fitted on them, so the coverage here only
confirms that `update` does what the validation page simulates.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from Scripts.validation.sources import ACDC, BRATS, Roots, unseen
from SegmentationUncertaintyLib import update_result
from SegmentationUncertaintyLib.assess.calibration.calibration import available_calibrations
from SegmentationUncertaintyLib.assess.measures.findings import with_derived
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.quantities import Key
from SegmentationUncertaintyLib.core.samples import dice_of
from SegmentationUncertaintyLib.io.images.segmentation import Segment, Segmentation
from SegmentationUncertaintyLib.report.result import write_result
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from SegmentationUncertaintyLib.workflows.evaluation.references import References
from SegmentationUncertaintyLib.workflows.evaluation.trial import read_references, sample_unseen
from Testing.conftest import SHARED_DATA


def estimates(result):
    return {
        (name, phase): part.on_grid(part.estimate, samples.grid)
        for phase, samples in result.prediction.phases.items()
        for name, part in samples.structures.items()
    }


def checked_as(references, result, folder, out):
    """Draw the proposed slices as the references do, and update the result in `folder`."""
    proposed, drawn, edited = result.summary.slices_to_check, estimates(result), {}
    for (name, phase), mask in drawn.items():
        rows = [own.slice - 1 for own in proposed if own.phase == phase]
        mask[rows] = references[name, phase][rows]
    for phase, samples in result.prediction.phases.items():
        box = tuple(slice(0, size) for size in samples.grid.shape)
        segments = [Segment(name, drawn[name, phase], box, identifier=name) for name in samples.structures]
        edited[phase or "edited"] = Segmentation(samples.grid, segments)
    checked = [own.address for own in proposed]
    return update_result(folder, **edited, checked=checked, out=out)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["brain", "cardiac"])
    parser.add_argument("--every", type=int, default=3)
    given, dice, bounds = parser.parse_args(), defaultdict(list), defaultdict(list)
    source = BRATS if given.study == "brain" else ACDC
    for case in unseen(source, Roots(SHARED_DATA), "unet")[:: given.every]:
        prediction = sample_unseen(source.study, case, Options())
        references = read_references(References(source.study, [case], source.labels), case, prediction)
        first = conclude(prediction, Options(), available_calibrations(source.study, Options()))
        with TemporaryDirectory() as folder:
            write_result(first, Path(folder, "first"))
            second = checked_as(references, first, Path(folder, "first"), Path(folder, "second"))
        masks = estimates(first), estimates(second)
        for part, true in references.items():
            dice[part[0]].append(
                [dice_of((own[part] & true).sum(), own[part].sum() + true.sum()) for own in masks]
            )
        voxel_ml = next(iter(prediction.phases.values())).grid.voxel_ml
        volumes_ml = {Key(*part, "volume"): true.sum() * voxel_ml for part, true in references.items()}
        for key, true in with_derived(source.study, volumes_ml).items():
            found = second.summary.measurement(key.structure, key.quantity, key.phase)
            width = (found.upper - found.lower) * (1 if found.unit == "%" else 100 / max(true, 1e-9))
            bounds[key].append((found.lower <= true <= found.upper, found.calibrated, width))
        print(
            case.name,
            first.summary.qc.verdict,
            second.summary.qc.verdict,
            *(f.code for f in second.summary.qc.flags if f.severity != "note"),
        )
    for name, rows in dice.items():
        print(name, "Dice before and after:", *np.mean(rows, axis=0).round(3))
    for key, rows in bounds.items():
        held, calibrated, widths = np.transpose(rows)
        print(
            f"{key}: {held.sum():.0f} of {len(held)} hold, {calibrated.sum():.0f} calibrated, "
            f"median width {np.median(widths):.1f}"
        )


if __name__ == "__main__":
    main()
