"""What a paper's methods section says of a study, a method or a model. Cheap to import."""

from SegmentationUncertaintyLib.core.declarations import Account
from SegmentationUncertaintyLib.core.resources import cited

PERTURBED_CRF = Account(
    "Each sample was the best segmentation of a conditional random field whose energy was perturbed at "
    "random (Alberts et al. 2016).",
    cited("Alberts 2016"),
)
UNET_THEN_CRF = Account(
    "An ensemble of 2D U-Nets (Ronneberger et al. 2015) gave each voxel's probabilities.",
    cited("Ronneberger 2015"),
).then(PERTURBED_CRF)
UNET_SAMPLES = Account(
    "The samples were drawn from an ensemble of 2D U-Nets (Ronneberger et al. 2015), following Ng et al. "
    "(2018).",
    cited("Ronneberger 2015", "Ng 2018"),
)
BAYES_BY_BACKPROP = UNET_SAMPLES.then(
    Account(
        "Their weights were distributions, learnt by Bayes by Backprop (Blundell et al. 2015).",
        cited("Blundell 2015"),
    )
)
NNUNET = Account(
    "The segmentation was that of a trained nnU-Net (Isensee et al. 2021), and the samples were drawn from "
    "the probabilities of each of its folds.",
    cited("Isensee 2021"),
)
OPINIONS = Account(
    "Each of several given segmentations was one sample, and the estimate followed their mean."
)
