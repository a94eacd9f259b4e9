import importlib.util
import os
import shutil
import warnings
from functools import partial

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.inputs import ROOT, SHARED, hub_model, hub_model_folder
from tests.support.running import missing, need, run

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "cases.tsv").exists():
        missing("the reference corpus is not at ../shared")
    return SHARED


def _from_hub(fetch, name):
    try:
        return fetch(name)
    except Exception as error:
        missing(f"the Hugging Face hub did not give {name}: {error!r}")


@pytest.fixture(scope="session")
def hub():
    return partial(_from_hub, hub_model)


@pytest.fixture(scope="session")
def hub_folder():
    return partial(_from_hub, hub_model_folder)


@pytest.fixture(autouse=True)
def _plain_surroundings(monkeypatch, tmp_path):
    """No test sees the user's git configuration, colours or policy file."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "GITHUB_"))]:
        monkeypatch.delenv(name)
    for name in ("NO_COLOR", "COLUMNS", "PROTODUMP_DEBUG", "PROTODUMP_PAGER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PAGER", "cat")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path.parent / f"{tmp_path.name}.gitconfig"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def checkout(tmp_path):
    """The project as it stands, committed to a repository of its own."""
    folder = tmp_path / "checkout"
    left_out = shutil.ignore_patterns(".git", ".venv*", ".*_cache", "__pycache__", "node_modules")
    shutil.copytree(ROOT, folder, ignore=left_out)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Copy"]):
        assert run(need("git"), *command, cwd=folder).returncode == 0
    return folder


@pytest.fixture
def repo(tmp_path, monkeypatch):
    need("git")
    (tmp_path / "repo").mkdir()
    monkeypatch.chdir(tmp_path / "repo")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    for command in ("config --global user.name Test", "config --global user.email test@example.com", "init -qb main"):
        assert run("git", *command.split()).returncode == 0
    return tmp_path / "repo"


@pytest.fixture(scope="session")
def torch():
    try:
        with warnings.catch_warnings(action="ignore"):
            import torch
    except ImportError:
        missing("PyTorch is not installed")
    return torch


@pytest.fixture(scope="session")
def llama_cpp():
    if importlib.util.find_spec("llama_cpp") is None:
        missing("llama-cpp-python is not installed")


@pytest.fixture
def dvc(repo, tmp_path, monkeypatch):
    program = need("dvc")
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    monkeypatch.setenv("DVC_GLOBAL_CONFIG_DIR", str(tmp_path / "own"))

    def call(*arguments):
        done = run(program, *arguments)
        assert done.returncode == 0, done.err

    call("init")
    call("config", "core.check_update", "false")
    return call
