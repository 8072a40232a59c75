"""Fingerprints of data, for a validator to compare."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gainwise._data.files import files_at, split_sheet


def file_fingerprints(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each file's SHA-256; for several under one name, that of their digests in order. A pipe cannot be read again."""
    for path in dict.fromkeys(paths):
        digests = []
        for part in [] if path == "-" else filter(lambda part: part.is_file(), files_at(split_sheet(path)[0])):
            with part.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        if digests:
            yield path, hashlib.sha256("".join(digests).encode()).hexdigest() if digests[1:] else digests[0]


def rows_fingerprint(columns: Iterable[NDArray[Any]]) -> str:
    """The same in any order of the rows."""
    values = np.array(list(columns), dtype="<f8")
    return hashlib.sha256(values[:, np.lexsort(values)].tobytes()).hexdigest()
