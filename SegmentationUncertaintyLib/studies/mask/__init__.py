"""Any image, with a segmentation from any tool or from the user's own network. Cheap to import."""

from typing import TYPE_CHECKING

from SegmentationUncertaintyLib.core.declarations import Account, FollowUp, Form, Input, Lesions
from SegmentationUncertaintyLib.core.method import Method
from SegmentationUncertaintyLib.core.study import Study, deferred
from SegmentationUncertaintyLib.methods.crf.settings import CrfSettings
from SegmentationUncertaintyLib.methods.kinds import Crf, NnUNet, Opinions, UNet

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.core.sampler import Sampler


class OutlineCrf(Crf):
    """A CRF around each outline of the given mask."""

    def sampler_type(self) -> type["Sampler"]:
        from SegmentationUncertaintyLib.studies.mask.analysis import OutlineSampler

        return OutlineSampler


class AnyOpinions(Opinions):
    """Several masks, which themselves say what the structures are."""

    def sampler_type(self) -> type["Sampler"]:
        from SegmentationUncertaintyLib.studies.mask.analysis import VoteSampler

        return VoteSampler


class Mask(Study):
    name = "mask"
    label = "Segmentation"
    summary = "say how far to trust a segmentation that you have"
    account = Account("Where one segmentation was given, it was measured as it was.")
    inputs = {
        "image": Input("Image", "a volume of any modality"),
        "mask": Input(
            "Segmentation",
            "a label or probability map, a .seg.nrrd, a folder of masks, a DICOM SEG or an RTSTRUCT; several "
            "are opinions of the same structures; without it, give --model",
            Form.SEGMENTATION,
            takes_several=True,
        ),
    }
    input_sets = (("image", "mask"), ("image",))
    methods = (
        OutlineCrf(settings=CrfSettings(certainty=0.002), errs_like="one-mask", dice_map="one-mask"),
        UNet(),
        NnUNet(),
        AnyOpinions(),
    )
    lesions = Lesions(on_request=True)
    # Nothing tells whether the same tool or person drew two masks. A label map cannot hold an empty segment.
    follow_up = FollowUp(error_correlation=0.6, absent_is_zero=True)
    network = {"max_rotation_degrees": 35.0}

    predict = deferred(f"{__name__}.analysis", "predict")
    training_stacks = deferred(f"{__name__}.analysis", "training_stacks")
    check = deferred(f"{__name__}.checks", "check")

    def input_sets_for(self, method: Method) -> list[tuple[str, ...]]:
        return [names for names in self.input_sets if ("mask" in names) != method.uses_model]


STUDY = Mask()
