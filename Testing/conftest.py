import os
import sys
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_configure():
    # The tests run in several processes at once, which more threads would only slow down.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"):
        os.environ.setdefault(variable, "1")
    # A CUDA torch imports Triton, which crashes in a process that has drawn slice views. We use none of it.
    sys.modules["triton"] = None


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans. Tests that need it skip without it, but never in CI."""
    if not SHARED_DATA.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the real scans in ../shared/data are absent")
    return SHARED_DATA
