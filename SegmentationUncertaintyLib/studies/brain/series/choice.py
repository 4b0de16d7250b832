"""Sort the series of an examination into the four sequences, and take the best of each."""

from collections.abc import Mapping, Sequence

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.images.series import Series, spelt
from SegmentationUncertaintyLib.io.images.stacks import has_phases, is_multiplanar, layouts_of
from SegmentationUncertaintyLib.io.survey.selection import Pick, Selection
from SegmentationUncertaintyLib.studies.brain import STUDY
from SegmentationUncertaintyLib.studies.brain.naming import Weighting, mentions_agent
from SegmentationUncertaintyLib.studies.brain.series.candidate import Candidate
from SegmentationUncertaintyLib.studies.brain.series.contrast import mark_contrast
from SegmentationUncertaintyLib.studies.brain.series.kinds import has_agent, kind_of, words_of

WEIGHTINGS = {"t1c": Weighting.T1, "flair": Weighting.FLAIR, "t2": Weighting.T2, "t1": Weighting.T1}
MOST_LOOKED_AT = 10
FEWEST_SLICES = 4
BY_NUMBER = "Name the series by their numbers, as in --t1c 9 --flair 5."


def choose_series(series: Sequence[Series], given: Mapping[str, list[Series]]) -> Selection:
    selection = Selection({name: Pick(own) for name, own in given.items() if own})
    named = {each: name for name, own in given.items() for each in own}
    if len(named) < sum(map(len, given.values())):
        selection.doubt = "one series was named for two sequences. Give each its own."
        return selection
    wanted = [name for name in WEIGHTINGS if name not in given]
    candidates = _candidates(series, named, selection.remarks)
    is_ordered = len({(each.number, each.frames[0].clocks) for each in series}) == len(series)
    if wanted:
        _look_at_unknown(candidates, wanted)
    if {"t1", "t1c"}.intersection(wanted):
        mark_contrast(candidates, series, is_ordered=is_ordered)
        _settle_lone_t1(candidates)

    free = [each for each in candidates if each.series not in named]
    for each in free:
        selection.remarks[each.series] = f"another {label}" if (label := _label(each)) else "not recognised"
    for name in wanted:
        if rivals := [each for each in free if _role(each) == name]:
            _pick(name, rivals, candidates, selection, is_ordered=is_ordered)
    selection.doubt = selection.doubt or _doubt(free, wanted, selection, is_guided=bool(given))
    return selection


def _candidates(
    series: Sequence[Series], named: Mapping[Series, str], remarks: dict[Series, str]
) -> list[Candidate]:
    candidates = []
    for place, each in enumerate(series):
        if name := named.get(each):
            candidates.append(Candidate(each, place, WEIGHTINGS[name], {"t1": False, "t1c": True}.get(name)))
        elif (kind := kind_of(each.acquisition)) and not isinstance(kind, Weighting):
            remarks[each] = kind
        elif reason := _why_no_volume(candidate := Candidate(each, place, Weighting(kind) if kind else None)):
            remarks[each] = reason
        elif candidate.weighting == Weighting.T1 and candidate.is_hollow:
            remarks[each] = "fat images or a subtraction"
        else:
            candidates.append(candidate)
    if any(each.is_whole for each in candidates):
        slabs = [each for each in candidates if not each.is_whole and each.series not in named]
        remarks |= {each.series: "not the whole brain" for each in slabs}
        return [each for each in candidates if each not in slabs]
    return candidates


def _why_no_volume(candidate: Candidate) -> str | None:
    if is_multiplanar(layouts_of(candidate.series.frames)):
        return "localiser"
    if len(candidate.slices) < FEWEST_SLICES:
        return "too few slices"
    repeats = has_phases([frame for group in candidate.slices for frame in group])
    return "several volumes" if repeats and isinstance(candidate.stack, InputError) else None


