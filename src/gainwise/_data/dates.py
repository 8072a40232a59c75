"""Dates and times as people write them, read under each order of day, month and year."""

import polars as pl

from gainwise._data.spellings import BLANKS

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
TIME_START = rf"{_WEEKDAY}(?:[0-9]|(?:{'|'.join(MONTHS)})[a-z.]*[-/ ]+[0-9])"
_MONTH = rf"(?:{'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_CLOCK = (
    r"(?:(?:t|,? +|:)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?:[.,](?<part>[0-9]{1,9}))?)?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?<east>[-+])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)?)?"
)
_DAY = "([0-9]{1,2})"
_YEAR = "([0-9]{4}|[0-9]{2})"
# Each spelling is rewritten as year|month|day, or as first?second?year where the order is open.
_SURE = (
    (rf"([0-9]{{4}})[-/.]([0-9]{{1,2}}|{_MONTH})[-/.]{_DAY}", "${1}|${2}|${3}"),
    (r"((?:19|20)[0-9]{2})-?(0[1-9]|1[0-2])([0-3][0-9])", "${1}|${2}|${3}"),
    (r"((?:19|20)[0-9]{2})[-/](0[1-9]|1[0-2])$", "${1}|${2}|1"),
    (rf"{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?({_MONTH})[-/, ]*{_YEAR}", "${3}|${2}|${1}"),
    (rf"({_MONTH})[-/ ]+{_DAY}(?:st|nd|rd|th)?[-/, ]+{_YEAR}", "${3}|${1}|${2}"),
    (rf"({_MONTH})[- ]([0-9]{{4}})$", "${2}|${1}|1"),
)
_OPEN = (
    (rf"{_DAY}[-/.] ?{_DAY}[-/.] ?([0-9]{{4}})", "${1}?${2}?${3}"),
    (rf"{_DAY}/{_DAY}/([0-9]{{2}})", "${1}?${2}?${3}"),
    (r"([0-9]{2})\.([0-9]{2})\.([0-9]{2})", "${1}?${2}?${3}"),
    (r"([0-9]{2})-([0-9]{2})-([0-9]{2})", "${1}!${2}?${3}"),  # the year may come first too
)
_PARTS = rf"^(?<a>[0-9]+)(?<order>[|?!])(?<b>[0-9]+|{_MONTH})[|?](?<c>[0-9]{{1,4}}){_CLOCK}$"
_ISO = {10: "%Y-%m-%d", 19: "%Y-%m-%d{}%H:%M:%S", 20: "%Y-%m-%d{}%H:%M:%SZ"}


def iso_times(text: pl.Series) -> pl.Series | None:
    """The quick route, for a column that is all in one ISO 8601 form."""
    first = text.drop_nulls().first()
    if not isinstance(first, str) or first[4:5] != "-" or first[10:11] not in ("", " ", "T"):
        return None
    form = _ISO.get(len(first), "%Y-%m-%d{}%H:%M:%S%.f").format(first[10:11])
    times = text.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(None)
    whole = times.null_count() == text.null_count() and (text.str.find("-", literal=True) == 4).all()
    return times if whole else None


def with_offsets(utc: pl.Series, local: pl.Series) -> pl.Series:
    """Times that keep both the instant and the clock's reading: in a zone if one fits them all, or else as text."""
    minutes = (local - utc).dt.total_minutes()
    offsets = minutes.drop_nulls().unique().to_list() or [0]
    if len(offsets) == 1 and offsets[0] % 60 == 0 and -12 <= offsets[0] // 60 <= 14:
        # The names of these zones have the opposite sign to the offset.
        zone = f"Etc/GMT{-offsets[0] // 60:+}" if offsets[0] else "UTC"
        return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    written = {
        offset: f"{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}" for offset in offsets
    }
    return local.dt.to_string("%Y-%m-%dT%H:%M:%S%.f") + minutes.replace_strict(written, default=None)


def time_readings(text: pl.Series, *, local: bool = False) -> pl.DataFrame:
    """A column per order (dmy, mdy, ymd), null where the value is no time in that order.

    Offsets lead to UTC, unless `local` asks for what the clock showed.
    """
    value = pl.col("text").str.strip_chars(BLANKS).str.to_lowercase().str.replace(f"^{_WEEKDAY}", "")
    for pattern, rewritten in (*_SURE, *_OPEN):
        value = value.str.replace(f"^{pattern}", rewritten)
    parts = text.to_frame("text").select(value.str.extract_groups(_PARTS)).unnest("text")
    a = pl.col("a")
    c = pl.col("c")
    order = pl.col("order")
    b = pl.col("b").str.head(3).replace({name: str(number) for number, name in enumerate(MONTHS, start=1)})
    dates = {
        "dmy": pl.when(order == "|").then(_date(a, b, c)).otherwise(_date(c, b, a)),
        "mdy": pl.when(order == "|").then(_date(a, b, c)).otherwise(_date(c, a, b)),
        "ymd": pl.when(order != "?").then(_date(a, b, c)),
    }
    return parts.with_columns(clock=_clock(local)).select(
        **{name: date + pl.col("clock") for name, date in dates.items()}
    )


def _date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    century = pl.when(year.str.len_bytes() > 2).then(pl.lit("")).when(year < "69").then(pl.lit("20"))
    year = century.otherwise(pl.lit("19")) + year
    text = pl.when(year.str.len_bytes() == 4).then(year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2))
    return text.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)


def _clock(local: bool) -> pl.Expr:
    hour, minute, second, hours, minutes = (
        pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half")
    valid = (hour <= pl.when(half.is_null()).then(24).otherwise(12)) & (minute < 60) & (second <= 60)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "pm").cast(pl.Int64) * 12)
    offset = (hours * 60 + minutes) * pl.when(pl.col("east") == "-").then(-1).otherwise(1) * int(not local)
    micro = pl.col("part").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    return pl.when(valid).then(pl.duration(hours=hour, minutes=minute - offset, seconds=second, microseconds=micro))
