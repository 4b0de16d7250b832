"""Train small nnU-Net folds on a processor, with nnU-Net's own planner and trainer, to test `--model` on.

python -m Scripts.nnunet.train DATA WORK {hippocampus,cardiac,nodules,abdomen}

Two fifths of the hippocampi and hearts are kept out of nnUNet_raw, and listed in WORK/<anatomy>-unseen.csv.
The folds of the other anatomies only supply real masks to `Scripts.fit_masks`.
"""

import argparse
import csv
import json
import os
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import SimpleITK as sitk

STEPS_AN_EPOCH, PLANS = 100, "nnUNetPlans"
LEARNING_RATE = 4e-3


class Task(NamedTuple):
    """`scans` gives the image and the reference of each of a patient's cases, by the case's suffix."""

    number: int
    labels: dict[str, int]
    scans: dict[str, tuple[str, str]]
    configuration: str
    smaller: dict[str, Any]
    features: list[int]
    epochs: int
    folds: int = 5
    unseen_fifths: tuple[int, ...] = (1, 3)

    def dataset(self, anatomy: str) -> str:
        return f"Dataset{self.number:03}_{anatomy}"


TASKS = {
    "hippocampus": Task(
        number=1,
        labels={"background": 0, "anterior": 1, "posterior": 2},
        scans={"": ("image", "seg")},
        configuration="3d_fullres",
        smaller={"patch_size": [32, 48, 32], "batch_size": 2},
        features=[8, 16, 32, 32],
        epochs=6,
    ),
    "cardiac": Task(
        number=2,
        labels={"background": 0, "RV": 1, "MLV": 2, "LVC": 3},
        scans={"_ed": ("ed", "ed_seg"), "_es": ("es", "es_seg")},
        configuration="2d",
        smaller={"patch_size": [128, 128], "batch_size": 6, "spacing": [2.0, 2.0]},
        features=[8, 16, 32, 64, 64],
        epochs=16,
    ),
    "nodules": Task(
        number=3,
        labels={"background": 0, "nodule": 1},
        scans={"": ("image", "reader4")},
        configuration="3d_fullres",
        smaller={"patch_size": [16, 48, 48], "batch_size": 2},
        features=[8, 16, 32],
        epochs=4,
        folds=2,
        unseen_fifths=(),
    ),
    "abdomen": Task(
        number=4,
        labels={"background": 0, "liver": 1, "right_kidney": 2, "left_kidney": 3, "spleen": 4},
        scans={"": ("image", "seg")},
        configuration="2d",
        smaller={"patch_size": [96, 128], "batch_size": 6, "spacing": [2.5, 2.5]},
        features=[8, 16, 32, 64, 64],
        epochs=10,
        folds=3,
        unseen_fifths=(),
    ),
}


def write_raw(data: Path, work: Path, anatomy: str) -> list[list[str]]:
    """Return the cases of each patient that is trained on."""
    task, patients = TASKS[anatomy], {}  # type: ignore[var-annotated]
    raw = work / "nnUNet_raw" / task.dataset(anatomy)
    with (data / anatomy / "cases.csv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table):
            patients.setdefault(row.get("patient", row["case"]), []).append(row["case"])
    trained, unseen = [], []
    for index, (patient, cases) in enumerate(patients.items()):
        if index % 5 in task.unseen_fifths:
            unseen += [(case, patient) for case in cases]
            continue
        trained.append([case + suffix for case in cases for suffix in task.scans])
        for case in cases:
            for suffix, files in task.scans.items():
                for name, copy in zip(files, ("imagesTr/{}_0000.nii.gz", "labelsTr/{}.nii.gz"), strict=True):
                    (path := raw / copy.format(case + suffix)).parent.mkdir(parents=True, exist_ok=True)
                    sitk.WriteImage(sitk.ReadImage(data / anatomy / case / f"{name}.nii.gz"), path)
    description = {"channel_names": {"0": "MRI"}, "labels": task.labels, "file_ending": ".nii.gz"}
    (raw / "dataset.json").write_text(json.dumps(description | {"numTraining": sum(map(len, trained))}))
    columns = [name for pair in task.scans.values() for name in pair]
    with (work / f"{anatomy}-unseen.csv").open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows(
            [
                ["case", "patient", *columns],
                *(
                    [*row, *(data / anatomy / row[0] / f"{name}.nii.gz" for name in columns)]
                    for row in unseen
                ),
            ]
        )
    return trained


def shrunk(plans: dict[str, Any], task: Task) -> dict[str, Any]:
    configuration, stages = plans["configurations"][task.configuration], len(task.features)
    configuration |= task.smaller
    axes = len(configuration["patch_size"])
    configuration["architecture"]["arch_kwargs"] |= {
        "n_stages": stages,
        "features_per_stage": task.features,
        "kernel_sizes": [[3] * axes] * stages,
        "strides": [[1] * axes] + [[2] * axes] * (stages - 1),
        "n_conv_per_stage": [2] * stages,
        "n_conv_per_stage_decoder": [2] * (stages - 1),
    }
    return plans


def train(data: Path, work: Path, anatomy: str) -> None:
    os.environ |= {name: str(work / name) for name in ("nnUNet_raw", "nnUNet_preprocessed", "nnUNet_results")}
    os.environ |= {"nnUNet_n_proc_DA": "1", "nnUNet_compile": "false", "nnUNet_def_n_proc": "1"}
    # nnU-Net reads those variables as it is imported.
    import torch
    from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
    from nnunetv2.run.run_training import get_trainer_from_args
    from nnunetv2.training.lr_scheduler.polylr import PolyLRScheduler

    task, patients = TASKS[anatomy], write_raw(data, work, anatomy)
    prepared = work / "nnUNet_preprocessed" / task.dataset(anatomy)
    planning.extract_fingerprints([task.number], num_processes=1)
    planning.plan_experiments([task.number])
    plans = prepared / f"{PLANS}.json"
    plans.write_text(json.dumps(shrunk(json.loads(plans.read_text()), task)))
    planning.preprocess([task.number], PLANS, [task.configuration], [1])
    held = [[case for cases in patients[fold :: task.folds] for case in cases] for fold in range(task.folds)]
    splits = [{"train": sorted({*sum(held, [])} - {*own}), "val": own} for own in held]  # noqa: RUF017
    (prepared / "splits_final.json").write_text(json.dumps(splits))
    os.environ["nnUNet_n_proc_DA"] = "0"  # noqa: SIM112
    for fold in range(task.folds):
        trainer = get_trainer_from_args(
            str(task.number), task.configuration, fold, device=torch.device("cpu")
        )
        trainer.num_epochs, trainer.num_iterations_per_epoch = task.epochs, STEPS_AN_EPOCH
        trainer.num_val_iterations_per_epoch = 2
        trainer.initial_lr = LEARNING_RATE
        trainer.initialize()
        # In so few steps, Adam gets much further than the usual optimiser.
        trainer.optimizer = torch.optim.AdamW(trainer.network.parameters(), LEARNING_RATE)
        trainer.lr_scheduler = PolyLRScheduler(trainer.optimizer, LEARNING_RATE, task.epochs)
        trainer.run_training()
        trainer.perform_actual_validation()
    shutil.rmtree(prepared)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("anatomy", choices=TASKS)
    arguments = parser.parse_args()
    train(arguments.data.resolve(), arguments.work.resolve(), arguments.anatomy)
