"""Which of the T1-weighted series were taken with contrast agent."""

from collections.abc import Sequence

from SegmentationUncertaintyLib.images.series import Series
from SegmentationUncertaintyLib.studies.brain.naming import Weighting, named_contrast
from SegmentationUncertaintyLib.studies.brain.series.candidate import Candidate
from SegmentationUncertaintyLib.studies.brain.series.kinds import has_agent, is_derived, words_of

# Enhancing vessels lengthen the bright tail of `Appearance`.
ENHANCED_TAIL = 6.0
UNENHANCED_TAIL = 3.6
LATER_TAIL_RATIO, ANY_TAIL_RATIO = 1.15, 1.5


def mark_contrast(candidates: Sequence[Candidate], series: Sequence[Series], *, is_ordered: bool) -> None:
    """Set `has_contrast` of the T1s: by name, by the header's agent, by the order, and last by their looks.

    It stays None where none of these decides.
    """
    weighted = [each for each in candidates if each.weighting == Weighting.T1]
    # Some scanners note the agent in every series of an examination, even before it is given.
    agent_tells = not all(has_agent(each.series.acquisition) for each in candidates)

    def stated(own: Series) -> bool | None:
        named = named_contrast(words_of(own.acquisition))
        return named if named is not None else (agent_tells and has_agent(own.acquisition)) or None

    for each in weighted:
        if each.has_contrast is None:
            each.has_contrast = stated(each.series)
    last_native = max((each.place for each in weighted if each.has_contrast is False), default=-1)
    injected = [
        place
        for place, own in enumerate(series)
        if place > last_native and stated(own) and not is_derived(own.acquisition)
    ]
    for each in _open(weighted):
        if is_ordered and injected and each.place > injected[0] and not each.is_derived:
            each.has_contrast = True
    if any(each.has_contrast for each in weighted):
        for each in _open(weighted):
            each.has_contrast = False
    elif _open(weighted):
        _by_looks(weighted, is_ordered=is_ordered)


def _open(weighted: Sequence[Candidate]) -> list[Candidate]:
    return [each for each in weighted if each.has_contrast is None]


def _by_looks(weighted: Sequence[Candidate], *, is_ordered: bool) -> None:
    weighted = [each for each in weighted if not each.is_derived] or weighted
    tails = {each: each.look.tail for each in weighted if each.look}
    if not tails:
        return
    named_native = [each for each in tails if each.has_contrast is False]
    native = min(named_native or tails, key=tails.__getitem__)
    enhanced = [
        each
        for each in _open(list(tails))
        if tails[each] / tails[native]
        > (LATER_TAIL_RATIO if is_ordered and each.place > native.place else ANY_TAIL_RATIO)
    ]
    # Contrast stays for the rest of the examination, so a scan that is plain after it is a contradiction.
    if enhanced and is_ordered and native.place > min(each.place for each in enhanced):
        return
    for each in _open(list(tails)):
        if enhanced:
            each.has_contrast = each in enhanced or (is_ordered and each.place > enhanced[0].place)
        elif min(tails.values()) > ENHANCED_TAIL and not named_native:
            each.has_contrast = True
        elif max(tails.values()) < UNENHANCED_TAIL and len(weighted) == 1:
            each.has_contrast = False
        each.by_looks = each.has_contrast is not None
