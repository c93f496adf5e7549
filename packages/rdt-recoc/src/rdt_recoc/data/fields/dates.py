"""A column of dates and times, as numbers: the moment itself, and its place in the year, week and day."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Literal, TypeAlias

import numpy as np

from rdt_recoc.arrays import Float64Array
from rdt_recoc.data.table import GAP_MARKS, row_error

# How a date such as 01/02/2024 is read. One that starts with its year, or names its month, needs no order.
DateOrder: TypeAlias = Literal["year first", "day first", "month first"]

N_DATE_NUMBERS = 4
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = re.compile(
    r"(\d{4}|\d\d?|[a-z]{3,9})[-/. ]+(\d\d?|[a-z]{3,9})[-/., ]+(\d{4}|\d\d?)"
    r"(?:[t ,]+(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([ap]m)?(?: ?z| utc)?)?"
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY_SECONDS = 86_400
_YEAR_DAYS = 365.2425


def fitting_orders(cells: Collection[str]) -> list[DateOrder]:
    """Return the orders under which all the cells are dates. If there are two, the column is ambiguous."""
    dates = set(cells).difference(GAP_MARKS)

    def fits(order: DateOrder) -> bool:
        return len(dates) > 0 and all(_parse(cell, order) is not None for cell in dates)

    if fits("year first"):
        return ["year first"]
    orders: tuple[DateOrder, ...] = ("day first", "month first")
    return [order for order in orders if fits(order)]


def date_numbers(cells: list[str], order: DateOrder) -> Float64Array:
    """Return ``[N, 4]``: days since 1970, the day of the year, the day of the week, and the hour."""
    seconds: dict[str, float] = dict.fromkeys(GAP_MARKS, np.nan)
    for cell in dict.fromkeys(cells):
        if cell not in seconds:
            moment = _parse(cell, order)
            if moment is None:
                cause = f"holds {cell[:40]!r}, which is not a date like 2024-03-31"
                raise row_error(cause, cells.index(cell))
            # The clock on the wall says more of a row than the time in Greenwich does.
            seconds[cell] = (moment.replace(tzinfo=UTC) - _EPOCH).total_seconds()
    days = np.fromiter(map(seconds.__getitem__, cells), np.float64, len(cells)) / _DAY_SECONDS
    # 1970 began on a Thursday, and this makes Monday 0.
    weekdays = (np.floor(days) + 3) % 7
    return np.stack([days, days % _YEAR_DAYS, weekdays, days % 1 * 24], 1)


def _parse(cell: str, order: DateOrder) -> datetime | None:
    try:
        if _ISO_DATE.match(cell) and cell[-1] not in "mMC" and cell[12:13] != ":":
            return datetime.fromisoformat(cell)
        match = _DATE.fullmatch(cell.casefold())
        return None if match is None else _from_parts(match, order)
    except ValueError:
        return None


def _from_parts(match: re.Match[str], order: DateOrder) -> datetime | None:
    first, second, third, hour, minute, seconds, half_day = match.groups()
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first.isalpha() or (order == "month first" and second.isdigit()):
        month, day, year = first, second, third
    elif second.isalpha() or order == "day first":
        day, month, year = first, second, third
    else:
        return None
    # 1.2.10 is more likely a version.
    if len(year) == 1 or (len(year) == 2 and "." in match[0][:6] and len(day + month) < 4):
        return None
    # Two digits are read as C's strptime reads them.
    full_year = int(year) if len(year) == 4 else 1969 + (int(year) - 69) % 100
    month_number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    hours = int(hour or 0)
    if half_day:
        hours = hours % 12 + (12 if half_day == "pm" else 0)
    return datetime(full_year, month_number, int(day), hours, int(minute or 0), int(seconds or 0))
