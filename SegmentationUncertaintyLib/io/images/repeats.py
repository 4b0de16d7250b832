"""Where an export holds a slice more than once: the scanner's copies, echoes, and repeated breath-holds."""

from collections import Counter

from SegmentationUncertaintyLib.io.images.frames import Frame, grouped, moments

# Of the images that Dixon's method makes, these show tissue as a plain scan does.
DIXON_PREFERRED = ({"IP", "IN_PHASE"}, {"W", "WATER"})


def with_one_echo(stack: list[Frame]) -> tuple[list[Frame], tuple[str, ...]]:
    """Keep the longest echo, which of proton density and T2 is the T2, and say so."""
    for terms in DIXON_PREFERRED:
        stack = [frame for frame in stack if terms.intersection(frame.acquisition.image_type)] or stack
    echoes = grouped(stack, lambda frame: round(frame.acquisition.echo_ms or 0))
    places = [{frame.position_mm.round(1).tobytes() for frame in echo} for echo in echoes]
    if len(echoes) == 1 or not set.intersection(*places):
        return stack, ()
    longest = max(echoes, key=lambda echo: echo[0].acquisition.echo_ms or 0)
    if len(longest) < max(map(len, echoes)):
        return stack, ()
    first = longest[0]
    note = (
        f"Series {first.series_number} has {len(echoes)} echoes. The longest, at "
        f"{first.acquisition.echo_ms:g} ms, was used."
    )
    return longest, (note,)


def without_copies(stacks: list[list[Frame]]) -> list[list[Frame]]:
    """Leave aside phase images and what the scanner derived, unless there is nothing else."""

    def remoteness(frame: Frame) -> tuple[bool, bool]:
        return not frame.acquisition.is_magnitude, frame.acquisition.is_derived

    least = min((remoteness(frame) for stack in stacks for frame in stack), default=None)
    kept = ([frame for frame in stack if remoteness(frame) == least] for stack in stacks)
    return list(filter(None, kept))


def without_repeats(slices: list[list[Frame]]) -> tuple[list[list[Frame]], tuple[str, ...]]:
    """Keep the last cycle of each slice, since a slice is repeated when it came out poorly."""
    usual = Counter(map(len, slices)).most_common(1)[0][0]
    kept, replaced = [], []
    for frames in slices:
        cycles = [cycle for own in grouped(frames, _take) for cycle in _cycles(own, usual)]
        order = moments([cycle[0] for cycle in cycles])
        is_one_series = len(grouped(frames, _take)) == 1
        if len(cycles) > 1 and min(map(len, cycles)) > 1 and (is_one_series or order.count(max(order)) == 1):
            last = cycles[-1] if is_one_series else cycles[order.index(max(order))]
            replaced.append((last[0].series_number, {frame.series_number for frame in frames}))
            frames = last
        kept.append(frames)
    if not replaced:
        return kept, ()
    used = {number for number, _ in replaced}
    earlier = set().union(*(numbers - {number} for number, numbers in replaced))
    subject = "One slice was" if len(replaced) == 1 else f"{len(replaced)} slices were"
    instead = f", in place of series {_listed(earlier)}" if earlier else ""
    return kept, (
        f"{subject} acquired more than once. The later, series {_listed(used)}, was used{instead}.",
    )


def _take(frame: Frame) -> tuple[str, int]:
    return frame.series_uid, frame.series_number


def _cycles(frames: list[Frame], usual: int) -> list[list[Frame]]:
    """Part the frames of one slice and series where their trigger times start again."""
    if len(frames) <= usual or any(frame.trigger_ms is None for frame in frames):
        return [frames]
    ordered = sorted(frames, key=lambda frame: frame.instance_number)
    cycles = [ordered[start : start + usual] for start in range(0, len(ordered), usual)]
    times = [[frame.trigger_ms or 0 for frame in cycle] for cycle in cycles]
    are_cycles = all(len(own) == usual and own == sorted(set(own)) and own[0] < times[0][-1] for own in times)
    return cycles if are_cycles else [frames]


def _listed(numbers: set[int]) -> str:
    return ", ".join(map(str, sorted(numbers)))
