"""The ledger: a SQLite file with every decision that a service gave, and how much of each period's limits they used.

It holds personal data, so only its owner may read it. It is stored data, so a change to its tables needs a new
version and a migration.
"""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from gainwise._base.errors import InputError

VERSION = 1
_APPLICATION = 0x6761696E  # "gain"
_WAIT = 5.0  # seconds, for another process to finish writing
_TABLES = (
    "CREATE TABLE about (rule TEXT NOT NULL, id_field TEXT)",
    """CREATE TABLE decisions (
        id TEXT NOT NULL UNIQUE, time TEXT, rule TEXT NOT NULL, inputs TEXT NOT NULL, action TEXT NOT NULL,
        probabilities TEXT, draw REAL, propensity REAL, usual_action TEXT NOT NULL, prices TEXT NOT NULL,
        decided_at TEXT NOT NULL, answer TEXT NOT NULL
    )""",
    """CREATE TABLE usage (
        "limit" TEXT NOT NULL, period INTEGER NOT NULL, cases INTEGER NOT NULL, used REAL NOT NULL,
        PRIMARY KEY ("limit", period)
    ) WITHOUT ROWID""",
)
_CAUSES = {
    "SQLITE_BUSY": "is locked by another program. Close that, and try again",
    "SQLITE_LOCKED": "is locked by another program. Close that, and try again",
    "SQLITE_FULL": "is full, or its disk is. Free some space, and try again",
    "SQLITE_IOERR": "cannot be read or written. Check that its disk works and has room",
    "SQLITE_CORRUPT": "is damaged. Restore a copy, or start a new ledger when a period begins",
    "SQLITE_NOTADB": "is damaged, or is no ledger. Restore a copy, or name a new file",
    "SQLITE_ERROR": "lacks some of its tables. Restore a copy, or name a new file",
    "SQLITE_READONLY": "cannot be written. Check who owns the file and its folder",
    "SQLITE_CANTOPEN": "cannot be opened. Check the path, and who owns the file and its folder",
}


class LedgerError(InputError):
    """The ledger cannot be used just now. Nothing was recorded."""


class Entry(NamedTuple):
    """A row of `decisions`. The inputs, the probabilities, the prices and the answer are JSON."""

    id: str
    time: str | None  # the case's own
    rule: str
    inputs: str
    action: str
    probabilities: str | None
    draw: float | None
    propensity: float | None
    usual_action: str  # had the case not been drawn for exploring
    prices: str  # those of the limits per period that the case met
    decided_at: str  # in UTC
    answer: str


class Ledger:
    """Any number of threads and processes may write to one. It is made if it is not there."""

    def __init__(self, path: str | os.PathLike[str], rule: str, id_field: str | None) -> None:
        self._path = path = Path(path)
        self._lock = threading.Lock()
        try:
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        except OSError as error:
            raise LedgerError(f"The ledger {path} cannot be made ({error.strerror}). Check the path.") from None
        with _translated(path):
            self._connection = connection = sqlite3.connect(path, _WAIT, isolation_level=None, check_same_thread=False)
        try:
            with self.transaction():
                if not connection.execute("SELECT 1 FROM sqlite_schema").fetchone():
                    for statement in (
                        *_TABLES,
                        f"PRAGMA application_id = {_APPLICATION}",
                        f"PRAGMA user_version = {VERSION}",
                    ):
                        connection.execute(statement)
                    connection.execute("INSERT INTO about VALUES (?, ?)", (rule, id_field))
                _check(connection, path, rule)
            path.chmod(0o600)
            with _translated(path):
                if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                    raise LedgerError(f"The ledger {path} {_CAUSES['SQLITE_CORRUPT']}.")
                # A commit then outlives the process without waiting for the disk.
                connection.execute("PRAGMA journal_mode = WAL")
                connection.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            connection.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is recorded inside it is kept, or none. No other writer comes between its reading and writing."""
        with self._lock, _translated(self._path):
            self._connection.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._connection.execute("COMMIT")
            except BaseException:
                self._connection.rollback()
                raise

    def find(self, case_id: str) -> Entry | None:
        row = self._connection.execute("SELECT * FROM decisions WHERE id = ?", (case_id,)).fetchone()
        return row and Entry(*row)

    def usage(self, limit: str, period: int) -> tuple[int, float] | None:
        """How many cases the period has had, and what they used; None if it has had none."""
        found: tuple[int, float] | None = self._connection.execute(
            'SELECT cases, used FROM usage WHERE "limit" = ? AND period = ?', (limit, period)
        ).fetchone()
        return found

    def latest_times(self, count: int) -> list[str]:
        return [
            time
            for (time,) in self._connection.execute("SELECT time FROM decisions ORDER BY rowid DESC LIMIT ?", (count,))
        ]

    def record(self, entry: Entry, uses: Sequence[tuple[str, int, float]]) -> None:
        """`uses` are each limit, the case's period, and what the case uses."""
        self._connection.execute("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", entry)
        self._connection.executemany(
            "INSERT INTO usage VALUES (?, ?, 1, ?) ON CONFLICT DO UPDATE SET cases = cases + 1, used = used + "
            "excluded.used",
            uses,
        )

    def close(self) -> None:
        with self._lock:
            self._connection.close()


def is_ledger(source: object) -> bool:
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return False
    # Closing a file that SQLite has open would release this process's locks on it, so SQLite itself is asked.
    try:
        with closing(_reader(Path(source))) as connection:
            return bool(connection.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION)
    except sqlite3.Error as error:
        return not error.sqlite_errorname.startswith(("SQLITE_NOTADB", "SQLITE_CANTOPEN"))


@contextmanager
def reading(path: str | os.PathLike[str], rule: str) -> Iterator[tuple[str | None, sqlite3.Cursor]]:
    """The field that held the ids, and the rows of `decisions` in the order in which they were made."""
    with _translated(Path(path)), closing(_reader(Path(path))) as connection:
        yield _check(connection, Path(path), rule), connection.execute("SELECT * FROM decisions ORDER BY rowid")


def _reader(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", _WAIT, uri=True)


def _check(connection: sqlite3.Connection, path: Path, rule: str) -> str | None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise LedgerError(f"{path} is another program's database, and no ledger. Name a new file.")
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
        raise LedgerError(f"The ledger {path} has format version {version}, from a newer gainwise. Upgrade to open it.")
    own, id_field = connection.execute("SELECT rule, id_field FROM about").fetchone() or ("unknown", None)
    if own != rule:
        raise LedgerError(
            f"The ledger {path} is another rule's: {own[:12]}, where this rule is {rule[:12]}. Give that rule, or "
            "name a new ledger. A new one counts from zero, so start it when a period begins."
        )
    return None if id_field is None else str(id_field)


@contextmanager
def _translated(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        name = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        raise LedgerError(f"The ledger {path} {_CAUSES.get(name, f'cannot be used ({error})')}.") from None
