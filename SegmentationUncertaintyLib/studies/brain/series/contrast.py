"""Which of the T1-weighted series were taken with contrast agent."""

from collections.abc import Sequence

from SegmentationUncertaintyLib.io.images.series import Series
from SegmentationUncertaintyLib.studies.brain.naming import Weighting, named_contrast
from SegmentationUncertaintyLib.studies.brain.series.candidate import Candidate
from SegmentationUncertaintyLib.studies.brain.series.kinds import has_agent, is_derived, words_of

# Enhancing vessels lengthen the bright tail of `Appearance`.
ENHANCED_TAIL = 6.0
UNENHANCED_TAIL = 3.6
LATER_TAIL_RATIO, ANY_TAIL_RATIO = 1.15, 1.5


def mark_contrast(candidates: Sequence[Candidate], series: Sequence[Series], *, is_ordered: bool) -> None:
    """Set `has_contrast` of the T1s. It stays None where nothing decides, or the evidence contradicts itself.

    A header that notes the agent in some series only is believed first, then clear images, then a name that
    is understood, then the order of acquisition, and last a small difference between the images.
    """
    weighted = [each for each in candidates if each.weighting == Weighting.T1]
    # Some scanners note the agent in every series of an examination, or in every T1, even before it is given.
    compared = [each for each in weighted if not each.is_derived]
    agent_tells = not all(has_agent(each.series.acquisition) for each in candidates)
    agent_parts_t1s = len({has_agent(each.series.acquisition) for each in compared}) > 1

    def stated(own: Series) -> bool | None:
        is_noted, named = has_agent(own.acquisition), named_contrast(words_of(own.acquisition))
        if is_noted and agent_parts_t1s:
            return True
        return named if named is not None else (agent_tells and is_noted) or None

    unnamed = _open(weighted)
    for each in unnamed:
        each.has_contrast = stated(each.series)
    if not agent_parts_t1s:
        _overrule_by_looks([each for each in unnamed if each in compared])
    last_native = max((each.place for each in weighted if each.has_contrast is False), default=-1)
    enhanced = {each.series for each in weighted if each.has_contrast}
    injected = [
        place
        for place, own in enumerate(series)
        if place > last_native and (stated(own) or own in enhanced) and not is_derived(own.acquisition)
    ]
    for each in _open(weighted):
        if is_ordered and injected and each.place > injected[0] and not each.is_derived:
            each.has_contrast = True
    if any(each.has_contrast for each in weighted):
        for each in _open(weighted):
            each.has_contrast = False
    elif _open(weighted):
        _by_looks(weighted, is_ordered=is_ordered)


def _overrule_by_looks(weighted: Sequence[Candidate]) -> None:
    """Correct what a name says where the images leave no doubt."""
    if all(each.has_contrast is None for each in weighted):
        return
    tails = {each: each.look.tail for each in weighted if each.look}
    least = max(ENHANCED_TAIL, ANY_TAIL_RATIO * min(tails.values(), default=0))
    enhanced = [each for each, tail in tails.items() if tail > least and not each.has_contrast]
    plain = [each for each in tails if enhanced and tails[each] < UNENHANCED_TAIL and each.has_contrast]
    for each in enhanced + plain:
        each.has_contrast, each.by_looks = each in enhanced, True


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
