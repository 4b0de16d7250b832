"""Notes on how another tool's mask was understood."""

import numpy as np
import pytest

from SegmentationUncertaintyLib.core.image import Image
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.methods.masks.second_opinion import with_given_masks
from SegmentationUncertaintyLib.workflows.conclusion import conclude
from Testing.correction.scenes import GRID
from Testing.flags.raised import only, severities
from Testing.opinions.test_second import CORE, WHOLE_TUMOR, named, ours


@pytest.fixture
def own():
    return ours(whole_tumor=15, tumor_core=11)


def flags_of(prediction, mask=None, labels=None):
    prediction = with_given_masks(prediction, {None: mask}, labels) if mask else prediction
    return conclude(prediction, Options(), []).summary.qc.flags


def test_only_a_result_with_given_contours_says_that_it_is_a_second_opinion(own):
    assert severities(flags_of(own, named(whole_tumor=WHOLE_TUMOR)), "second_opinion") == ["note"]
    assert not severities(flags_of(own), "second_opinion")


def test_a_structure_that_the_mask_lacks_is_named(own):
    note = only(flags_of(own, named(whole_tumor=WHOLE_TUMOR)), "not_drawn")
    assert note.severity == "note" and note.message.endswith(f": {own.structures[1].label}.")
    assert not severities(flags_of(own, named(whole_tumor=WHOLE_TUMOR, tumor_core=CORE)), "not_drawn")


def test_a_guess_at_a_nameless_mask_is_stated_unless_labels_settle_it(own):
    mask = Image(np.uint8(CORE), GRID)
    note = only(flags_of(own, mask), "structure_guessed")
    assert (note.severity, note.structure) == ("note", "tumor_core")
    assert not severities(flags_of(own, mask, {"tumor_core": [1]}), "structure_guessed")
