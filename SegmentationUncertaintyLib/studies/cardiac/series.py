"""Find the short-axis cine among the series of a cardiac examination."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.io.images.frames import grouped
from SegmentationUncertaintyLib.io.images.series import Series, frames_of, spelt
from SegmentationUncertaintyLib.io.images.stacks import (
    MAX_SLICES_OF_A_VIEW,
    NEARLY_PARALLEL,
    REPEAT_MM,
    cine_stack,
    has_phases,
    layouts_of,
    slices_of,
)
from SegmentationUncertaintyLib.io.survey.selection import Pick, Selection
from SegmentationUncertaintyLib.io.survey.words import any_word, plain_words

SHORT_AXIS = any_word(
    r"sax? sak ka kax short_ax\w* shax kurze?_achse\w* petit_axe pa eje_corto ec eixo_curto asse_corto "
    r"korte_as 短轴 短軸 коротк\w*"
)
OTHER_VIEW = any_word(
    r"lax? hla vla long_ax\w* [234]_(ch\w*|cv|c|k|kb|kammer\w*|cav\w*|cam\w*) (two|three|four)_ch\w* [lr]vot "
    r"aort\w* ao valve atri\w+ lange_achse grand_axe eje_largo asse_lungo 长轴 長軸 四腔"
)
NO_CINE = {
    "perfusion": any_word(r"perf\w* stress rest dyn\w* first_pass fgret aif 灌注"),
    "mapping": any_word(r"(sh)?molli sasha t[12]_(star_)?map\w* map(ping)? look_locker ll ti_scout cine_ir"),
    "flow": any_word(r"q?flow\w* fluss venc pca? phase_contrast"),
    "tagging": any_word(r"tag\w* grid c?spamm dense senc"),
    "late enhancement": any_word(r"lge psir mde psmde delayed"),
}
REAL_TIME = any_word(r"rt real_?time\w* fb free_breath\w*")
# From the base to the apex: to the left, forward and down.
USUAL_LONG_AXIS = np.array([0.64, -0.52, -0.57])
NEAR_USUAL_AXIS = np.cos(np.radians(42))
LONGEST_BEAT_MS = 2500
WHOLE_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class Candidate:
    """Series that continue or repeat each other. `heights_mm` are those of its slices along `normal`."""

    series: list[Series]
    normal: np.ndarray
    heights_mm: np.ndarray

    @classmethod
    def of(cls, series: list[Series]) -> "Candidate":
        stack = max(layouts_of([frame for each in series for frame in each.frames]), key=len)
        places_mm = [group[0].position_mm for group in slices_of(stack, within_mm=REPEAT_MM)]
        return cls(series, stack[0].normal, np.array(places_mm) @ stack[0].normal)

    @property
    def is_stack(self) -> bool:
        return len(self.heights_mm) > MAX_SLICES_OF_A_VIEW

    @property
    def short_axis_evidence(self) -> int:
        words = _words(self.series[0])
        named = 2 if SHORT_AXIS.search(words) else -2 if OTHER_VIEW.search(words) else 0
        return named + int(abs(self.normal @ USUAL_LONG_AXIS) > NEAR_USUAL_AXIS)

    def is_parallel(self, other: "Candidate") -> bool:
        return abs(self.normal @ other.normal) > NEARLY_PARALLEL


def choose_series(series: Sequence[Series], given: Mapping[str, list[Series]]) -> Selection:
    if given.keys() & {"ed", "es"} or given.get("cine") == []:
        return Selection({name: Pick(own) for name, own in given.items() if own})
    selection = Selection(remarks={each: why for each in series if (why := _why_no_cine(each))})
    cines = [each for each in series if each not in selection.remarks]
    originals = [each for each in cines if not each.acquisition.is_derived]
    if any(candidate.is_stack for candidate in _candidates(originals)):
        selection.remarks |= dict.fromkeys(set(cines) - set(originals), "derived")
        cines = originals
    candidates = _candidates(cines)
    try:
        if named := given.get("cine"):
            chosen = _around(named, candidates)
        else:
            chosen = _best(candidates, series) or _in_phases(series)
        stack = cine_stack(frames_of(chosen))
    except InputError as error:
        selection.doubt = error.reason
        return selection
    used = {(frame.series_uid, frame.series_number) for phase in stack.frames for frame in phase}
    for each in cines:
        if each not in chosen:
            selection.remarks[each] = "another cine"
        elif (each.frames[0].series_uid, each.number) not in used:
            selection.remarks[each] = "(passed over)"
    selection.remarks = {
        each: why for each, why in selection.remarks.items() if each in cines or each not in chosen
    }
    selection.picks["cine"] = Pick(chosen)
    stacks = [each for candidate in candidates if candidate.is_stack for each in candidate.series]
    selection.rivals = [each for each in stacks if (each.frames[0].series_uid, each.number) not in used]
    return selection


def _words(series: Series) -> str:
    return plain_words(series.acquisition.description or series.acquisition.protocol)


def _why_no_cine(series: Series) -> str | None:
    own, words = series.acquisition, _words(series)
    named = next((kind for kind, pattern in NO_CINE.items() if pattern.search(words)), None)
    if named and not (named == "perfusion" and "cine" in words):
        return named
    if own.is_scout:
        return "localiser"
    if not own.is_magnitude:
        return "phase images"
    if not has_phases(max(layouts_of(series.frames), key=len)):
        return "still images"
    if len({frame.acquisition.inversion_ms for frame in series.frames}) > 2:
        return "mapping"
    triggers_ms = [frame.trigger_ms or 0 for frame in series.frames if frame.is_dicom]
    if max(triggers_ms, default=0) > LONGEST_BEAT_MS or (own.inversion_ms and "cine" not in words):
        return "not one heartbeat"
    return None


def _candidates(cines: Sequence[Series]) -> list[Candidate]:
    """Join the series of one layout, unless they are stacks in their own right that do not fit together."""
    sample = {max(layouts_of(each.frames), key=len)[0]: each for each in cines}
    candidates = []
    for layout in layouts_of(list(sample)):
        for series in grouped(
            map(sample.__getitem__, layout), lambda each: bool(REAL_TIME.search(_words(each)))
        ):
            joined, parts = Candidate.of(series), [Candidate.of([each]) for each in series]
            span_mm = WHOLE_SHARE * np.ptp(joined.heights_mm)
            whole = [part for part in parts if part.is_stack and np.ptp(part.heights_mm) >= span_mm]
            candidates += whole if whole and len(parts) > 1 and not _fits(series) else [joined]
    return candidates


def _fits(series: list[Series]) -> bool:
    try:
        cine_stack(frames_of(series))
    except InputError:
        return False
    return True


def _best(candidates: list[Candidate], series: Sequence[Series]) -> list[Series]:
    stacks = [candidate for candidate in candidates if candidate.is_stack]
    stacks = stacks or [candidate for candidate in candidates if len(candidate.heights_mm) > 1]
    if not stacks:
        return [each for candidate in candidates for each in candidate.series]
    most = max(stack.short_axis_evidence for stack in stacks)
    likeliest = [stack for stack in stacks if stack.short_axis_evidence == most]
    if most < 0 and len(series) > len(likeliest[0].series):
        raise InputError(
            "it holds no stack of cines in the short axis. Export that too or, if one of these is it, add "
            "its number to the path, as in FOLDER#5."
        )
    if not all(stack.is_parallel(likeliest[0]) for stack in likeliest):
        listed = " and ".join(spelt(stack.series) for stack in likeliest)
        raise InputError(
            f"it holds {len(likeliest)} stacks of slices that may be the short axis, series {listed}. Add "
            "the number of the right one to the path, as in FOLDER#5."
        )
    parallel = [stack for stack in stacks if stack.is_parallel(likeliest[0])]
    longest_mm = max(np.ptp(stack.heights_mm) for stack in parallel)

    def merit(stack: Candidate) -> tuple:
        is_whole = np.ptp(stack.heights_mm) >= WHOLE_SHARE * longest_mm
        is_gated = not REAL_TIME.search(_words(stack.series[0]))
        return is_whole, is_gated, _fits(stack.series), series.index(stack.series[-1])

    return _with_neighbours(max(parallel, key=merit), candidates)


def _with_neighbours(best: Candidate, candidates: list[Candidate]) -> list[Series]:
    """Add what continues the stack with another field of view, so that it is refused and not cut short."""
    step_mm = np.diff(best.heights_mm).max(initial=0)
    chosen = list(best.series)
    for other in candidates:
        if other is not best and other.is_parallel(best):
            heights_mm = other.heights_mm * np.sign(other.normal @ best.normal)
            gap_mm = max(heights_mm.min() - best.heights_mm[-1], best.heights_mm[0] - heights_mm.max())
            if 0.5 * step_mm < gap_mm < 1.5 * step_mm:
                chosen += other.series
    return chosen


def _around(named: list[Series], candidates: list[Candidate]) -> list[Series]:
    """Complete a named slice to its stack, in which it replaces any repeat of itself."""
    home = next((candidate for candidate in candidates if named[0] in candidate.series), None)
    own = Candidate.of(named)
    if len(named) > 1 or own.is_stack or home is None:
        return named

    def repeats_it(series: Series) -> bool:
        distances_mm = np.abs(Candidate.of([series]).heights_mm[:, None] - own.heights_mm)
        return bool((distances_mm.min(axis=1) < REPEAT_MM).all())

    return [each for each in home.series if each in named or not repeats_it(each)]


def _in_phases(series: Sequence[Series]) -> list[Series]:
    """Some exports make a series of each phase."""
    still = [each for each in series if _why_no_cine(each) == "still images"]
    if not still:
        raise InputError(
            "it holds no cine. Export the short-axis cine too or, if one of these is it, add its number to "
            "the path, as in FOLDER#5."
        )
    return still
