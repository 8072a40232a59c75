"""The few private parts that tests of the public interface need, so that moving one changes only this file."""

from gainwise._api.rule import data_of
from gainwise._base.notes import collecting as collecting
from gainwise._base.notes import muted as muted
from gainwise._base.text import number as number
from gainwise._base.text import percent as percent
from gainwise._data import files, table
from gainwise._evaluation import sampling
from gainwise._fit import loading
from gainwise._fit.memory import Room


def service_for(rule, **options):
    """The application that `gainwise serve` runs, without a socket."""
    from gainwise._service.app import create_app

    return create_app(data_of(rule), **options)


def read_in_chunks(monkeypatch, rows):
    monkeypatch.setattr(table, "CHUNK_ROWS", rows)


def read_in_blocks(monkeypatch, size):
    monkeypatch.setattr(files, "BLOCK_BYTES", size)


def forbid_reading_whole(monkeypatch):
    monkeypatch.setattr(table.Table, "read", None)


def calibrate_on(monkeypatch, cases):
    """Evaluation samples this many cases for the figures that sums cannot give."""
    monkeypatch.setattr(sampling, "MOST_KEPT", cases)


def sample_for_fitting(monkeypatch, cases):
    monkeypatch.setattr(loading, "MOST_CASES", cases)


def limit_memory(monkeypatch, *, read=None, binned=None):
    """Fitting then has room for so many cases as they were read, and so many as bins."""
    if read:
        monkeypatch.setattr(Room, "as_read", read)
    if binned:
        monkeypatch.setattr(Room, "as_bins", lambda *_: binned)
