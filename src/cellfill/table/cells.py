"""One column's cells as floats, whichever library holds them, and floats back as Python values."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)

FAMILIES = {
    "float": "numbers",
    "integer": "numbers",
    "decimal": "numbers",
    "boolean": "numbers",
    "date": "dates",
    "datetime": "dates",
    "instant": "dates",  # a datetime with a time zone
    "time": "times",
    "duration": "durations",
    "string": "labels",
    "category": "labels",
    "ordered": "labels",
    "other": "values of another type",
    "null": "nothing",
}
"""Each way to store a column, and what it holds. Storages of one family can stand in for one another."""

_OBJECTS: list[tuple[Any, str]] = [
    (bool, "boolean"),
    (Integral, "integer"),
    (Real, "float"),
    (Decimal, "decimal"),
    (datetime, "datetime"),
    (date, "date"),
    (time, "time"),
    (timedelta, "duration"),
    (str | Real, "string"),
]


@dataclass(frozen=True)
class Cells:
    """`values` are numbers, seconds, or positions in `labels`. NaN is a hole."""

    storage: str
    values: np.ndarray
    labels: list[Any] | None = None
    zone: str = ""  # of instants, if it has a name


def from_array(array: np.ndarray, as_labels: bool) -> Cells:
    """Read a NumPy column."""
    kind = array.dtype.kind
    if kind in "mM":
        seconds = (array - np.zeros((), array.dtype)) / np.timedelta64(1, "s")
        return Cells("duration" if kind == "m" else "datetime", seconds)
    if kind in "fiub" and not as_labels:
        return Cells({"f": "float", "b": "boolean"}.get(kind, "integer"), array.astype(float, copy=False))
    return from_objects(array.tolist(), as_labels)


def from_objects(objects: Sequence[Any], as_labels: bool) -> Cells:
    """Read a column of Python values, where None and NaN are holes."""
    try:
        distinct = [value for value in dict.fromkeys(objects) if not _is_hole(value)]
    except TypeError:  # lists and the like
        return Cells("other", np.array([np.nan if _is_hole(value) else 0.0 for value in objects]))
    code = dict(zip(distinct, range(len(distinct)), strict=True)).get
    return from_codes(np.array([code(value, -1) for value in objects], dtype=int), distinct, as_labels)


def from_codes(codes: np.ndarray, distinct: list[Any], as_labels: bool, storage: str | None = None) -> Cells:
    """Read a column given as positions in `distinct`, with -1 for a hole."""
    distinct = [value.item() if isinstance(value, np.generic) else value for value in distinct]
    storage = storage or _storage_of(distinct)
    if FAMILIES[storage] == "labels" or storage == "other" or (as_labels and FAMILIES[storage] == "numbers"):
        return Cells(storage, np.where(codes < 0, np.nan, codes), [plain(value) for value in distinct])
    return Cells(storage, np.array([*map(as_number, distinct), np.nan])[codes])


def plain(label: Any) -> Any:
    """A label as a value that JSON can hold. Labels align by this name."""
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)


def as_number(value: Any) -> float:
    """A number as it is, and a date, time or duration in seconds."""
    match value:
        case datetime():
            return (value - (_UTC_EPOCH if value.tzinfo else _EPOCH)).total_seconds()
        case date():
            return (value - _EPOCH.date()).total_seconds()
        case time():
            return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
        case timedelta():
            return value.total_seconds()
    return float(value)


def from_number(number: float, storage: str) -> Any:
    """The inverse of `as_number`."""
    if FAMILIES[storage] not in ("dates", "times", "durations"):
        return Decimal(repr(number)) if storage == "decimal" else number
    elapsed = timedelta(seconds=number)
    if storage == "duration":
        return elapsed
    moment = (_UTC_EPOCH if storage == "instant" else _EPOCH) + elapsed
    return moment.date() if storage == "date" else moment.time() if storage == "time" else moment


def _is_hole(value: Any) -> bool:
    if value is None or type(value).__name__ == "NAType":
        return True
    return isinstance(unequal := value != value, bool | np.bool_) and bool(unequal)  # NaN and NaT; not an array


def _storage_of(distinct: list[Any]) -> str:
    types = set(map(type, distinct))
    if not types:
        return "null"
    storage = next((name for base, name in _OBJECTS if all(issubclass(t, base) for t in types)), "other")
    return "instant" if storage == "datetime" and distinct[0].tzinfo else storage
