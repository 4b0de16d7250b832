"""Stored results of the made-up head."""

from itertools import count

import pytest

from Testing.change.small_results import small_result
from Testing.change.visits import TUMOR, head


@pytest.fixture(scope="session")
def result(tmp_path_factory):
    folders = (tmp_path_factory.getbasetemp() / f"Secret scan {number}" for number in count())

    def make(balls, *, study="brain", names=("enhancing_tumor",), patient=0, day=0, bright=None, **others):
        image, mask = head(balls, patient=patient, day=day, bright=bright)
        masks = {None: dict.fromkeys(names, mask)}
        return small_result(next(folders), study, masks, {None: image}, calibrated_share=0.2, **others)

    return make


@pytest.fixture(scope="session")
def baseline(result):
    return result([TUMOR])


@pytest.fixture(scope="session")
def doubled(result):
    return result([(TUMOR[0], 18 * 2 ** (1 / 3))], day=1)
