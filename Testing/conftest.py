import os
import shutil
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


def required(folder, absence):
    """Tests that need outside data skip without it, but never in CI."""
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(absence)
    return folder


@pytest.fixture(scope="session")
def real_data():
    return required(SHARED_DATA, "the real scans in ../shared/data are absent")


@pytest.fixture(scope="session")
def colin_folder():
    # Not at the top, where it would load NumPy before its threads are limited.
    from Testing.prepare.simulation import COLIN

    return required(COLIN, "the Colin27 head of Debian's mricron-data is absent")


@pytest.fixture(scope="session", params=["chromium", "firefox-esr"])
def browser(request, tmp_path_factory):
    from Testing.browser import STARTERS

    if missing := [name for name in (request.param, "pdftohtml") if not shutil.which(name)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{missing[0]} is not installed")
    with STARTERS[request.param](tmp_path_factory.mktemp("profile")) as started:
        yield started
