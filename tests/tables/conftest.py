import pytest

from tests.internals import read_in_blocks


@pytest.fixture
def small_blocks(monkeypatch):
    """Files are then read a few rows at a time, as large ones are."""
    read_in_blocks(monkeypatch, 64)
