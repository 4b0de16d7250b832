"""What a paper says of the shipped brain networks' training. Cheap to import."""

from SegmentationUncertaintyLib.core.declarations import Account

TRAINING = Account(
    "The networks were trained on gliomas of BraTS 2018, 2020 and 2021 (Menze et al. 2015; Bakas et al. 2017 "
    "and 2018; Baid et al. 2021) and of BraTS-Africa (Adewole et al. 2023). They were then fine-tuned on "
    "those, on gliomas of TCGA-LGG (Buda et al. 2019) and TCIA Brain-Tumor-Progression, on slices of "
    "meningiomas and gliomas (Cheng et al. 2015), on healthy volunteers of IXI, and on simulated small "
    "lesions, vessels, flow ghosts, cavities and blood.",
    (
        "Adewole M, Rudie JD, Gbadamosi A, et al. The Brain Tumor Segmentation (BraTS) Challenge 2023: "
        "glioma segmentation in Sub-Saharan Africa patient population (BraTS-Africa). arXiv:2305.19369, "
        "2023.",
        "Baid U, Ghodasara S, Mohan S, et al. The RSNA-ASNR-MICCAI BraTS 2021 benchmark on brain tumor "
        "segmentation and radiogenomic classification. arXiv:2107.02314, 2021.",
        "Bakas S, Akbari H, Sotiras A, et al. Advancing The Cancer Genome Atlas glioma MRI collections with "
        "expert segmentation labels and radiomic features. Scientific Data, 2017;4:170117. "
        "doi:10.1038/sdata.2017.117",
        "Bakas S, Reyes M, Jakab A, et al. Identifying the best machine learning algorithms for brain tumor "
        "segmentation, progression assessment, and overall survival prediction in the BRATS challenge. "
        "arXiv:1811.02629, 2018.",
        "Buda M, Saha A, Mazurowski MA. Association of genomic subtypes of lower-grade gliomas with shape "
        "features automatically extracted by a deep learning algorithm. Computers in Biology and Medicine, "
        "2019;109:218-225. doi:10.1016/j.compbiomed.2019.05.002",
        "Cheng J, Huang W, Cao S, et al. Enhanced performance of brain tumor classification via tumor region"
        " augmentation and partition. PLoS ONE, 2015;10(10):e0140381. doi:10.1371/journal.pone.0140381",
        "Menze BH, Jakab A, Bauer S, et al. The multimodal brain tumor image segmentation benchmark (BRATS)."
        " IEEE Transactions on Medical Imaging, 2015;34(10):1993-2024. doi:10.1109/TMI.2014.2377694",
    ),
)
