"""The arithmetic of group means."""

import numpy as np
import pytest
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
from scipy import stats

from SegmentationUncertaintyLib.assess.cohort.means import Patients, group_means, mean_of


def patients(random, total, drawn, bias=0.0, noise=3.0, centre=100.0):
    true = random.normal(centre, 20, total)
    automatic = 1.1 * true + bias + random.normal(0, noise, total)
    return Patients(automatic, automatic[:drawn], true[:drawn])


@pytest.mark.parametrize("seed", range(5))
def test_the_mean_is_that_of_the_reference_package_at_the_same_weight(seed):
    own = patients(np.random.default_rng(seed), 100, 20, noise=8)
    weight = stats.linregress(own.drawn, own.references).slope * 80 / 100
    expected = ppi_mean_pointestimate(own.references, own.drawn, own.automatic[20:], lam=weight)
    assert mean_of(own).value == pytest.approx(expected.item())


@pytest.mark.parametrize("noise", [3, 30, 300])
def test_with_many_references_the_interval_is_that_of_the_reference_package(noise):
    own = patients(np.random.default_rng(1), 20_000, 4000, bias=15, noise=noise)
    lower, upper = np.ravel(ppi_mean_ci(own.references, own.drawn, own.automatic[4000:], alpha=0.1))
    mean = mean_of(own)
    assert mean.half_width(0.9) == pytest.approx((upper - lower) / 2, rel=0.02)
    assert mean.value == pytest.approx((upper + lower) / 2, abs=0.05 * (upper - lower))


@pytest.mark.parametrize("automatic", [np.full(50, 7.0), -np.arange(50.0), np.arange(6.0)])
def test_a_useless_tool_or_a_draw_of_everyone_gives_students_interval(automatic):
    references = np.array([1.0, 2, 4, 8, 9, 12])
    own = Patients(automatic, automatic[:6], references)
    lower, upper = stats.ttest_1samp(references, 0).confidence_interval(0.9)
    mean = mean_of(own)
    assert (mean.value, mean.half_width(0.9)) == pytest.approx((6, (upper - lower) / 2))


def test_intervals_hold_when_the_tool_errs_in_one_group_only():
    random, held = np.random.default_rng(0), []
    for _ in range(1000):
        sizes = random.multinomial(100, [0.7, 0.3])
        groups = {
            "b": patients(random, sizes[1], 6, bias=-30, centre=120),
            "a": patients(random, sizes[0], 14),
        }
        means = group_means(groups, Patients(*map(np.concatenate, zip(*groups.values(), strict=True))))
        truths = {"(all)": 106, "a": 100, "b": 120, "b - a": 20}
        assert list(means) == list(truths)
        held.append([abs(means[name].value - truths[name]) <= means[name].half_width(0.9) for name in truths])
    assert np.mean(held, axis=0) == pytest.approx([0.9] * 4, abs=0.03)


def test_the_width_that_is_foreseen_for_more_references_comes_true():
    random, widths = np.random.default_rng(0), []
    for _ in range(200):
        few, many = (patients(random, 300, drawn, noise=15) for drawn in (20, 80))
        widths.append((mean_of(few).half_width(0.9, 4), mean_of(many).half_width(0.9)))
    foreseen, reached = np.median(widths, axis=0)
    assert foreseen == pytest.approx(reached, rel=0.05)
