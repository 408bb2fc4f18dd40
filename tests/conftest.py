import os

import pytest
from project import Project


@pytest.fixture(autouse=True)
def no_settings_from_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    for name in [name for name in os.environ if name.startswith("ICCODER_")]:
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def own_build_cache(monkeypatch, tmp_path_factory, worker_id):
    """One for the whole run, since Verilator's runtime takes long to build."""
    base = tmp_path_factory.getbasetemp()
    monkeypatch.setenv("XDG_CACHE_HOME", str((base if worker_id == "master" else base.parent) / "cache"))


@pytest.fixture
def project(tmp_path):
    """An empty workspace whose path has a space and Chinese in it."""
    return Project(tmp_path / "芯片 project")
