"""Any image, with a segmentation from any tool or from the user's own U-Net. Cheap to import."""

from typing import TYPE_CHECKING

from SegmentationUncertaintyLib.crf.settings import CrfSettings
from SegmentationUncertaintyLib.methods import Crf, Method, UNet
from SegmentationUncertaintyLib.methods.accounts import Account
from SegmentationUncertaintyLib.study import FollowUp, Form, Input, Lesions, Study, deferred

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.methods.sampler import Sampler


class OutlineCrf(Crf):
    """A CRF around each outline of the given mask."""

    def sampler_type(self) -> type["Sampler"]:
        from SegmentationUncertaintyLib.studies.mask.analysis import OutlineSampler

        return OutlineSampler


class Mask(Study):
    name = "mask"
    label = "Segmentation"
    summary = "say how far to trust a segmentation that you have"
    account = Account("Where one segmentation was given, it was measured as it was.")
    inputs = {
        "image": Input("Image", "a volume of any modality"),
        "mask": Input(
            "Segmentation",
            "a label map, a .seg.nrrd or a probability map; without it, give --model",
            Form.SEGMENTATION,
        ),
    }
    input_sets = (("image", "mask"), ("image",))
    methods = (OutlineCrf(settings=CrfSettings(certainty=0.002)), UNet())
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
