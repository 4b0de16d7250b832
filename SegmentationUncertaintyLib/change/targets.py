"""The verdict by diameters: the sum of the products of the target lesions' two axes."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from SegmentationUncertaintyLib.calibration.bounds import reader_offset_mm
from SegmentationUncertaintyLib.change.criteria import Criteria
from SegmentationUncertaintyLib.change.error_model import SharedError, Size, percent_range, ratios_of, total
from SegmentationUncertaintyLib.change.links import Link, links
from SegmentationUncertaintyLib.change.summary import DiameterResponse, Trend
from SegmentationUncertaintyLib.change.verdicts import NewLesions, judged
from SegmentationUncertaintyLib.change.visits import Pairing
from SegmentationUncertaintyLib.lesions.listing import is_measurable
from SegmentationUncertaintyLib.lesions.pieces import Piece

MOST_TARGETS = 3


def choose_targets(baseline: Pairing, structure: str | None) -> list[Link]:
    """Return the largest lesions that were measurable at the baseline."""
    measurable = [
        link
        for link in baseline.links
        if link.structure == structure and any(map(is_measurable, link.earlier))
    ]
    return sorted(measurable, key=lambda link: -products_of([link.earlier]).values[0])[:MOST_TARGETS]


def by_diameters(
    structure: str, targets: Sequence[Link], pairs: Sequence[Pairing], criteria: Criteria, new: NewLesions
) -> DiameterResponse:
    """`pairs` begin with the baseline's. The caller names the targets, once lesions have their numbers."""
    criteria = replace(
        criteria,
        increase_percent=criteria.diameter_increase_percent,
        decrease_percent=criteria.diameter_decrease_percent,
    )
    if not targets:
        response = judged(structure, 0, 0, new, criteria)
        if response.verdict == Trend.STABLE:
            reason = (
                "The baseline has no measurable lesion."
                if pairs[0].alignment
                else "The lesions could not be followed."
            )
            return DiameterResponse(structure=structure, verdict=Trend.INDETERMINATE, reason=reason)
        return DiameterResponse(**asdict(response))

    first = [piece for link in targets for piece in link.earlier]
    sums = [
        products_of([link.earlier for link in targets]),
        *(_products_at(pair, pairs[0], first) for pair in pairs[1:]),
    ]
    latest = products_of([link.later for link in targets])
    _, scan = min((size.values[0], scan) for scan, size in enumerate(sums) if size)
    baseline, nadir = sums[0], sums[scan]
    assert baseline and nadir
    from_baseline = ratios_of(baseline, latest, error=_error(pairs[0]))
    from_nadir = ratios_of(nadir, latest, error=_error(pairs[scan]))
    # A speck that returns is no progression, however many times larger it is than nothing.
    can_progress = any(is_measurable(piece) for link in targets for piece in link.later)
    grown = float(np.mean(from_nadir >= 1 + criteria.increase_percent / 100))
    shrunk = float(np.mean(from_baseline <= 1 - criteria.decrease_percent / 100))
    response = judged(structure, grown if can_progress else min(grown, 0.5), shrunk, new, criteria)
    return DiameterResponse(
        **asdict(replace(response, nadir=pairs[scan].earlier.number - 1)),
        products_mm2=[float(size.values[0]) if size else None for size in (*sums, latest)],
        change_percent=percent_range(latest.values[0] / baseline.values[0], from_baseline, criteria.level),
    )


def _error(pair: Pairing) -> SharedError:
    return replace(
        pair.error, paired=pair.error.paired and pair.latest.prediction.study.follow_up.paired_diameter_error
    )


def _products_at(pair: Pairing, baseline: Pairing, targets: Sequence[Piece]) -> Size | None:
    """Find the targets at a visit in between, by way of the latest, on which all are laid."""
    name = targets[0].structure
    if not pair.alignment or name not in pair.earlier.layouts:
        return None
    found = links(
        baseline.earlier.layouts[name],
        pair.earlier.layouts[name],
        lambda points_mm: pair.back(baseline.forward(points_mm)),
        lambda points_mm: baseline.back(pair.forward(points_mm)),
    )
    return products_of([link.later for link in found if set(link.earlier) & set(targets)])


def products_of(lesions: Sequence[Sequence[Piece]]) -> Size:
    """A lesion in several pieces counts by the widest, or a ring that breaks in two would seem to double."""
    sizes = []
    for pieces in filter(None, lesions):
        lengths_mm = np.array([piece.lengths_mm for piece in pieces])
        per_mm = 2 * float(lengths_mm[:, 0].sum(axis=1).max())
        offset_mm = reader_offset_mm(pieces[0].grid.spacing_mm.min())
        sizes.append(Size(lengths_mm.prod(axis=2).max(axis=0), per_mm, offset_mm))
    return total(sizes)
