import pytest

from SegmentationUncertaintyLib import run_cohort
from Testing.cohort.scripted import analyse


@pytest.fixture
def source(tmp_path):
    return tmp_path / "cases ü"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out ü"


@pytest.fixture
def run(source, out):
    """Run the scripted cases, and return the names of those that were analysed."""

    def run_scripted(source=source, out=out, **arguments):
        found = []
        run_cohort(
            "brain", source, out=out, analysis=analyse, method="crf", on_matched=found.append, **arguments
        )
        return found[0].due

    return run_scripted
