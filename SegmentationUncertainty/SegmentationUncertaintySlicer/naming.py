"""What a scan's name says: which input it is, and whose."""

import re
from collections.abc import Mapping

from SegmentationUncertaintyLib.core.catalogue import studies
from SegmentationUncertaintyLib.core.study import mentions
from SegmentationUncertaintyLib.io.survey.words import PROTOCOL

_NO_SCAN = r"seg(mentation)?|masks?|labels?|gt|map|subtraction|locali[sz]er|scout"
_HANDLING = r"c|ce|gd|gad\w*|km|contrast|native?|w|weighted|end|frame\d+|4d|cine|sax?|reg|n4|bet|brain|mri?"
_PRE_POST = ("pre", "post")
_BIDS_DETAIL = re.compile(r"_(acq|ce|rec|run|echo|part|desc|space)-[^\W_]+")
_STAMP = re.compile(r"\d{14}")


def roleNamed(name: str) -> str | None:
    """Return the input of any study that a volume of this name most likely is."""
    guesses = (study.guess_input(name) for study in studies().values())
    return None if mentions(name, _NO_SCAN) else next(filter(None, guesses), None)


def subjectOf(name: str, header: Mapping[str, str]) -> list[str]:
    """Return the words that may tell a patient or a visit: all that are not known to describe the series."""
    words = _words(_BIDS_DETAIL.sub("", name))
    first = next((index for index, word in enumerate(words) if roleNamed(word)), len(words))
    lead, rest = words[:first], words[first:]
    if stamps := list(filter(_STAMP.fullmatch, rest)):
        # By default, dcm2niix writes the folder, the protocol, the study's time and the series number.
        rest = stamps
    elif number := header.get("SeriesNumber"):
        protocol = _words(f"{header.get('ProtocolName', '')} {header.get('SeriesDescription', '')}")
        lead, rest = ([word for word in part if word not in protocol] for part in (lead, rest))
        for part, end in ((rest, -1), (lead, 0)):
            if part and part[end].lstrip("0") == number:
                del part[end]
                break
    elif _endsInSeriesNumber(words):
        rest = rest[:-1]
    # Ahead of the sequence's name, these may tell of surgery and not of contrast.
    rest = [word for word in rest if word not in _PRE_POST]
    return [part for word in lead + rest for part in _own(word)]


def _words(name: str) -> list[str]:
    return re.findall(r"(?:pre|post)[\W_]op[^\W_]*|[^\W_]+", name.lower())


def _endsInSeriesNumber(words: list[str]) -> bool:
    """Without a header, only a scanner's wording tells "ax_flair_5" from the patient of "flair_5"."""
    if len(words) < 2 or not re.fullmatch(r"[1-9]\d{0,3}", words[-1]):
        return False
    followsSeries = words[-2] in _PRE_POST or not _own(words[-2])
    return followsSeries and any(re.fullmatch(PROTOCOL, word) for word in words)


def _own(word: str) -> list[str]:
    """Return what is left of a word without its description of the series, as in "flair001"."""
    if re.fullmatch(f"{PROTOCOL}|{_HANDLING}", word):
        return []
    return re.findall(r"\d+", re.sub(r"t[12]|[23]d|mp2", "", word)) if roleNamed(word) else [word]
