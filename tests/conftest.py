import pytest


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    """A failing run leaves its traces in the current folder."""
    monkeypatch.chdir(tmp_path)
