"""Choose the frames that make up the volume or the cine, and sort them by geometry and timing."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from SegmentationUncertaintyLib.core.errors import InputError
from SegmentationUncertaintyLib.core.grid import Grid
from SegmentationUncertaintyLib.io.images.frames import Frame, grouped
from SegmentationUncertaintyLib.io.images.header import SINGLE_SLICE, check_size, orthogonal_grid
from SegmentationUncertaintyLib.io.images.repeats import with_one_echo, without_copies, without_repeats
from SegmentationUncertaintyLib.io.images.series import find_series, frames_of

SAME_SLICE_MM = 0.05
# A slice that is planned again lands a little beside the first.
REPEAT_MM = 0.5
SAME_DIRECTION = 2e-3
NEARLY_PARALLEL = np.cos(np.radians(10))
MAX_OFFSET_SLICES = 0.1
MAX_OFFSET_PIXELS = 0.5
# Long-axis views, perfusion and mapping cover the heart with at most three slices.
MAX_SLICES_OF_A_VIEW = 3
MAX_SERIES_LISTED = 12


@dataclass(frozen=True, eq=False)
class Stack:
    """`frames[t][k]` is slice k of `grid` at time t. Slices ascend along their normal.

    `notes` tell which images were passed over, by numbers alone.
    """

    frames: list[list[Frame]]
    grid: Grid
    times_ms: np.ndarray | None = None
    beats_per_minute: float | None = None
    notes: tuple[str, ...] = ()


def find_stack(path: Path, *, cine: bool) -> Stack:
    frames = frames_of(find_series(path))
    return cine_stack(frames) if cine else volume_stack(frames)


def volume_stack(frames: list[Frame]) -> Stack:
    """Return the one series that is a volume, leaving scouts and single images aside."""
    frames = diagnostic(frames)
    series = grouped(frames, lambda frame: frame.series_uid)
    layouts = [layouts_of(group) for group in series]
    # A series in three or more planes is a scout, whatever it is called.
    stacks = _with_slices(stack for stacks in layouts for stack in stacks)
    stacks = (
        _with_slices(stack for stacks in layouts if not is_multiplanar(stacks) for stack in stacks) or stacks
    )
    # Some exports make a series of each slice.
    stack = _only(stacks or _with_slices(layouts_of(frames)), frames)
    stack, notes = with_one_echo(stack)
    slices = slices_of(stack)
    if (repeats := max(map(len, slices))) > 1:
        raise InputError(
            f"it has up to {repeats} images of the same slice, as with duplicates, echoes or time points, "
            f"but one 3D volume is needed. {_found(stack)} Keep one image of each slice, or give a cine "
            "study as the cine input."
        )
    grid = _grid(slices)
    _require_whole(stack, grid, _of_same_series(stack, frames))
    return Stack([[frame for (frame,) in slices]], grid, notes=notes)


def cine_stack(frames: list[Frame]) -> Stack:
    """Return the one stack that has phases, leaving long-axis views and still images aside."""
    frames = diagnostic(frames)
    series = grouped(frames, lambda frame: frame.series_uid)
    moving = [
        frame for group in series for stack in layouts_of(group) if has_phases(stack) for frame in stack
    ]
    # Some exports make a series of each phase.
    moving = moving or [frame for frame in frames if frame.trigger_ms is not None]
    stacks = [stack for stack in layouts_of(moving) if has_phases(stack)]
    if not stacks:
        raise InputError(
            f"it has only one phase of each slice, so it is no cine. {_found(frames)} Give the whole cine "
            "series, or the ED and ES volumes separately."
        )
    stacks = _with_slices(stacks, more_than=MAX_SLICES_OF_A_VIEW) or _with_slices(stacks)
    stack = _only(without_copies(stacks), frames)
    slices, notes = without_repeats(slices_of(stack, within_mm=REPEAT_MM))
    stack = [frame for group in slices for frame in group]
    if len(counts := Counter(map(len, slices))) > 1:
        found = " and ".join(f"{count} with {phases}" for phases, count in counts.most_common())
        raise InputError(
            f"its slices have different numbers of phases ({found}). {_found(stack)} Add the missing "
            "images, or remove the repeated ones."
        )
    grid = _grid(slices)
    lone_phases = [group[0] for group in series if len(group) == 1 and group[0].shape == stack[0].shape]
    _require_whole(stack, grid, moving + lone_phases + _of_same_series(stack, frames))
    phases = [list(phase) for phase in zip(*map(_in_time_order, slices), strict=True)]
    # The heart rate differs between breath-holds, so each slice has its own times.
    times_ms = np.array([[frame.trigger_ms for frame in phase] for phase in phases], float)
    rates = [frame.beats_per_minute for frame in stack if frame.beats_per_minute]
    rate = float(np.median(rates)) if rates else None
    return Stack(phases, grid, np.median(times_ms, axis=1), rate, notes)


def diagnostic(frames: list[Frame]) -> list[Frame]:
    frames = [frame for frame in frames if not frame.acquisition.is_scout] or frames
    # Phase images come with their magnitude. On their own, such as a phase-sensitive T1, they are the scan.
    with_magnitude = {frame.series_uid for frame in frames if frame.acquisition.is_magnitude}
    return [
        frame for frame in frames if frame.acquisition.is_magnitude or frame.series_uid not in with_magnitude
    ]


def _of_same_series(stack: list[Frame], frames: list[Frame]) -> list[Frame]:
    series_uids = {frame.series_uid for frame in stack}
    return [frame for frame in frames if frame.series_uid in series_uids]


def layouts_of(frames: list[Frame]) -> list[list[Frame]]:
    """Group frames of the same orientation, matrix and pixel size."""
    if not frames:
        return []
    layouts = np.column_stack(
        [
            np.reshape([frame.directions for frame in frames], (-1, 6)),
            [frame.shape for frame in frames],
            np.log([frame.spacing_mm for frame in frames]),
        ]
    )
    if not np.isfinite(layouts).all():
        raise ValueError("orientation or pixel size")
    groups = []
    left = np.arange(len(frames))
    while left.size:
        alike = np.abs(layouts[left] - layouts[left[0]]).max(axis=1) < SAME_DIRECTION
        groups.append([frames[index] for index in left[alike]])
        left = left[~alike]
    return groups


def slices_of(stack: list[Frame], *, within_mm: float = SAME_SLICE_MM) -> list[list[Frame]]:
    """Group parallel frames by their place along the normal, in ascending order."""
    heights_mm = np.array([frame.position_mm for frame in stack]) @ stack[0].normal
    order = np.argsort(heights_mm, kind="stable")
    starts = np.flatnonzero(np.diff(heights_mm[order]) > within_mm) + 1
    return [[stack[index] for index in indices] for indices in np.split(order, starts)]


def _with_slices(stacks: Iterable[list[Frame]], *, more_than: int = 1) -> list[list[Frame]]:
    return [stack for stack in stacks if len(slices_of(stack)) > more_than]


def has_phases(stack: list[Frame]) -> bool:
    return len(stack) > 1.5 * len(slices_of(stack))


def is_multiplanar(stacks: list[list[Frame]]) -> bool:
    """Say whether the layouts of a series span three planes, none of which holds most of its images."""
    return len(stacks) >= 3 and 3 * max(map(len, stacks)) <= 2 * sum(map(len, stacks))


def _only(stacks: list[list[Frame]], frames: list[Frame]) -> list[Frame]:
    if not stacks and not frames[0].is_dicom and len(files := {frame.path for frame in frames}) > 1:
        raise InputError(
            f"its {len(files)} files all lie at the same position, so their order and the distance between "
            "the slices are unknown. Convert them again with their geometry, or give one file of the stack."
        )
    if not stacks:
        raise InputError(f"{SINGLE_SLICE} {_found(frames)}")
    if len(stacks) > 1:
        raise InputError(
            f"it holds {len(stacks)} stacks of slices, but one is needed. {_found(frames)} Add the "
            "number of the wanted series to the path, as in FOLDER#5."
        )
    return stacks[0]


def _grid(slices: list[list[Frame]]) -> Grid:
    stack = [frame for group in slices for frame in group]
    first, last = slices[0][0], slices[-1][0]
    check_size([*first.shape[::-1], len(stack)], max(frame.dtype.itemsize for frame in stack))
    step_mm = (last.position_mm - first.position_mm) / (len(slices) - 1)
    offsets_mm = np.array(
        [
            frame.position_mm - first.position_mm - k * step_mm
            for k, group in enumerate(slices)
            for frame in group
        ]
    )
    if np.abs(offsets_mm @ first.normal).max() > MAX_OFFSET_SLICES * (step_mm @ first.normal):
        gaps_mm = np.diff([group[0].position_mm for group in slices], axis=0) @ first.normal
        raise InputError(
            f"its {len(slices)} slices are unevenly spaced, from {gaps_mm.min():.4g} to "
            f"{gaps_mm.max():.4g} mm apart, as when one is missing. {_found(stack)} "
            "Export the whole series again."
        )
    shifts_mm = np.abs(offsets_mm @ first.directions[::-1].T)
    if (shifts_mm > MAX_OFFSET_PIXELS * first.spacing_mm).any():
        raise InputError(
            f"its slices are shifted against each other by up to {shifts_mm.max():.3g} mm within their "
            f"plane. {_found(stack)} Resample them onto one grid, for example in Slicer."
        )
    steps_mm = np.column_stack([*(first.directions * first.spacing_mm[::-1, None]), step_mm])
    return orthogonal_grid((len(slices), *first.shape), steps_mm, first.position_mm)


def _require_whole(stack: list[Frame], grid: Grid, related: list[Frame]) -> None:
    """Refuse if a frame that was left aside continues the stack, which would otherwise end a slice early."""
    normal = stack[0].normal
    # The phases of a slice share their place.
    for frame in {(*frame.position_mm, *frame.shape): frame for frame in set(related) - set(stack)}.values():
        centre_mm = (
            frame.position_mm + (np.multiply(frame.shape, frame.spacing_mm) / 2) @ frame.directions[::-1]
        )
        k = grid.to_index(centre_mm)[0]
        if abs(frame.normal @ normal) > NEARLY_PARALLEL and round(k) in (-1, grid.shape[0]):
            raise InputError(
                f"its slices differ in orientation, matrix, pixel size or number of phases. "
                f"{_found([*stack, frame])} Export them again, or remove the odd slice if it is not needed."
            )


def _in_time_order(frames: list[Frame]) -> list[Frame]:
    """Sort the frames of one slice by the best clock that they have. A tie is a duplicate."""
    clocks: list[Callable[[Frame], float | None]] = [
        lambda frame: frame.trigger_ms,
        lambda frame: frame.phase,
        lambda frame: frame.index,
        lambda frame: frame.instance_number,
    ]
    readings = (np.array([clock(frame) for frame in frames], float) for clock in clocks)
    times = next((times for times in readings if np.ptp(times) > 0), np.zeros(1))
    series_sizes = Counter(frame.series_uid for frame in frames)
    if len(set(times)) < len(frames) or 1 < len(series_sizes) < len(frames):
        raise InputError(
            f"it holds a slice or a phase more than once. {_found(frames)} Remove the unwanted repeat."
        )
    return [frames[index] for index in np.argsort(times)]


def _found(frames: list[Frame]) -> str:
    """List the series by number and size alone: their descriptions and UIDs can identify the patient."""
    series = grouped(sorted(frames, key=lambda frame: frame.series_number), lambda frame: frame.series_uid)
    entries = [
        f"series {group[0].series_number}, {len(group)} image{'s' * (len(group) > 1)} of "
        + " or ".join(sorted({"{1}×{0}".format(*frame.shape) for frame in group}))
        for group in series[:MAX_SERIES_LISTED]
    ]
    if unlisted := series[MAX_SERIES_LISTED:]:
        entries.append(f"{len(unlisted)} more series")
    return f"Found: {'; '.join(entries)}."
