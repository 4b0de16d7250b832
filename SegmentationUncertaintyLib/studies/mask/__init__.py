"""Any image, with a segmentation from any tool or from the user's own U-Net. Cheap to import."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from SegmentationUncertaintyLib.core.declarations import Account, FollowUp, Form, Input, Lesions
from SegmentationUncertaintyLib.core.method import Method
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.study import Study, deferred
from SegmentationUncertaintyLib.io.input_files import several
from SegmentationUncertaintyLib.methods.crf.settings import CrfSettings
from SegmentationUncertaintyLib.methods.kinds import Crf, UNet

if TYPE_CHECKING:
    from SegmentationUncertaintyLib.core.sampler import Sampler


class OutlineCrf(Crf):
    """A CRF around each outline of the given mask."""

    def sampler_type(self) -> type["Sampler"]:
        from SegmentationUncertaintyLib.studies.mask.analysis import OutlineSampler

        return OutlineSampler


class Opinions(Method):
    """Several masks, each of which is a sample."""

    pools_masks = True

    def sampler_type(self) -> type["Sampler"]:
        from SegmentationUncertaintyLib.studies.mask.analysis import OpinionSampler

        return OpinionSampler


OPINIONS = Opinions(name="opinions", label="Several opinions", samples=2, errs_like="masks")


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
        OutlineCrf(settings=CrfSettings(certainty=0.002), errs_like="masks", dice_map="one-mask"),
        UNet(),
        OPINIONS,
    )
    lesions = Lesions(on_request=True)
    # Nothing tells whether the same tool or person drew two masks. A label map cannot hold an empty segment.
    follow_up = FollowUp(error_correlation=0.6, absent_is_zero=True)
    network = {"max_rotation_degrees": 35.0}

    predict = deferred(f"{__name__}.analysis", "predict")
    training_stacks = deferred(f"{__name__}.analysis", "training_stacks")
    check = deferred(f"{__name__}.checks", "check")

    def options_for(self, options: Options, inputs: Mapping[str, Any]) -> Options:
        is_pooled = len(several(inputs.get("mask"))) > 1 and not (options.method or options.model)
        return replace(options, method=OPINIONS.name) if is_pooled else options

    def input_sets_for(self, method: Method) -> list[tuple[str, ...]]:
        return [names for names in self.input_sets if ("mask" in names) != method.uses_model]


STUDY = Mask()