def _look_at_unknown(candidates: Sequence[Candidate], wanted: Sequence[str]) -> None:
    unknown = [each for each in candidates if each.weighting is None]
    known = [each.weighting for each in candidates]
    if not unknown or all(
        known.count(WEIGHTINGS[name]) > (WEIGHTINGS[name] == Weighting.T1) for name in wanted
    ):
        return
    from SegmentationUncertaintyLib.studies.brain.series.looks import weighting_of

    originals = [each for each in unknown if not each.is_derived]
    for each in (originals or ([] if any(known) else unknown))[:MOST_LOOKED_AT]:
        each.weighting = weighting_of(each.look) if each.look else None
        each.by_looks = each.weighting is not None


def _settle_lone_t1(candidates: Sequence[Candidate]) -> None:
    """With nothing to compare it to, an only T1 is what its header implies, if that has not been emptied."""
    weighted = [each for each in candidates if each.weighting == Weighting.T1 and not each.is_derived]
    if len(weighted) == 1 and weighted[0].has_contrast is None and not weighted[0].by_looks:
        acquisition = weighted[0].series.acquisition
        if not mentions_agent(words_of(acquisition)):
            weighted[0].has_contrast = has_agent(acquisition)


def _role(candidate: Candidate) -> str | None:
    if candidate.weighting == Weighting.T1:
        return {True: "t1c", False: "t1", None: None}[candidate.has_contrast]
    return candidate.weighting and candidate.weighting.lower()


def _label(candidate: Candidate) -> str | None:
    return STUDY.input_label(role) if (role := _role(candidate)) else candidate.weighting


def _pick(
    name: str,
    rivals: list[Candidate],
    candidates: Sequence[Candidate],
    selection: Selection,
    *,
    is_ordered: bool,
) -> None:
    label = STUDY.input_label(name)
    # What is known by its looks alone may be any other scan of that contrast.
    rivals = sorted(rivals, key=lambda each: (not each.by_looks, each.merit), reverse=True)
    selection.remarks |= {each.series: "derived" for each in rivals if each.is_derived}
    best = next((each for each in rivals if not isinstance(each.stack, InputError)), None)
    if best is None:
        selection.remarks[rivals[0].series] = f"{label}, incomplete"
        selection.doubt = (
            f"series {rivals[0].series.label} is the {label}, but {rivals[0].stack} To go on without it, "
            f"give --{name} none."
        )
        return
    has_original = any(each.weighting == Weighting.T1 and not each.is_derived for each in candidates)
    # An unmarked reformat is as likely to be of the contrast T1.
    if name == "t1" and best.is_derived and has_original:
        return
    twins = [each.series for each in rivals if each.merit[:-1] == best.merit[:-1]]
    if len(twins) > 1 and (best.by_looks or not is_ordered):
        selection.doubt = f"series {spelt(twins)} may each be the {label}. {BY_NUMBER}"
        return
    caveats = {
        "was told by its images, since its header does not say what it is": best.by_looks,
        "is one that the scanner derived, since the export has no original": best.is_derived,
        f"stands in for series {rivals[0].series.number}, which is incomplete": best is not rivals[0],
    }
    said = " and ".join(caveat for caveat, applies in caveats.items() if applies)
    selection.rivals += [each.series for each in rivals if each is not best]
    selection.picks[name] = Pick([best.series], said and f"The series used as {label} {said}.")
    selection.remarks[best.series] = "(by its looks)" if best.by_looks else "(derived)" * best.is_derived


def _doubt(free: Sequence[Candidate], wanted: Sequence[str], selection: Selection, *, is_guided: bool) -> str:
    """A person who names some series has seen the list, and need not name the rest."""
    if is_guided:
        return ""
    missing = {name for name in wanted if name not in selection.picks}
    free = [each for each in free if not each.is_derived] or free
    unsure = [each.series for each in free if each.weighting == Weighting.T1 and each.has_contrast is None]
    if unsure and "t1c" in missing:
        return f"nothing tells whether the T1 of series {spelt(unsure)} has contrast. {BY_NUMBER}"
    unknown = [each.series for each in free if each.weighting is None]
    if unknown and ("t1c" in missing or {"flair", "t2"} <= missing):
        return f"neither header nor images tell what series {spelt(unknown)} is. {BY_NUMBER}"
    if missing >= {"t1c", "flair", "t2"}:
        return f"it holds no contrast T1, FLAIR or T2 of the whole brain. {BY_NUMBER}"
    return ""
