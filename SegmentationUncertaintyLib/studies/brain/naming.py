"""Which sequence a scan is, going by its name. Cheap to import."""

import re
from functools import partial

from SegmentationUncertaintyLib.study import mentions

_OTHER = r"adc|dwi|swi|star"
_T1 = r"(3d)?t1(w|n|c|ce|gd)?|mp ?rage|f?spgr|bravo"
_CONTRAST = r"t1w? ?(c|ce|gd)|post(contrast|gd)?|gd|gado?|contrast|ce|km|plusc"
_NO_CONTRAST = r"pre(contrast|gd)?|non?|wo|without|native"


def guess_input(name: str) -> str | None:
    name = re.sub(r"(pre|post)[\W_]?op(erative)?", " ", name.lower().replace("t2*", "t2 star"))
    has = partial(mentions, re.sub(r"\+ ?c\b|\+ ?c_|\bc ?\+", " plusc ", name))
    if has(_OTHER):
        return None
    # T1 first: "T1 FLAIR" is a T1.
    if has(_T1):
        return "t1c" if has(_CONTRAST) and not has(_NO_CONTRAST) else "t1"
    if has(r"\w*flair\w*|t2f|dark ?fluid|da fl|tirm"):
        return "flair"
    return "t2" if has(r"(3d)?t2w?") else None
