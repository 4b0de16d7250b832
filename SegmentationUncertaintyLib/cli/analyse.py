"""The commands that analyse one study."""

from functools import partial
from typing import Any

import SegmentationUncertaintyLib as library
from SegmentationUncertaintyLib.catalogue import BRAIN, CARDIAC
from SegmentationUncertaintyLib.cli.arguments import (
    Commands,
    Outcome,
    add_analysis_options,
    add_command,
    add_scan,
)
from SegmentationUncertaintyLib.cli.display import summary_text

SCAN_FORMS = "X is a NIfTI, NRRD or MetaImage file, or a DICOM folder."


def add_commands(commands: Commands) -> None:
    brain = add_command(commands, "brain", "analyse a brain tumour", partial(analyse, "analyse_brain"))
    brain.epilog = SCAN_FORMS
    add_scan(brain, "t1", "T1 without contrast")
    add_scan(brain, "t1c", "T1 with contrast; needed for the core and the enhancing tumour")
    add_scan(brain, "t2", "T2; this or FLAIR is needed for the whole tumour")
    add_scan(brain, "flair", "FLAIR")
    add_analysis_options(brain, BRAIN.methods)

    cardiac = add_command(
        commands, "cardiac", "analyse a short-axis heart scan", partial(analyse, "analyse_cardiac")
    )
    cardiac.epilog = SCAN_FORMS
    add_scan(cardiac, "ed", "the stack at end diastole")
    add_scan(cardiac, "es", "the stack at end systole")
    add_scan(cardiac, "cine", "the whole cycle, in place of --ed and --es")
    cardiac.add_argument("--ed-frame", type=int, metavar="N", help="from 0; default: the largest LV")
    cardiac.add_argument("--es-frame", type=int, metavar="N", help="from 0; default: the smallest LV")
    cardiac.add_argument("--height", dest="height_cm", type=float, metavar="CM", help="for indexed values")
    cardiac.add_argument("--weight", dest="weight_kg", type=float, metavar="KG", help="for indexed values")
    add_analysis_options(cardiac, CARDIAC.methods)
    for command in (brain, cardiac):
        command.add_argument("--preview", metavar="FILE", help="a new .seg.nrrd for a first segmentation")

    demo = add_command(
        commands,
        "demo",
        "make a brain phantom and analyse it, without torch",
        partial(analyse, "analyse_demo"),
    )
    add_analysis_options(demo, ("crf", *(method for method in BRAIN.methods if method != "crf")))


def analyse(function: str, **arguments: Any) -> Outcome:
    """Call a public function that returns a `Result`."""
    return summary_text(getattr(library, function)(**arguments).summary, arguments["out"]), 0
