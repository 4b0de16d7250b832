"""Brain tumours. Cheap to import."""

from pathlib import Path

from SegmentationUncertaintyLib.core.catalogue import Code
from SegmentationUncertaintyLib.core.declarations import (
    Account,
    FollowUp,
    Form,
    Input,
    Lesions,
    StructureTerms,
)
from SegmentationUncertaintyLib.core.resources import RESOURCES, cited
from SegmentationUncertaintyLib.core.study import Study, deferred
from SegmentationUncertaintyLib.methods.crf.settings import CrfSettings
from SegmentationUncertaintyLib.methods.kinds import Crf, NnUNet, Opinions, UNet, UNetCrf

_ABNORMAL = Code("49755003", "SCT", "Morphologically Abnormal Structure")
_NEOPLASM = Code("108369006", "SCT", "Neoplasm")
_ENHANCING = Code("C113842", "NCIt", "Enhancing Lesion")
_BRAIN = Code("12738006", "SCT", "Brain")
_AROUND_THE_CORE = ("wt", "edema", "oedema", "ed", "snfh", "peritumoral edema")
_IN_THE_CORE = (
    *("tc", "necrosis", "necrotic core", "necrotic tumor core", "ncr", "netc"),
    *("non-enhancing tumor", "non-enhancing and necrosis"),
)
_TRAINING = Account(
    "The networks were trained on gliomas of BraTS 2018, 2020 and 2021 (Menze et al. 2015; Bakas et al. 2017 "
    "and 2018; Baid et al. 2021) and of BraTS-Africa (Adewole et al. 2023). They were then fine-tuned on "
    "those, on gliomas of TCGA-LGG (Buda et al. 2019) and TCIA Brain-Tumor-Progression, on slices of "
    "meningiomas and gliomas (Cheng et al. 2015), on healthy volunteers of IXI, and on simulated small "
    "lesions, vessels, flow ghosts, cavities and blood.",
    cited("Adewole 2023", "Baid 2021", "Bakas 2017", "Bakas 2018", "Buda 2019", "Cheng 2015", "Menze 2015"),
)

# The noise is scaled so that the samples' volumes spread as the errors did on the tuning cases.
GENERATIVE_CRF_SETTINGS = CrfSettings(
    temperature=0.75,
    certainty=0.004,
    edge_weight_mm=0.5,
    contrast_per_mm=0.3,
    field_noise=((3.0, 1.3), (10.0, 1.4)),
    structure_noise=2.0,
)


class Brain(Study):
    name = "brain"
    label = "Brain tumour"
    summary = "analyse a brain tumour"
    account = Account(
        "The MR sequences of each case were aligned rigidly and stripped of the skull where needed. The "
        "whole tumour, its core and its enhancing part were segmented, as far as the sequences show them."
    )
    inputs = {
        "t1c": Input(
            "T1c",
            "T1 with contrast; needed for the core and the enhancing tumour",
            other_names=("t1ce", "t1gd", "t1_c", "t1_ce", "t1_gd", "t1_post"),
        ),
        "flair": Input(
            "FLAIR",
            "FLAIR; this or T2 is needed for the whole tumour",
            other_names=("t2f", "t2flair", "t2_flair"),
        ),
        "t2": Input("T2", "T2; this or FLAIR is needed for the whole tumour", other_names=("t2w",)),
        "t1": Input(
            "T1",
            "T1 without contrast; helps to tell enhancement from what is bright already",
            other_names=("t1n", "t1w", "t1_pre"),
            suffices=False,
        ),
    }
    judged_inputs = {
        "mask": Input(
            "Segmentation to judge",
            "another tool's segmentation, to be judged; several are the samples",
            Form.SEGMENTATION,
            takes_several=True,
        )
    }
    structures = {
        "whole_tumor": StructureTerms(
            "Whole tumour", (1, 2, 3, 4), _ABNORMAL, _NEOPLASM, _BRAIN, other_names=_AROUND_THE_CORE
        ),
        "tumor_core": StructureTerms(
            "Tumour core", (1, 3, 4), _ABNORMAL, _NEOPLASM, _BRAIN, other_names=_IN_THE_CORE
        ),
        "enhancing_tumor": StructureTerms(
            "Enhancing tumour", (3, 4), _ABNORMAL, _ENHANCING, _BRAIN, other_names=("et", "enhancing")
        ),
    }
    methods = (
        UNet(shipped="brain-unet", training=_TRAINING),
        UNetCrf(
            shipped="brain-unet",
            training=_TRAINING,
            settings=CrfSettings(certainty=1e-3, edge_weight_mm=0.5),
        ),
        Crf(settings=GENERATIVE_CRF_SETTINGS, tuned_on=RESOURCES / "Atlas" / "tuning_cases.txt"),
        NnUNet(),
        Opinions(),
    )
    negligible_ml = 2.0
    review_risk = 0.3
    error_power = 1 / 3
    previews = True
    lesions = Lesions(
        structures=("whole_tumor", "enhancing_tumor"),
        joined_by={"enhancing_tumor": "tumor_core"},
        least_ml=0.01,
    )
    follow_up = FollowUp(
        # A ball of 10 mm, the diameter from which RANO calls a lesion measurable.
        criteria={"measurable_ml": 0.52},
        guideline="Volumetric RANO",
        headlines=("enhancing_tumor", "whole_tumor"),
        growth="progression",
        shrinkage="response",
        note="A new lesion rules out response and stability, and a measurable one is progression. This is "
        "no diagnosis: response also depends on steroids, "
        "treatment and the clinical state.",
        # Of the stored sequences, T1 shows the folds of the brain best.
        matched_on="t1c",
        shown_by={
            "tumor_core": ("t1c",),
            "enhancing_tumor": ("t1c", "flair"),
            "whole_tumor": ("flair", "t2"),
        },
        error_correlation=0.95,
    )
    network = {
        "neighbours_mm": (2.0, 6.0),
        "max_rotation_degrees": 35.0,
        "gain_sd": 0.06,
        "resliced_share": 0.4,
    }
    network_inputs = ("t1", "t1c", "t2", "flair")

    predict = deferred(f"{__name__}.analysis", "predict")
    training_stacks = deferred(f"{__name__}.analysis", "training_stacks")
    check = deferred(f"{__name__}.checks", "check")
    misreading = deferred(f"{__name__}.numbering", "misreading")
    places = deferred(f"{__name__}.lobes", "places")
    choose_series = deferred(f"{__name__}.series.choice", "choose_series")
    guess_input = deferred(f"{__name__}.naming", "guess_input")
    phantom = deferred("SegmentationUncertaintyLib.studies.phantom", "make_phantom")

    def folder_facts(self, folder: Path) -> tuple[dict[str, str], dict[str, str]]:
        # BIDS marks a contrast agent with an entity, and leaves the suffix T1w.
        return {}, {r"(_ce-.*_)t1w?$": r"\1t1c"}


STUDY = Brain()
