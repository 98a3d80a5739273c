"""Dates held as midnights in a time zone, which daylight saving keeps off any even grid. Values are in seconds."""

from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

DAY = 86_400.0
_DAYS = -719_000, 2_932_000  # since 1970: a little short of the years 1 and 9999, where `datetime` ends


def to_midnights(values: np.ndarray, zone: str, how: Any = np.rint) -> np.ndarray:
    """Round to the zone's midnights. What lies at the calendar's ends, such as a sentinel or an infinity, stays."""
    values, epoch = np.asarray(values, float), datetime(1970, 1, 1, tzinfo=ZoneInfo(zone))
    inside = (values > _DAYS[0] * DAY) & (values < _DAYS[1] * DAY)
    if not inside.any():
        return values
    days = np.unique(np.unique(values[inside] // DAY)[:, None] + np.arange(-1, 3))
    midnights = [(epoch + timedelta(day)).timestamp() for day in days.tolist()]  # such a sum keeps the wall clock
    return np.where(inside, np.interp(how(np.interp(values, midnights, days).round(6)), days, midnights), values)


def all_midnights(values: np.ndarray, zone: str) -> bool:
    try:
        return np.array_equal(to_midnights(values, zone), values)
    except (ZoneInfoNotFoundError, ValueError):  # a fixed offset, or a zone without an IANA name
        return False
