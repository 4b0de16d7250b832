"""Made-up results whose right picture is known, and what tests read off their pages."""

import re
from dataclasses import replace

import numpy as np
from scipy import ndimage

from SegmentationUncertaintyLib.assess.measures.uncertainty import uncertainty_map
from SegmentationUncertaintyLib.core.catalogue import structure
from SegmentationUncertaintyLib.core.cycle import VolumeCurve
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.prediction import Movie
from SegmentationUncertaintyLib.core.questions import Question
from SegmentationUncertaintyLib.core.samples import Samples
from SegmentationUncertaintyLib.report import page as report
from SegmentationUncertaintyLib.report.wording import shown_color
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from Testing.builders import BALL_GRID, ball, sampled_balls, structure_of

GRID = Grid.axial((24, 40, 36), (3.0, 2.0, 2.0))
# Towards the patient's left, the front and the top.
SPOT_LPS_MM = GRID.to_lps_mm([17, 10, 27])
RADII_MM = (6, 9, 12)
NESTED = ("whole_tumor", "tumor_core", "enhancing_tumor")


def around_spot(grid, radius_mm, spot_lps_mm=SPOT_LPS_MM):
    points_mm = grid.to_lps_mm(np.moveaxis(np.indices(grid.shape), 0, -1))
    return np.linalg.norm(points_mm - spot_lps_mm, axis=-1) <= radius_mm


def spotted(grid=GRID, image_grid=GRID, names=NESTED[:1], **changes):
    """Samples of a ball, on a FLAIR that is bright there and a T2 that is dark."""
    part = structure_of([around_spot(grid, radius_mm) for radius_mm in RADII_MM])
    spot = around_spot(image_grid, RADII_MM[1])
    images = {"flair": np.where(spot, 250, 60), "t2": np.where(spot, 20, 120)}
    fields = {
        "structures": [structure(name, number) for number, name in enumerate(names)],
        "phases": {None: Samples(grid, dict.fromkeys(names, part))},
        "slice_axis": int(np.abs(grid.index_to_lps[2, :3]).argmax()),
        "backdrops": {
            None: {name: Image(grey.astype(np.uint8), image_grid) for name, grey in images.items()}
        },
    }
    return sampled_balls(RADII_MM, **fields | changes)


def beating(**changes):
    """Two phases of three structures, and a cine whose frames brighten while its contour shrinks."""
    phases = {
        phase: Samples(
            BALL_GRID, dict.fromkeys(("lv", "myocardium", "rv"), structure_of(list(map(ball, radii))))
        )
        for phase, radii in (("ed", [13, 14, 15]), ("es", [8, 10, 12]))
    }
    frames = np.array([np.full(BALL_GRID.shape, grey, np.uint8) for grey in (40, 80, 120, 160)])
    rows_ml = [[volume, volume - 1, volume + 1] for volume in (11, 9, 6, 4)]
    balls = sampled_balls([1, 2, 3])
    fields = {
        "conditions": replace(balls.conditions, study="cardiac", method="unet"),
        "structures": [structure(name, number) for number, name in enumerate(phases["ed"].structures)],
        "phases": phases,
        "backdrops": {phase: {"cine": Image(frames[0], BALL_GRID)} for phase in phases},
        "curve": VolumeCurve(times_ms=None, volumes_ml={"lv": rows_ml}, ed_frame=0, es_frame=3),
        "movie": Movie(BALL_GRID, frames, {"lv": np.array([ball(radius) for radius in (14, 12, 9, 6)])}),
    }
    return replace(balls, **fields | changes)


def page_of(folder, prediction, **stated):
    """Write only the report. `stated` replaces parts of the summary."""
    summary = replace(conclude(prediction, Options(), []).summary, **stated)
    uncertainty = {phase: uncertainty_map(samples) for phase, samples in prediction.phases.items()}
    (folder / "report.html").write_text(
        report.report_html(summary, prediction, uncertainty), encoding="utf-8"
    )
    return folder / "report.html"


def drawn_in(pixels, number):
    return np.abs(pixels - 255 * np.array(shown_color(structure("", number).color))).max(axis=-1) < 50


def width_px(mask):
    return np.ptp(np.flatnonzero(mask.any(axis=0)))


def caption(browser):
    return browser.texts("#caption")[0]


def question(index):
    return Question(
        id="lv-es",
        structure="lv",
        phase="es",
        slice=index + 1,
        text="At end systole, is this slice right ventricle, and not atrium?",
        counted_share=1,
        sample_share=0.5,
        position_lps_mm=tuple(BALL_GRID.to_lps_mm([index, 12, 12])),
        quantity="ejection_fraction",
        label="LVEF",
        unit="%",
        with_it=47,
        without_it=53,
    )


def many_structures(count, name="A structure with a long name, number {}"):
    parts = {
        name.format(number): structure_of([np.roll(ball(radius), number % 7, 1) for radius in (4, 6)])
        for number in range(count)
    }
    balls = sampled_balls([1, 2])
    return replace(
        balls,
        conditions=replace(balls.conditions, study="mask"),
        structures=[structure(name, number) for number, name in enumerate(parts)],
        phases={None: Samples(BALL_GRID, parts)},
    )


def colored(browser, selector="#picture"):
    return np.ptp(browser.canvas(selector), axis=-1) > 50


def offset_px(mask):
    """Return how far down and to the right of the picture's middle it lies."""
    return np.subtract(ndimage.center_of_mass(mask), np.divide(mask.shape, 2))


def cut_off(browser):
    """Unfold the page, and list what reaches beyond the window, or must be scrolled within the page."""
    browser.unfold()
    return browser.run("""[...document.querySelectorAll("body :not(svg *)")].filter((element) =>
      element.getBoundingClientRect().right > document.documentElement.clientWidth + 1
      || (element.matches("div:not(#structures), ul, section")
        && getComputedStyle(element).overflow !== "visible"
        && (element.scrollWidth > element.clientWidth + 1 || element.scrollHeight > element.clientHeight + 1))
    ).map((element) => element.outerHTML.slice(0, 80))""")


def jargon(browser):
    """List the technical words that show while the details are folded."""
    return re.findall(r"(?i)\b(?:bits?|samples?|dice|risk|real:|[lr]v-e[ds])\b", browser.texts("body")[0])
