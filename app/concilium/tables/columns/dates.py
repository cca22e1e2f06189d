"""Dates as days, with no guess at which of two numbers is the month."""

from datetime import UTC, date, datetime, timedelta

import numpy as np

from concilium.arrays import Floats
from concilium.tables.files.table import Column
from concilium.tables.schema import Feature

# The `unit` of a column of calendar dates. A column that counts days itself has none.
CALENDAR = "days since 1970-01-01"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def days_of(column: Column) -> Floats:
    """For each distinct text; NaN where it is missing."""
    days = np.where(column.present, [iso_days(text) for text in column.cells.text], np.nan)
    if (unread := column.present & np.isnan(days)).any():
        raise column.fault(unread, "not a date", "Write it as 2024-12-31.", "date")
    return days


def iso_days(text: str) -> float:
    """NaN unless the text is an ISO 8601 date, with or without a time."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return np.nan
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)


def show_day(feature: Feature, days: float) -> str:
    """A value of the date column as its reader knows it: 2024-12-31, or `day 35`."""
    if feature.unit != CALENDAR:
        return f"day {days:g}"
    return date.fromordinal(_EPOCH.toordinal() + int(days // 1)).isoformat()
