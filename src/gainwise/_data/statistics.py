"""The binary files of Stata, SPSS and SAS, through pyreadstat."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from typing import Any

import polars as pl

from gainwise._base.errors import InputError
from gainwise._data.files import File
from gainwise._data.frames import as_frame, check_names
from gainwise._data.layout import PART_CELLS, Part
from gainwise._data.value_labels import ValueLabels

# These programs store a date as a count of some unit, and only the column's display format says which.
# The first pattern that matches a format's start gives the unit. pyreadstat knows only a few of the formats.
_STATA = {"%-?t?d": "day", "%-?t[cC]": "millisecond", "%-?tw": "week", "%-?tm": "month", "%-?tq": "quarter"}
_STATA |= {"%-?th": "half", "%-?ty": "year"}
_SPSS = {"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR": "second", "[DM]?TIME": "duration"}
_SAS = {
    r"DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|WEEKV|YEAR|YYQC)|NLDATM|EURDFDT|([BE]|IS)8601(D[NTXZ]|LX)": "second",
    r"(TIME(AMPM)?|TOD|HHMM|MMSS|HOUR|NLTIM(E|AP)|([BE]|IS)8601(T[MXZ]|LZ))(?![A-Z_])": "duration",
    r"(DATE|DAY|YEAR|JULDAY|JULIAN|DOWNAME|MON(YY|TH|NAME)|YYMON|QTRR?|MINGUO|NENGO)(?![A-Z_])": "day",
    r"(WEEK|WORD)DAT[EX]|NLDATE|EURDF|([BE]|IS)8601DA": "day",
    r"((DDMM|MMDD|MM)YY|YYMM(DD)?|YYQR?|(YY)?WEEK(DAY)?)[BCDNPSUVW]?(?![A-Z_])": "day",
}
_UNITS = {"dta": _STATA, "sav": _SPSS, "por": _SPSS, "sas7bdat": _SAS, "xport": _SAS}
_SECONDS = {"millisecond": 1e-3, "second": 1, "duration": 1, "day": 86_400}
_MONTHS = {"month": 1, "quarter": 3, "half": 6, "year": 12}
_RECORD = 80  # bytes. A SAS transport file is padded with spaces to whole records.


class Statistics:
    """A first pass finds each column's type, and the columns that are labelled categories."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._types = dict[Any, Any]()
        with explaining(file):
            import pyreadstat

            self._read = getattr(pyreadstat, f"read_{file.format}")
            _, self._about = self._load(metadataonly=True)
            labels = self._about.variable_value_labels
            catalogs = [file.path.with_suffix(".sas7bcat"), file.path.with_name("formats.sas7bcat")]
            if file.format == "sas7bdat" and (found := [path for path in catalogs if path.is_file()]):
                sets = pyreadstat.read_sas7bcat(found[0], output_format="dict")[1].value_labels
                labels = {name: sets[key] for name, key in self._about.variable_to_label.items() if key in sets}
        check_names(self._about.column_names, file.name)
        self.labels = ValueLabels(labels)
        rows = 0
        for frame in self._frames():
            self._types = frame.schema | {name: kind for name, kind in self._types.items() if kind != pl.Null}
            self.labels.see(frame)
            rows += frame.height
        self.labels.settle(file.name)
        if file.format == "xport" and not self._is_whole_transport(rows):
            raise InputError(f"{file.name} is cut short after {rows:,} rows. Copy it again.")

    def parts(self, columns: Sequence[str] | None = None) -> Iterator[Part]:
        row = 1
        for frame in self._frames():
            yield Part(self.labels.applied(frame.cast(self._types)), range(row, row := row + frame.height))

    def _frames(self) -> Iterator[pl.DataFrame]:
        size = PART_CELLS // 2 // max(1, len(self._about.column_names))
        # Widened to 64 bits, a 0.7 would fall short of the 0.7 in a text file.
        narrow = {name: pl.Float32 for name, kind in self._about.readstat_variable_types.items() if kind == "float"}
        for start in count(0, size):
            with explaining(self._file):
                frame = as_frame(self._load(row_offset=start, row_limit=size)[0])
            if frame.height or not start:
                frame = frame.cast({name: kind for name, kind in narrow.items() if frame[name].dtype.is_float()})
                yield pl.DataFrame([self._with_dates(series) for series in frame])
            if frame.height < size:
                return

    def _with_dates(self, series: pl.Series) -> pl.Series:
        units: Mapping[str, str] = _UNITS[self._file.format]
        shown = self._about.original_variable_types.get(series.name) or ""
        unit = next((unit for start, unit in units.items() if re.match(start, shown)), None)
        if unit is None or series.dtype == pl.String:
            return series
        epoch = datetime(1582, 10, 14) if units is _SPSS else datetime(1960, 1, 1)
        return series.to_frame("count").select(_counted(pl.col("count"), unit, epoch).alias(series.name)).to_series()

    def _is_whole_transport(self, rows: int) -> bool:
        """The library reads as many rows as there are. After the last there must be only the padding."""
        with self._file.opened() as stream:
            while (record := stream.read(_RECORD)) and not record.startswith(b"HEADER RECORD*******OBS"):
                pass
            stated = int(record[48:63].strip() or 0) if b"OBSV8" in record else 0
            stream.seek(stream.tell() + rows * sum(self._about.variable_storage_width.values()))
            return rows >= stated and not stream.read(_RECORD).strip() and not stream.seek(0, io.SEEK_END) % _RECORD

    def _load(self, **rows: int) -> Any:
        named = {"encoding": self._file.options.encoding} if self._file.format != "por" else {}
        with self._file.opened() as stream:
            return self._read(stream, output_format="dict", disable_datetime_conversion=True, **named, **rows)


def _counted(number: pl.Expr, unit: str, epoch: datetime) -> pl.Expr:
    if unit in _SECONDS:
        span = (number.cast(pl.Float64) * _SECONDS[unit] * 1e6).round().cast(pl.Int64, strict=False)
        span = span.cast(pl.Duration("us"))
        return span if unit == "duration" else (epoch + span).dt.date() if unit == "day" else epoch + span
    whole = number.cast(pl.Int32, strict=False)
    if unit == "week":
        # Stata gives every year 52 weeks, and the last has the days that are left over.
        return pl.date(epoch.year + whole // 52, 1, 1) + pl.duration(days=7 * (whole % 52))
    months = whole * _MONTHS[unit] + 12 * epoch.year * (unit != "year")
    return pl.date(months // 12, months % 12 + 1, 1)


@contextmanager
def explaining(file: File) -> Iterator[None]:
    try:
        yield
    except ImportError:
        cure = 'Run: pip install "gainwise[stats]"'
        raise InputError(f"{file.name} is a Stata, SPSS, SAS or R file, which needs an extra. {cure}") from None
    except InputError:
        raise
    except Exception as error:  # the libraries raise many kinds for a damaged file
        raise InputError(f"{file.name} cannot be read ({error}). Copy it again, or check --encoding.") from None
