"""What a scan is, going by its name."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import slicer

_DERIVED = r"seg(mentation)?|mask|labels?|gt|adc|dwi|swi|star|map|subtraction|locali[sz]er|scout"
_T1 = r"(3d)?t1(w|n|c|ce|gd)?|mp ?rage|f?spgr|bravo"
_CONTRAST = r"t1w? ?(c|ce|gd)|post(contrast|gd)?|gd|gado?|contrast|ce|km|plusc"
_NO_CONTRAST = r"pre(contrast|gd)?|non?|wo|without|native"


def roleOf(name: str) -> str | None:
    """Return the input that a volume of this name most likely is, such as "t1c" or "ed"."""
    name = re.sub(r"(pre|post)[\W_]?op(erative)?", " ", name.lower().replace("t2*", "t2 star"))
    words = re.sub(r"[\W_]+", " ", re.sub(r"\+ ?c\b|\+ ?c_|\bc ?\+", " plusc ", name))

    def has(pattern: str) -> bool:
        return bool(re.search(rf"\b({pattern})\b", words))

    if has(_DERIVED):
        return None
    # T1 first: "T1 FLAIR" is a T1.
    if has(_T1):
        return "t1c" if has(_CONTRAST) and not has(_NO_CONTRAST) else "t1"
    if has(r"\w*flair\w*|t2f|dark ?fluid|da fl|tirm"):
        return "flair"
    if has(r"(3d)?t2w?"):
        return "t2"
    if has(r"ed|(end ?)?diastol\w+"):
        return "ed"
    return "es" if has(r"es|(end ?)?systol\w+") else None


def originOf(node: Any) -> Hashable:
    """Return what the scans of one examination have in common: their DICOM study, or else their folder."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    if item and hierarchy.GetItemParent(item) != hierarchy.GetSceneItemID():
        return hierarchy.GetItemParent(item)
    storage = node.GetStorageNode()
    return Path(storage.GetFileName() or "").parent if storage else None
