"""What a paper's methods section says of a study, a method or a model. Cheap to import."""

from SegmentationUncertaintyLib.core.declarations import Account

PERTURBED_CRF = Account(
    "Each sample was the best segmentation of a conditional random field whose energy was perturbed at "
    "random (Alberts et al. 2016).",
    (
        "Alberts E, Rempfler M, Alber G, Huber T, Kirschke J, Zimmer C, Menze BH. Uncertainty quantification "
        "in brain tumor segmentation using CRFs and random perturbation models. IEEE International Symposium "
        "on Biomedical Imaging, 2016:428-431.",
    ),
)
_UNET = (
    "Ronneberger O, Fischer P, Brox T. U-Net: convolutional networks for biomedical image segmentation. "
    "International Conference on Medical Image Computing and Computer-Assisted Intervention, 2015:234-241."
)
UNET_THEN_CRF = Account(
    "An ensemble of 2D U-Nets (Ronneberger et al. 2015) gave each voxel's probabilities.", (_UNET,)
).then(PERTURBED_CRF)
UNET_SAMPLES = Account(
    "The samples were drawn from an ensemble of 2D U-Nets (Ronneberger et al. 2015), following Ng et al. "
    "(2018).",
    (
        _UNET,
        "Ng M, Biswas L, Guo F, Wright GA. Estimating uncertainty in neural networks for segmentation "
        "quality control. 2018.",
    ),
)
BAYES_BY_BACKPROP = UNET_SAMPLES.then(
    Account(
        "Their weights were distributions, learnt by Bayes by Backprop (Blundell et al. 2015).",
        (
            "Blundell C, Cornebise J, Kavukcuoglu K, Wierstra D. Weight uncertainty in neural network. "
            "International Conference on Machine Learning, 2015:1613-1622.",
        ),
    )
)
NNUNET = Account(
    "The segmentation was that of a trained nnU-Net (Isensee et al. 2021), and the samples were drawn from "
    "the probabilities of each of its folds.",
    (
        "Isensee F, Jaeger PF, Kohl SAA, Petersen J, Maier-Hein KH. nnU-Net: a self-configuring method for "
        "deep learning-based biomedical image segmentation. Nature Methods, 2021;18(2):203-211. "
        "doi:10.1038/s41592-020-01008-z",
    ),
)
OPINIONS = Account(
    "Each of several given segmentations was one sample, and the estimate followed their mean."
)
