"""The shipped calibrations and model cards."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from Scripts.validation.runs import RUNS
from SegmentationUncertaintyLib.calibration.calibration import SHIPPED_CALIBRATIONS, Origin
from SegmentationUncertaintyLib.cases.finder import find_cases
from SegmentationUncertaintyLib.catalogue import study_named
from SegmentationUncertaintyLib.evaluation.fitting import fit_calibration
from SegmentationUncertaintyLib.evaluation.patients import fingerprints_of, write_register
from SegmentationUncertaintyLib.evaluation.trial import Trial
from SegmentationUncertaintyLib.resources import RESOURCES
from SegmentationUncertaintyLib.training.card import CARD_FILE, model_card
from SegmentationUncertaintyLib.unet.description import read_description

PROBES = RESOURCES.parent / "Testing" / "calibration" / "probes.json"
POPULATIONS = {
    "cardiac": "{} adults of the ACDC data set: one hospital, 1.5 and 3 T, healthy hearts and four diseases",
    "brain": "{} patients with glioma from BraTS and BraTS-Africa, all scanned before surgery",
}
DATA = {
    "cardiac": """\
The 100 training patients of the ACDC challenge (Bernard et al. 2018), at end diastole and end systole,
labelled by one clinical expert of the challenge. Papillary muscles count as cavity.""",
    "brain": """\
70 pre-operative gliomas from BraTS 2018, 2020 and 2021 (Menze et al. 2015, Bakas et al. 2017 and 2018,
Baid et al. 2021) and BraTS-Africa (Adewole et al. 2023), labelled by the BraTS raters and approved by
neuroradiologists. They are a convenience sample: stripped, aligned, and stored at 1×1×2 mm in 8 bits.""",
}
TERMS = {
    "cardiac": "Non-commercial research use, under the data's CC BY-NC-SA 4.0. Cite Bernard et al. 2018.",
    "brain": "Non-commercial research use, under the terms of the BraTS data. Cite the papers above.",
}


def write_patients(data: Path) -> None:
    """Write the fingerprints by which the patients of the shipped models and calibrations are known again."""
    cases = []
    fingerprints: dict[str, list[str]] = {}
    for name in POPULATIONS:
        own = find_cases(study_named(name), data / name)
        cases += own
        fingerprints |= fingerprints_of(study_named(name), own)
    write_register(cases, fingerprints, RESOURCES)


def write_calibrations(trials: Mapping[str, Sequence[Trial]]) -> None:
    """Write each run's calibration, and one case's numbers by which a test notices that it went stale."""
    SHIPPED_CALIBRATIONS.mkdir(exist_ok=True)
    probes = {}
    for name, run in RUNS.items():
        if run.degraded:
            continue
        population = POPULATIONS[run.study.name].format(len({trial.patient for trial in trials[name]}))
        calibration = replace(fit_calibration(trials[name], population), origin=Origin.SHIPPED)
        (SHIPPED_CALIBRATIONS / f"calibration-{name}.json").write_text(
            calibration.to_json(), encoding="utf-8"
        )
        probes[name] = probe(trials[name][0])
    PROBES.write_text(json.dumps(probes, indent=1) + "\n", encoding="utf-8")


def probe(trial: Trial) -> dict[str, dict[str, float]]:
    agreements = {"/".join(filter(None, part)): one for part, one in trial.findings.agreements.items()}
    return {
        "volume_ml": {part: round(one.volume_ml[-1], 3) for part, one in agreements.items()},
        "pairwise_ml": {part: round(one.pairwise_ml[-1], 3) for part, one in agreements.items()},
        "image_quality": {name: round(value, 5) for name, value in trial.findings.image_quality.items()},
    }


def write_cards(trials: Mapping[str, Sequence[Trial]]) -> None:
    for folder in (RESOURCES / "Models").iterdir():
        description = read_description(folder)
        card = model_card(
            description, trials[folder.name], data=DATA[description.study], terms=TERMS[description.study]
        )
        (folder / CARD_FILE).write_text(card, encoding="utf-8")
