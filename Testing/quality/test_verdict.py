from SegmentationUncertaintyLib.assess.quality.verdict import unusual_image_flags


def test_images_that_are_unusual_in_the_same_way_share_one_flag():
    flags = list(unusual_image_flags(["T1c/noise", "T2/blur", "FLAIR/noise", "T1/noise"]))
    assert [flag.code for flag in flags] == ["unusual_noise", "unusual_blur"]
    assert flags[0].message.startswith("The T1c, FLAIR and T1 images are noisier than")
    assert flags[1].message.startswith("The T2 image is more blurred than")
