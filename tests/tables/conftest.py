import pytest

from gainwise._data import files


@pytest.fixture
def small_blocks(monkeypatch):
    """Files are then read a few rows at a time, as large ones are."""
    monkeypatch.setattr(files, "BLOCK_BYTES", 64)
