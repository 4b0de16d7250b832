"""Which runs each shipped calibration is fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from Scripts.validation.runs import FEWER_SEQUENCES, RUNS
from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial

Trials = Mapping[str, Sequence[Trial]]

HOSPITALS = (
    "{} patients of three hospitals (Dijon's ACDC, Sunnybrook, Children's Hospital Los Angeles), with the "
    "published differences between core laboratories"
)
ACDC = "{} adults of the ACDC data set: one hospital, 1.5 and 3 T, healthy hearts and four diseases"
BRATS = "{} patients with glioma from BraTS and BraTS-Africa, all scanned before surgery"
WITH_HEADS = (
    "{} patients with glioma from BraTS, BraTS-Africa and, for the whole tumour, TCGA's clinical heads"
)


@dataclass(frozen=True)
class Shipped:
    """The first run sets the conditions. `folder` is the name by which `--calibration` chooses it."""

    runs: tuple[str, ...]
    population: str
    folder: str = ""

    def trials(self, trials: Trials) -> list[Trial]:
        """Heads that lack a sequence of the first run stand in for it, which errs on the wide side."""
        conditions = trials[self.runs[0]][0].conditions
        return [
            replace(trial, findings=replace(trial.findings, conditions=conditions))
            for name in self.runs
            for trial in trials[name]
            if not trial.findings.post_operative
        ]


def _brain(name: str, given: Sequence[str]) -> Shipped:
    if "flair" not in given:
        return Shipped((name,), BRATS)
    return Shipped((name, "lgg-unet" if "t1c" in given else "lgg-unet-flair"), WITH_HEADS)


SHIPPED = {
    **{
        f"cardiac-{method}": Shipped(
            tuple(f"{name}-{method}" for name in ("cardiac", "sunnybrook", "children")), HOSPITALS
        )
        for method in ("unet", "bbb")
    },
    **{f"acdc-{method}": Shipped((f"cardiac-{method}",), ACDC, "acdc") for method in ("unet", "bbb")},
    "brain-unet": _brain("brain-unet", ("t1c", "flair")),
    **{(name := f"brain-unet-{'-'.join(given)}"): _brain(name, given) for given in FEWER_SEQUENCES},
    **{name: Shipped((name,), BRATS) for name in RUNS if name.startswith(("brain-crf", "brain-unet-crf"))},
}
