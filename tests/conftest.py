import os

import pytest
from project import Project


@pytest.fixture(autouse=True)
def no_settings_from_the_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("ICCODER_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def project(tmp_path):
    """An empty workspace whose path has a space and Chinese in it."""
    return Project(tmp_path / "芯片 project")
