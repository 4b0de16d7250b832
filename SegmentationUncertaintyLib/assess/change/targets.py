"""The verdict by diameters: the sum of the products of the target lesions' two axes."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from SegmentationUncertaintyLib.assess.change.contrasts import percent_range, ratios_of
from SegmentationUncertaintyLib.assess.change.criteria import Criteria
from SegmentationUncertaintyLib.assess.change.links import Link, links
from SegmentationUncertaintyLib.assess.change.summary import DiameterResponse, Trend
from SegmentationUncertaintyLib.assess.change.verdicts import NewLesions, response_from
from SegmentationUncertaintyLib.assess.change.visits import Pairing
from SegmentationUncertaintyLib.assess.lesions.listing import is_measurable, true_axes_mm, true_volume
from SegmentationUncertaintyLib.assess.lesions.pieces import Piece
from SegmentationUncertaintyLib.assess.truths.draws import NOTHING, Truth, Truths

MOST_TARGETS = 3
# RANO 2.0: by so much must both axes grow before a lesion that has become measurable counts.
LEAST_GROWTH_MM = 5.0


def choose_targets(baseline: Pairing, structure: str | None) -> list[Link]:
    """Return the largest lesions that were measurable at the baseline."""
    measurable = [
        link
        for link in baseline.links
        if link.structure == structure and any(map(is_measurable, link.earlier))
    ]
    return sorted(measurable, key=lambda link: -max(map(_product_mm2, link.earlier)))[:MOST_TARGETS]


def progressed(baseline: Pairing, structure: str | None, criteria: Criteria) -> list[Link]:
    """Return the old lesions that have clearly progressed, which RANO 2.0 adds to the targets' sum."""

    def has_progressed(link: Link) -> bool:
        before, now = (max(side, key=_product_mm2) for side in (link.earlier, link.later))
        if is_measurable(before):
            return _product_mm2(now) >= (1 + criteria.diameter_increase_percent / 100) * _product_mm2(before)
        growth_mm = now.lengths_mm[0] - before.lengths_mm[0]
        return before.is_segmented and is_measurable(now) and growth_mm.min() >= LEAST_GROWTH_MM

    own = (link for link in baseline.links if link.structure == structure and link.earlier and link.later)
    return list(filter(has_progressed, own))


def by_diameters(
    structure: str, targets: Sequence[Link], pairs: Sequence[Pairing], criteria: Criteria, new: NewLesions
) -> DiameterResponse:
    """`pairs` begin with the baseline's. `targets` are all that count, and the caller names them."""
    criteria = replace(
        criteria,
        increase_percent=criteria.diameter_increase_percent,
        decrease_percent=criteria.diameter_decrease_percent,
    )
    if not targets:
        response = response_from(structure, 0, 0, new, criteria)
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
        products_of([link.earlier for link in targets], pairs[0].earlier.truths),
        *(_products_at(pair, pairs[0], first) for pair in pairs[1:]),
    ]
    latest = products_of([link.later for link in targets], pairs[0].latest.truths)
    _, scan = min((size.value, scan) for scan, size in enumerate(sums) if size)
    baseline, nadir = sums[0], sums[scan]
    assert baseline and nadir
    from_baseline = ratios_of(baseline, latest, pairs[0].correlation)
    from_nadir = ratios_of(nadir, latest, pairs[scan].correlation)
    # A speck that returns is no progression, however many times larger it is than nothing.
    can_progress = any(is_measurable(piece) for link in targets for piece in link.later)
    grown = float(np.mean(from_nadir >= 1 + criteria.increase_percent / 100))
    shrunk = float(np.mean(from_baseline <= 1 - criteria.decrease_percent / 100))
    response = response_from(structure, grown if can_progress else min(grown, 0.5), shrunk, new, criteria)
    return DiameterResponse(
        **asdict(replace(response, nadir=pairs[scan].earlier.number - 1)),
        products_mm2=[size.value if size else None for size in (*sums, latest)],
        change_percent=percent_range(latest.value / baseline.value, from_baseline, criteria.level),
    )


def _products_at(pair: Pairing, baseline: Pairing, targets: Sequence[Piece]) -> Truth | None:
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
    followed = [link.later for link in found if set(link.earlier) & set(targets)]
    return products_of(followed, pair.earlier.truths)


def products_of(lesions: Sequence[Sequence[Piece]], truths: Truths) -> Truth:
    """Draw the sum of the lesions' products, in the order of their volumes.

    A lesion in several pieces counts by the widest, or a ring that breaks in two would seem to double.
    """
    total = NOTHING
    for widest in (max(pieces, key=_product_mm2) for pieces in lesions if pieces):
        volumes_ml = np.sort(true_volume([widest], truths).draws)
        draws = true_axes_mm(widest, volumes_ml).prod(axis=1)
        if not widest.is_segmented:
            draws *= np.arange(len(draws)) > (1 - widest.probability) * len(draws)
        total = Truth(total.value + _product_mm2(widest), total.draws + draws)
    return total


def _product_mm2(piece: Piece) -> float:
    return float(piece.lengths_mm[0].prod())
