import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Every test runs in an empty folder, far from the build."""
    monkeypatch.chdir(tmp_path)
