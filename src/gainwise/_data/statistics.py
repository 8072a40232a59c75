"""The binary files of Stata, SPSS, SAS and R, through the libraries of the `stats` extra."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import polars as pl

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._data.distinct import spelled
from gainwise._data.files import File
from gainwise._data.frames import as_frame, check_names
from gainwise._data.layout import PART_CELLS, Part


class Statistics:
    """Stata, SPSS and SAS. A first pass finds each column's type, and the columns that are labelled categories."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._types = dict[Any, Any]()
        with _explaining(file):
            import pyreadstat

            self._read = getattr(pyreadstat, f"read_{file.format}")
            _, self._about = self._load(metadataonly=True)
            labels = self._about.variable_value_labels
            catalogs = [file.path.with_suffix(".sas7bcat"), file.path.with_name("formats.sas7bcat")]
            if file.format == "sas7bdat" and (found := [path for path in catalogs if path.is_file()]):
                sets = pyreadstat.read_sas7bcat(found[0], output_format="dict")[1].value_labels
                labels = {name: sets[key] for name, key in self._about.variable_to_label.items() if key in sets}
        check_names(self._about.column_names, file.name)
        seen: dict[str, set[object]] = {name: set() for name in labels}
        for frame in self._frames():
            self._types = frame.schema | {name: kind for name, kind in self._types.items() if kind != pl.Null}
            for name, values in seen.items():
                values.update(frame[name].drop_nulls().unique()[: 2 * len(labels[name]) + 1])
        self._labels = {}
        for name, values in seen.items():
            if len(labels[name]) > 1 and 2 * len(values - set(labels[name])) <= len(values):
                self._labels[name] = {str(code).removesuffix(".0"): text for code, text in labels[name].items()}
            elif used := [f"{code} for {quoted(text)}" for code, text in labels[name].items() if code in values]:
                note(f"{file.name}, column {quoted(name)} keeps its codes, such as {listed(used)}. See --missing.")

    def parts(self, columns: Sequence[str] | None = None) -> Iterator[Part]:
        row = 1
        for frame in self._frames():
            named = [spelled(frame[name]).replace(codes).cast(pl.Categorical) for name, codes in self._labels.items()]
            yield Part(frame.cast(self._types).with_columns(named), range(row, row := row + frame.height))

    def _frames(self) -> Iterator[pl.DataFrame]:
        size = PART_CELLS // 2 // max(1, len(self._about.column_names))
        # Widened to 64 bits, a 0.7 would fall short of the 0.7 in a text file.
        narrow = {name: pl.Float32 for name, kind in self._about.readstat_variable_types.items() if kind == "float"}
        for start in count(0, size):
            with _explaining(self._file):
                frame = as_frame(self._load(row_offset=start, row_limit=size)[0])
            if frame.height or not start:
                yield frame.cast({name: kind for name, kind in narrow.items() if frame[name].dtype.is_float()})
            if frame.height < size:
                return

    def _load(self, **rows: int) -> Any:
        named = {"encoding": self._file.options.encoding} if self._file.format != "por" else {}
        with self._file.opened() as stream:
            return self._read(stream, output_format="dict", **named, **rows)


def read_r(file: File) -> pl.DataFrame:
    """The one data frame in an .rds or .RData file. Nothing in it is run."""
    with _explaining(file), file.opened() as stream, warnings.catch_warnings(action="ignore", category=UserWarning):
        import rdata

        held = getattr(rdata, f"read_{file.format}")(stream, default_encoding=file.options.encoding or "utf-8")
    frames = [value for value in (held.values() if file.format == "rda" else [held]) if hasattr(value, "columns")]
    if len(frames) != 1:
        raise InputError(f"{file.name} holds {len(frames)} data frames. Save just one, with saveRDS(cases, path).")
    return as_frame(frames[0])


@contextmanager
def _explaining(file: File) -> Iterator[None]:
    try:
        yield
    except ImportError:
        cure = 'Run: pip install "gainwise[stats]"'
        raise InputError(f"{file.name} is a Stata, SPSS, SAS or R file, which needs an extra. {cure}") from None
    except Exception as error:  # the libraries raise many kinds for a damaged file
        raise InputError(f"{file.name} cannot be read ({error}). Copy it again, or check --encoding.") from None
