"""The ventricles and the myocardium, from short-axis cine MR. Cheap to import."""

import operator
from pathlib import Path
from typing import Any

from SegmentationUncertaintyLib.core.catalogue import Code
from SegmentationUncertaintyLib.core.declarations import (
    Account,
    FollowUp,
    Form,
    Input,
    PhaseTerms,
    Reported,
    Setting,
    SiteSpread,
    StructureTerms,
)
from SegmentationUncertaintyLib.core.quantities import VOLUME, Cutoffs, Derived, Flow, Key
from SegmentationUncertaintyLib.core.resources import cited
from SegmentationUncertaintyLib.core.study import Study, deferred, mentions
from SegmentationUncertaintyLib.methods.accounts import BAYES_BY_BACKPROP
from SegmentationUncertaintyLib.methods.kinds import NnUNet, Opinions, UNet

MYOCARDIUM_G_PER_ML = 1.05
LVEF_CUTOFFS = Cutoffs(
    values=(35.0, 40.0, 50.0),
    label="LV ejection fraction",
    flag_code="ef_straddles_cutoff",
    setting="ef_cutoffs_percent",
    option="ef-cutoffs",
)
_CYCLE_POINT = Code("272518008", "SCT", "Cardiac Cycle Point")
_TRAINING = Account(
    "The networks were trained on patients of the ACDC challenge (Bernard et al. 2018).",
    cited("Bernard 2018"),
)
_OTHER_NAMES = {
    1: ("rvc", "rv cavity", "heart ventricle right", "right ventricle of heart"),
    2: ("myo", "mlv", "lv myocardium", "heart myocardium", "left ventricle myocardium"),
    3: ("lvc", "lv cavity", "heart ventricle left", "left ventricle of heart"),
}
ACDC_INFO = "Info.cfg"
ACDC_COLUMNS = {"group": "group", "height": "height_cm", "weight": "weight_kg"}


def _chamber(label: str, value: int, code: str, meaning: str = "") -> StructureTerms:
    anatomy, heart = Code("91723000", "SCT", "Anatomical Structure"), Code("80891009", "SCT", "Heart")
    return StructureTerms(
        label,
        (value,),
        anatomy,
        Code(code, "SCT", meaning or label),
        heart,
        always_exists=True,
        other_names=_OTHER_NAMES[value],
    )


def _ejection_percent(diastolic_ml: Any, systolic_ml: Any) -> Any:
    # An absent ventricle ejects nothing; quality control fails such a study.
    return (
        100 * (diastolic_ml - systolic_ml) * (diastolic_ml > 0) / (diastolic_ml + (diastolic_ml <= 0)) + 0.0
    )


def _function(name: str, side: str, ejection_code: str, cutoffs: Cutoffs | None = None) -> list[Derived]:
    volumes = Key(name, "ed", VOLUME.name), Key(name, "es", VOLUME.name)
    stroke = Code("90096001", "SCT", "Stroke Volume")
    return [
        Derived(
            name="stroke_volume",
            unit="mL",
            code=stroke,
            structure=name,
            sources=volumes,
            formula=operator.sub,
        ),
        Derived(
            name="ejection_fraction",
            unit="%",
            code=Code(ejection_code, "LN", f"{side} ventricular ejection fraction by MR"),
            limits=(0, 100),
            cutoffs=cutoffs,
            structure=name,
            sources=volumes,
            formula=_ejection_percent,
            rescan_sd=2.0,
        ),
    ]


def _frame(phase: str, default: str) -> Setting:
    tip = f"of the cine, from 0; default: the {default} LV"
    return Setting(
        f"{phase.upper()} frame", tip, f"{phase}-frame", kind=int, limits=(0, 999), needs=("cine",)
    )


