import math

import numpy as np
import pytest

from SegmentationUncertaintyLib.assess.calibration.conformal import ErrorModel
from SegmentationUncertaintyLib.assess.calibration.sites import SiteOffset, without_offsets
from SegmentationUncertaintyLib.core.declarations import SiteSpread
from Testing.calibration.test_conformal import error_bounds

PUBLISHED = SiteSpread("constant", 3.0, 7)


def fitted(errors, sites, for_any_site):
    features = [{"constant": 1.0}] * len(errors)
    residuals, offset = without_offsets(features, errors, sites, PUBLISHED, for_any_site=for_any_site)
    model = ErrorModel.fit(features, residuals)
    return ErrorModel(model.weights, model.shift, model.scores, offset=offset)


def test_the_spread_between_sites_is_pooled_with_the_published_one():
    offset = fitted(np.repeat([-4.0, 0, 7], 5), list("aaaaabbbbbccccc"), True).offset
    assert offset.mean == 1
    assert offset.sd == pytest.approx(math.sqrt((25 + 1 + 36 + 6 * 9) / 8 * (1 + 1 / 3)))


def test_three_hospitals_give_intervals_that_hold_at_a_fourth_and_one_does_not():
    rng = np.random.default_rng(0)
    held = {True: [], False: []}
    for _ in range(150):
        errors = (rng.normal(0, 3, (4, 1)) + rng.normal(0, 1, (4, 20))).ravel()
        for several, count in ((True, 60), (False, 20)):
            model = fitted(errors[:count], np.repeat(list("abc"), 20)[:count], several)
            lower, upper = error_bounds(model, {"constant": 1}, 0.9)
            held[several] += [lower <= error <= upper for error in errors[60:]]
    assert 0.86 < np.mean(held[True]) < 0.95 and np.mean(held[False]) < 0.5


def test_own_error_and_the_sites_add_in_quadrature():
    model = ErrorModel({"constant": 1.0}, 0.0, [3.0] * 19, offset=SiteOffset("constant", 2, 4 / 1.6449))
    assert error_bounds(model, {"constant": 1}, 0.9) == pytest.approx((-3, 7), abs=1e-3)


def test_on_the_cube_root_a_sure_structure_stays_above_zero_and_reaches_further_up():
    # 37 mL more makes a cube of side 3 one of side 4.
    model = ErrorModel({"disputed": 1.0}, 0.0, [2.0] * 19, power=1 / 3)
    assert model.true_values(27, {"disputed": 37}, 0.9, np.array([-1, 0, 1])) == pytest.approx([1, 27, 125])
