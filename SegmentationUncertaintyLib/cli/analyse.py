"""The commands that analyse one study."""

from functools import partial
from pathlib import Path
from typing import Any

import SegmentationUncertaintyLib as library
from SegmentationUncertaintyLib.cli.arguments import (
    Commands,
    Outcome,
    add_analysis_options,
    add_command,
    add_labels,
    add_scan,
)
from SegmentationUncertaintyLib.cli.display import summary_text
from SegmentationUncertaintyLib.core.catalogue import studies
from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.study import Study

SCAN_FORMS = "X is a NIfTI, NRRD or MetaImage file, a DICOM folder or zip, or FOLDER#5 for series 5."
TITLE_HELP = "names the case in the report and in result.json"
EXPORT_HELP = "a whole export (DICOM, zip or dcm2niix) to choose from; X may then be a series number, or none"


def add_commands(commands: Commands) -> None:
    for study in studies().values():
        command = add_command(
            commands,
            study.name,
            study.summary,
            partial(analyse, "analyse", study=study.name, on_choice=state),
        )
        command.epilog = SCAN_FORMS
        if study.takes_exports:
            command.add_argument("--scans", type=Path, metavar="FOLDER", help=EXPORT_HELP)
        for name, given in study.all_inputs.items():
            many = {"nargs": "+", "action": "extend"} if given.takes_several else {}
            add_scan(command, name.replace("_", "-"), given.help, **many)
        for name, setting in study.settings.items():
            metavar = setting.unit.upper() or "N"
            command.add_argument(
                f"--{setting.option}", dest=name, type=setting.kind, metavar=metavar, help=setting.help
            )
        if study.inputs_of(Form.SEGMENTATION) or study.judged_inputs:
            add_labels(command)
        if study.lesions and study.lesions.on_request:
            command.add_argument("--lesions", action="store_true", help="list separate pieces as lesions")
        if study.previews:
            command.add_argument("--preview", metavar="FILE", help="a new .seg.nrrd for a first segmentation")
        command.add_argument("--title", metavar="TEXT", help=TITLE_HELP)
        add_analysis_options(command, [method.name for method in study.methods])
    demo = add_command(commands, "demo", "make a phantom and analyse it", partial(analyse, "analyse_demo"))
    offered = [name for name, study in studies().items() if type(study).phantom is not Study.phantom]
    demo.add_argument("--study", choices=offered, help=f"default: {offered[0]}")
    demo.add_argument("--title", metavar="TEXT", help=TITLE_HELP)
    add_analysis_options(demo)


def analyse(function: str, **arguments: Any) -> Outcome:
    """Call a public function that returns a `Result`."""
    return summary_text(getattr(library, function)(**arguments).summary, arguments["out"]), 0


def state(choice: object) -> None:
    """Show which series are used, above the progress bar."""
    from tqdm import tqdm

    tqdm.write(f"{choice}\n")