class Cardiac(Study):
    name = "cardiac"
    label = "Heart"
    summary = "analyse a short-axis heart scan"
    account = Account(
        "Both ventricles and the left ventricular myocardium were segmented in short-axis stacks at end "
        f"diastole and end systole. Mass assumed a density of {MYOCARDIUM_G_PER_ML} g/mL, and any indexed "
        "values used Mosteller's body surface area."
    )
    convention = "Papillary muscles and trabeculae count as cavity, and not as myocardium."
    inputs = {
        "ed": Input("End diastole", "the stack at end diastole"),
        "es": Input("End systole", "the stack at end systole"),
        "cine": Input("Cine", "the whole cycle, in place of the two stacks", Form.SEQUENCE, ("4d",)),
    }
    input_sets = (("ed", "es"), ("cine",))
    judged_inputs = {
        f"{phase}_mask": Input(
            f"{phase.upper()} segmentation to judge",
            f"another tool's segmentation at {moment}, to be judged; several are the samples",
            Form.SEGMENTATION,
            takes_several=True,
        )
        for phase, moment in (("ed", "end diastole"), ("es", "end systole"))
    }
    settings = {
        "ed_frame": _frame("ed", "largest"),
        "es_frame": _frame("es", "smallest"),
        "height_cm": Setting(
            "Height", "for indexed values", "height", unit="cm", limits=(40, 250), needs=("weight_kg",)
        ),
        "weight_kg": Setting(
            "Weight", "for indexed values", "weight", unit="kg", limits=(2, 400), needs=("height_cm",)
        ),
        "heart_rate_bpm": Setting(
            "Heart rate",
            "for cardiac output; default: that of a DICOM cine",
            "heart-rate",
            unit="bpm",
            limits=(20, 250),
            other_columns=("heart_rate",),
        ),
    }
    phases = {
        "ed": PhaseTerms("end diastole", Code("416190007", "SCT", "End diastole"), _CYCLE_POINT),
        "es": PhaseTerms("end systole", Code("416430001", "SCT", "End systole"), _CYCLE_POINT),
    }
    structures = {
        "lv": _chamber("Left ventricle", 3, "87878005"),
        "myocardium": _chamber("Myocardium", 2, "49848007", "Left ventricle myocardium"),
        "rv": _chamber("Right ventricle", 1, "53085002"),
    }
    quantities = (
        VOLUME,
        *_function("lv", "Left", "8811-2", LVEF_CUTOFFS),
        Flow(
            name="cardiac_output",
            code=Code("82799009", "SCT", "Cardiac Output"),
            source=Key("lv", None, "stroke_volume"),
        ),
        *_function("rv", "Right", "8818-7"),
        Derived(
            name="mass",
            unit="g",
            code=Code("18087-7", "LN", "Left Ventricle Mass"),
            structure="myocardium",
            phase="ed",
            sources=(Key("myocardium", "ed", VOLUME.name),),
            formula=lambda volume_ml: volume_ml * MYOCARDIUM_G_PER_ML,
        ),
    )
    methods = (
        UNet(shipped="cardiac-unet", training=_TRAINING),
        UNet(
            name="bbb",
            label="U-Net ensemble, Bayes by Backprop",
            shipped="cardiac-bbb",
            account=BAYES_BY_BACKPROP,
            training=_TRAINING,
        ),
        NnUNet(),
        Opinions(),
    )
    poor_dice = 0.85
    poor_assd_mm = 1.5
    # Core laboratories differ by a tenth of a ventricle or more: see below.
    negligible_share = 0.1
    review_risk = 0.5
    # Readers at seven core laboratories differ by 15 to 28 mL in a ventricle of about 150 mL, and by 4.6 to
    # 7.5 points of ejection fraction (doi:10.1186/s12968-015-0170-9). Four fifths of the middle of each range
    # are taken as offsets, shared between the two readers. Both phases' offsets cancel by half in a stroke.
    site_spreads = {
        "volume": SiteSpread("boundary", 0.43, 7),
        "mass": SiteSpread("boundary", 0.43, 7),
        "stroke_volume": SiteSpread("boundary", 0.22, 7),
        "ejection_fraction": SiteSpread("constant", 3.4, 7),
    }
    reported = {
        **{f"{name}_{phase}v_ml": Reported(name, phase) for name in ("lv", "rv") for phase in ("ed", "es")},
        **dict.fromkeys(("lv_mass_g", "lvm_g"), Reported("myocardium", "ed", "g", MYOCARDIUM_G_PER_ML)),
    }
    sizes_vary_little = True
    previews = True
    follow_up = FollowUp(
        # No guideline that we could check sets thresholds for the heart, so these are only a starting point.
        criteria={"increase_percent": 20.0, "decrease_percent": 20.0},
        note="Volumes are judged at end diastole.",
        same_patient_likeness=0.6,
    )
    network = {"pixel_mm": 1.5, "neighbours_mm": (10.0,)}

    predict = deferred(f"{__name__}.analysis", "predict")
    training_stacks = deferred(f"{__name__}.analysis", "training_stacks")
    phantom = deferred(f"{__name__}.phantom", "make_heart")
    choose_series = deferred(f"{__name__}.series", "choose_series")
    check = deferred(f"{__name__}.checks", "check")
    questions = deferred(f"{__name__}.questions", "questions")
    misreading = deferred(f"{__name__}.numbering", "misreading")

    def guess_input(self, name: str) -> str | None:
        patterns = {"ed": r"ed|(end ?)?diastol\w+", "es": r"es|(end ?)?systol\w+"}
        return next((phase for phase, pattern in patterns.items() if mentions(name, pattern)), None)

    def is_indexed(self, key: Key) -> bool:
        return super().is_indexed(key) and (key.structure, key.quantity) != ("myocardium", VOLUME.name)

    def folder_facts(self, folder: Path) -> tuple[dict[str, str], dict[str, str]]:
        """Read the file in which ACDC names a patient's frames, group and size."""
        lines = (
            (folder / ACDC_INFO).read_text("utf-8-sig").splitlines() if (folder / ACDC_INFO).exists() else []
        )
        pairs = (line.partition(":") for line in lines)
        info = {key.strip().casefold(): value.strip() for key, _, value in pairs}
        frames = {phase: info[phase] for phase in ("ed", "es") if info.get(phase, "").isdecimal()}
        return (
            {column: info[key] for key, column in ACDC_COLUMNS.items() if info.get(key)},
            {rf"frame0*{int(number)}(?!\d)": phase for phase, number in frames.items()},
        )


STUDY = Cardiac()
