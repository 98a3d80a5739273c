"""Dates and times as people type them."""

import re
from dataclasses import dataclass
from datetime import datetime
from itertools import product

import polars as pl

from cellfill.files.reading import FileError

_LOOKS = r"(?i)^(\d{1,4}[-/. ]+(\d{1,2}|[a-z]{3,9})\b|[a-z]{3,9}[ -]\d{1,4}\b|\d{1,2}:\d\d)"
_YEARS = {"%Y": r"\d{4}", "%y": r"\d\d"}
_NUMBER, _NAME = r"\d\d?", "[A-Za-z]"
_PARTS = {**_YEARS, "%m": _NUMBER, "%d": _NUMBER, "%b": _NAME + "{3}", "%B": _NAME + "{3,9}", ".": r"\."}
_DAYS = [
    *(f"%Y{s}%m{s}%d" for s in "-/."),
    *(f"%d{s}%m{s}{year}" for s in "/-." for year in _YEARS),
    *(f"%m{s}%d{s}{year}" for s in "/-" for year in _YEARS),
    *(f"%d{s}{month}{s}{year}" for s in (" ", "-") for month in ("%b", "%B") for year in _YEARS),
    *(f"{month} %d{comma} %Y" for month in ("%b", "%B") for comma in (",", "")),
    *("%Y-%m", "%b %Y", "%B %Y"),
]
_CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p"]
_ZONES = ["", "Z", " UTC", "%:z", "%#z"]  # the last reads +01
_TIMES = ["", *(gap + clock + zone for gap in " T" for clock in _CLOCKS for zone in _ZONES)]


def _starts(cells: pl.Series, day: str) -> pl.Series:
    """Parsers take 01/02/03 for the year 1, so the width of each part is checked first."""
    for part, pattern in _PARTS.items():
        day = day.replace(part, pattern)
    return cells.str.contains(f"^{day}($|[ T])").fill_null(False)


def _parse(cells: pl.Series, day: str, time: str) -> pl.Series:
    if not day:
        return cells.str.to_time(time, strict=False)
    cells = cells.set(~_starts(cells, day), None)
    return cells.str.to_datetime(day + time, time_unit="us", strict=False).dt.replace_time_zone(None)


def _patterns(cells: pl.Series, order: str) -> list[tuple[str, str]]:
    """Patterns that together read all they can of the cells, the commonest first."""
    cells = cells.drop_nulls()
    if 2 * cells.head(100).str.contains(_LOOKS).sum() <= len(cells.head(100)):
        return []
    other_order = "%d[-/]%m" if order == "mdy" else "%m"
    days = [day for day in _DAYS if not re.match(other_order, day) and _starts(cells, day).any()]
    candidates = list(product(days, _TIMES)) or [("", clock) for clock in _CLOCKS]
    left, found = cells.unique().sort(), []
    left = left.gather_every(len(left) // 2000 + 1)
    for pattern in sorted(candidates, key=lambda pattern: -_parse(left, *pattern).count()):
        if (read := _parse(left, *pattern)).count():
            found.append(pattern)
            left = left.filter(read.is_null())
    return found


def date_order(cells: pl.Series) -> str | None:
    """The order of day and month that the cells prove, if they prove one."""
    late, either = r"(1[3-9]|2\d|3[01])[-/]", r"(0?\d|1[012])[-/]"
    day, month = (
        cells.str.contains(rf"^{start}(\d\d|\d{{4}})($|[ T])").any() for start in (late + either, either + late)
    )
    if day and month:
        raise FileError(
            f"Column {cells.name!r} has dates with the day first and dates with the month first. "
            "Pass --dates dmy or --dates mdy to read one kind and keep the other as typed."
        )
    return "dmy" if day else "mdy" if month else None


@dataclass(frozen=True)
class Dates:
    patterns: tuple[tuple[str, str], ...] = (("%Y-%m-%d", ""),)
    spelling: str | None = None  # for a column with no date to follow

    @classmethod
    def infer(cls, cells: pl.Series, order: str) -> "Dates | None":
        if not (patterns := _patterns(cells, order)):
            return None
        some = cells.drop_nulls().head(1000)
        values, spelling = _parse(some, *patterns[0]), "".join(patterns[0])
        paddings = [re.sub(f"%(?=[{bare}])", "%-", spelling) for bare in ("_", "d", "dm", "HI", "dHI", "dmHI")]
        ways = dict.fromkeys(way.replace("%.f", f"%.{digits}f") for way in paddings for digits in ("", 3, 6, 9))
        return cls(tuple(patterns), max(ways, key=lambda way: (cls(spelling=way).spell(values) == some).sum()))

    def check_unambiguous(self, cells: pl.Series) -> None:
        """For a file that proves no order of day and month."""
        doubtful = cells.filter(cells.str.contains(r"^\d\d?[-/]\d\d?[-/]\d\d"))
        if len(doubtful):
            raise FileError(
                f"Column {cells.name!r} has dates like {doubtful[0]!r}, and none shows whether the day or the month "
                "comes first. Pass --dates dmy or --dates mdy."
            )

    def read(self, cells: pl.Series) -> pl.Series:
        values = pl.select(pl.coalesce(_parse(cells, *pattern) for pattern in self.patterns)).to_series()
        return values if any(time for _, time in self.patterns) else values.dt.date()

    def spell(self, values: pl.Series) -> pl.Series:
        if self.spelling is None:
            return values.dt.to_string().str.replace(r"\.0+$", "")
        return values.dt.to_string(self.spelling.replace("%:z", "+00:00").replace("%#z", "+00"))  # read as UTC

    def __str__(self) -> str:
        return self.spell(pl.Series([datetime(2024, 1, 31, 13, 5)]))[0]
