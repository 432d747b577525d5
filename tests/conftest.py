import pytest
from hypothesis import HealthCheck, settings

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
    return folder
