"""The shipped calibrations and model cards."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace

from Scripts.validation.calibrations import SHIPPED
from Scripts.validation.runs import RUNS
from Scripts.validation.sources import SOURCES, Roots
from SegmentationUncertaintyLib.assess.calibration.calibration import Origin
from SegmentationUncertaintyLib.core.resources import RESOURCES, SHIPPED_CALIBRATIONS
from SegmentationUncertaintyLib.io.cases.finder import find_cases
from SegmentationUncertaintyLib.methods.unet.description import read_description
from SegmentationUncertaintyLib.workflows.evaluation.fitting import fit_calibration
from SegmentationUncertaintyLib.workflows.evaluation.patients import fingerprints_of, write_register
from SegmentationUncertaintyLib.workflows.evaluation.trial import Trial
from SegmentationUncertaintyLib.workflows.training.card import CARD_FILE, model_card

PROBES = RESOURCES.parent / "Testing" / "calibration" / "probes.json"
DATA = {
    "cardiac": """\
The 100 training patients of the ACDC challenge (Bernard et al. 2018), at end diastole and end systole,
labelled by one clinical expert of the challenge. Papillary muscles count as cavity.""",
    "brain": """\
70 pre-operative gliomas from BraTS 2018, 2020 and 2021 (Menze et al. 2015, Bakas et al. 2017 and 2018,
Baid et al. 2021) and BraTS-Africa (Adewole et al. 2023), labelled by the BraTS raters and approved by
neuroradiologists. They are a convenience sample: stripped, aligned, and stored at 1×1×2 mm in 8 bits.

The members were then fine-tuned on those and on:

- low-grade gliomas with skull of four hospitals (TCGA-LGG; Buda et al. 2019), whose whole tumour those
  authors drew;
- glioblastomas after treatment (TCIA Brain-Tumor-Progression), whose enhancing tumour the collection's
  authors drew;
- contrast slices of meningioma and glioma (Cheng et al. 2015), whose mass that release's radiologists drew;
- healthy volunteers (IXI), and simulated small lesions, vessels, flow ghosts, cavities and blood.

They saw no real metastasis and no labelled cavity. The accuracy below is that on the BraTS cases.""",
}
TERMS = {
    "cardiac": "Non-commercial research use, under the data's CC BY-NC-SA 4.0. Cite Bernard et al. 2018.",
    "brain": "Non-commercial research use, under the terms of the BraTS and TCGA-LGG data. Cheng's slices "
    "are CC BY 4.0, Brain-Tumor-Progression CC BY 3.0 and IXI CC BY-SA 3.0. Cite the papers above.",
}


def write_patients(roots: Roots) -> None:
    """Write the fingerprints by which the patients of the shipped models and calibrations are known again."""
    cases = []
    fingerprints: dict[str, list[str]] = {}
    for source in SOURCES:
        own = find_cases(source.study, source.path(roots))
        cases += own
        fingerprints |= fingerprints_of(source.study, own)
    write_register(cases, fingerprints, RESOURCES)


def write_calibrations(trials: Mapping[str, Sequence[Trial]]) -> None:
    """Write each calibration, and one case's numbers by which a test notices that it went stale."""
    shutil.rmtree(SHIPPED_CALIBRATIONS)
    fitted = {}
    for name, shipped in SHIPPED.items():
        own = shipped.trials(trials)
        fitted[name] = fit_calibration(own, shipped.population.format(len({trial.patient for trial in own})))
    # How a sequence usually looks does not depend on which others come with it.
    usual = fitted["brain-unet"].quality_limits | {"head/skull": 0}
    for name, calibration in fitted.items():
        limits = {key: max(limit, usual.get(key, 0)) for key, limit in calibration.quality_limits.items()}
        path = SHIPPED_CALIBRATIONS / SHIPPED[name].folder / f"calibration-{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            replace(calibration, origin=Origin.SHIPPED, quality_limits=limits).to_json(), encoding="utf-8"
        )
    probes = {name: probe(trials[name][0]) for name in SHIPPED if name in RUNS}
    PROBES.write_text(json.dumps(probes, indent=1) + "\n", encoding="utf-8")


def probe(trial: Trial) -> dict[str, dict[str, float]]:
    agreements = {
        "/".join(filter(None, part)): agreement for part, agreement in trial.findings.agreements.items()
    }
    return {
        "volume_ml": {part: round(agreement.volume_ml[-1], 3) for part, agreement in agreements.items()},
        "pairwise_ml": {part: round(agreement.pairwise_ml[-1], 3) for part, agreement in agreements.items()},
        "image_quality": {name: round(value, 5) for name, value in trial.findings.image_quality.items()},
    }


def write_cards(trials: Mapping[str, Sequence[Trial]]) -> None:
    for folder in (path.parent for path in RESOURCES.glob("Models/*/model.json")):
        description = read_description(folder)
        card = model_card(
            description, trials[folder.name], data=DATA[description.study], terms=TERMS[description.study]
        )
        (folder / CARD_FILE).write_text(card, encoding="utf-8")
