import pytest

from Testing.correction import scenes


@pytest.fixture(scope="session")
def tumor_result(tmp_path_factory):
    return scenes.write_scene("brain", scenes.tumor(), tmp_path_factory.mktemp("review") / "tumor")


@pytest.fixture(scope="session")
def heart_result(tmp_path_factory):
    return scenes.write_scene("cardiac", scenes.heart(), tmp_path_factory.mktemp("review") / "heart")
