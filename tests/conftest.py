import logging
import os
import shutil

import films
import pytest
from faults import Faults
from hypothesis import HealthCheck, settings

import vidtag

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Every test starts with an empty cache of its own."""
    folder = tmp_path_factory.mktemp("cache") / "bags"
    monkeypatch.setenv("VIDTAG_CACHE", str(folder))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder.with_name("state")))
    return folder


@pytest.fixture(autouse=True)
def log_levels():
    """The review app quietens some loggers for the rest of its process."""
    yield
    for name in list(logging.root.manager.loggerDict):
        if name.startswith("vidtag."):
            logging.getLogger(name).setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def original_library(tmp_path_factory):
    return films.library(tmp_path_factory.mktemp("library") / "videos")


@pytest.fixture
def library(original_library, tmp_path, monkeypatch):
    """The working folder holds `videos/` and `tags.csv`."""
    shutil.copytree(original_library.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "videos"


@pytest.fixture(scope="session")
def model_path(original_library, tmp_path_factory):
    """A model of the library's four colours."""
    path = tmp_path_factory.mktemp("model") / "colours.vidtag"
    tags = original_library.parent / "tags.csv"
    vidtag.train(original_library, tags, features="classic", cache=False).save(path)
    return path


@pytest.fixture
def faults(tmp_path_factory, monkeypatch):
    return Faults(tmp_path_factory.mktemp("faults"), monkeypatch)


@pytest.fixture
def locked_folders(monkeypatch):
    """A folder called `locked` cannot be listed, even by root."""
    scandir = os.scandir

    def refusing(folder):
        if str(folder).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refusing)
