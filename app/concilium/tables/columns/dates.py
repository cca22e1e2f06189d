"""Dates as days, with no guess at which of two numbers is the month."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from concilium.arrays import Floats
from concilium.errors import InvalidInput
from concilium.tables.columns.cells import MONTHS
from concilium.tables.columns.numerals import numbers_of
from concilium.tables.files.table import Column
from concilium.tables.schema import DateOrder, Feature

# The `unit` of a column of calendar dates. A column that counts days itself has none.
CALENDAR = "days since 1970-01-01"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"
# A zone is dropped: the day is the one on the clock where the patient was.
_TIME = (
    r"(?:t|[ ,:]+)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,]\d+)?)?"
    r"\s*(?<half>[ap]m)?\s*(?:[a-z]{1,4}|[-+]\d\d(?::?\d\d)?)?$"
)
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+"


def holds_calendar_dates(column: Column) -> bool:
    """Whether a column that is declared as the date holds dates, and not a count of days."""
    if column.rows_with(column.present & column.cells.numeric) <= column.filled / 2:
        return True
    return are_compact_dates(column) or not np.isnan(_serial_days(column)[column.present]).any()


def are_compact_dates(column: Column) -> bool:
    """Whether its values are numbers such as 20241231."""
    return bool(column.cells.matching(_COMPACT)[column.present].all())


def days_of(column: Column, order: DateOrder | None) -> Floats:
    """For each distinct text; NaN where it is missing.

    Without an `order`, it is the only one that makes a date of every value.
    """
    parts, serial = _parts(column.cells.text), _serial_days(column)
    orders = [order] if order else _ORDERS
    readings = [
        np.where(column.present, np.fmax(_days(parts, each), serial), np.nan) for each in orders
    ]
    best = min(readings, key=lambda days: np.isnan(days).sum())
    if (unread := column.present & np.isnan(best)).any():
        remedy = f"Write it as 2024-12-31, or list it in `columns.{column.name}.missing_values`."
        raise column.fault(unread, "not a date, or not in the order of the others", remedy, "date")
    whole = [days for days in readings if not np.isnan(days[column.present]).any()]
    # 31/01/24 could be the 24th of January 2031, had that day come.
    tomorrow = (datetime.now(UTC) - _EPOCH) / _DAY + 1
    chosen, *rivals = [days for days in whole if not (days > tomorrow).any()] or whole
    if any(not np.array_equal(days, chosen, equal_nan=True) for days in rivals):
        raise InvalidInput(
            f"The dates in '{column.name}' do not show which number is the day and which the "
            'month. Set `date_order` to "dmy", "mdy" or "ymd".',
            column=column.name,
            option="date_order",
        )
    return chosen


def iso_days(text: str) -> float:
    """NaN unless the text is an ISO 8601 date, with or without a time."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return math.nan
    return (moment.replace(tzinfo=UTC, microsecond=0) - _EPOCH) / _DAY


def iso_text(days: float) -> str | None:
    """The text that `iso_days` reads as these days."""
    if math.isnan(days):
        return None
    moment = _EPOCH + timedelta(seconds=round(days * _DAY.total_seconds()))
    return moment.isoformat().removesuffix("+00:00").removesuffix("T00:00:00")


def show_day(feature: Feature, days: float) -> str:
    """A value of the date column as its reader knows it: 2024-12-31, or `study_day 35`."""
    if feature.unit != CALENDAR:
        return f"{feature.name} {days:.10g}"
    return (_EPOCH + days // 1 * _DAY).date().isoformat()


def _serial_days(column: Column) -> Floats:
    """A spreadsheet shows a date that lost its format as the days since 1900."""
    numbers = numbers_of(column, ",")
    return np.where((numbers >= 30_000) & (numbers < 60_000), numbers - 25_569, np.nan)


def _parts(texts: pl.Series) -> pl.DataFrame:
    """Each date as three fields joined by hyphens, and its time of day in seconds."""
    text = pl.lit(texts).str.to_lowercase()
    time = text.str.extract_groups(_TIME).struct
    hour, minute, second = (
        time[name].cast(pl.Int32, strict=False) for name in ("hour", "minute", "second")
    )
    hour = (
        pl.when(time["half"].is_null())
        .then(hour)
        .otherwise(hour % 12 + 12 * (time["half"] == "pm"))
    )
    date = (
        text.str.replace(_TIME, "")
        .str.replace(_WEEKDAY, "")
        .str.replace(_COMPACT, "${1}-${2}-${3}")
        .str.replace(r"(\d)(st|nd|rd|th)\b", "${1}")
        .str.extract_all(rf"[0-9]+|({MONTHS})[a-z]*|[a-z]+")
        .list.join("-")
        .str.replace(rf"({MONTHS})[a-z]*", "${1}")
        .str.replace(r"^(\d{4})-(\d\d?)$", "${1}-${2}-1")
        .str.replace(r"^(\w{1,3})-(\d{4})$", "${2}-${1}-1")
    )
    seconds = (hour * 3600 + minute * 60 + second.fill_null(0)).fill_null(0)
    return pl.select(date=date, seconds=pl.when(seconds <= _DAY.total_seconds()).then(seconds))


def _days(parts: pl.DataFrame, order: DateOrder) -> Floats:
    """A year of four digits in front, or a month's name, leaves the order no say."""
    date = pl.col("date")
    numeric = "-".join(f"%{field}" for field in order)
    named = "%y-%b-%d" if order == "ymd" else "%d-%b-%y"
    forms = {
        r"^[12]\d{3}-": ["%Y-%m-%d", "%Y-%b-%d"],
        r"-[12]\d{3}$": ["%d-%b-%Y", "%b-%d-%Y", *[numeric.replace("y", "Y")] * (order != "ymd")],
        r"^\w{1,3}-\w{1,3}-\d\d$": ["%b-%d-%y", named, numeric],
    }
    day = pl.coalesce(
        pl.when(date.str.contains(shape)).then(date).str.to_date(form, strict=False)
        for shape, alike in forms.items()
        for form in alike
    )
    seconds = day.cast(pl.Int64) * _DAY.total_seconds() + pl.col("seconds")
    days: Floats = parts.select(seconds).to_series().to_numpy() / _DAY.total_seconds()
    return days
