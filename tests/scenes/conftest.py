import shutil

import pytest

from tests.support.toy_scenes import write_toy_scan


@pytest.fixture(scope="session")
def written_scan(tmp_path_factory, renderer):
    return write_toy_scan(tmp_path_factory.mktemp("toy") / "scene0001_00", renderer)


@pytest.fixture
def scan(written_scan, tmp_path):
    return shutil.copytree(written_scan, tmp_path / "scans/scene0001_00")
