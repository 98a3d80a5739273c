"""Where the table lies in a sheet or a text file: below any title, above any totals and footnotes."""

import re
from collections.abc import Sequence
from statistics import median_low

import polars as pl

from cellfill.files.reading import FileError

HEAD = 200  # rows searched for the header
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|average|mean):?")
_STATISTIC = re.compile(r"(?i)(median|min(imum)?|max(imum)?|s\.?d\.?|std(ev)?\.?|count|n):?")  # or a name, if alone
REMARK = r"(?i)^\s*(#+\s|[*†]+\s?[a-z]|(sources?|notes?):)"
Row = Sequence[str | None]


def _used(row: Row) -> list[int]:
    return [place for place, cell in enumerate(row) if cell and cell.strip()]


def find_header(head: Sequence[Row], declared: int | None) -> int:
    """The header's row, counted from 1."""
    used = {number: places for number, row in enumerate(head, 1) if (places := _used(row))}
    if not used:
        raise FileError("The file is empty.")
    if declared is not None:
        if declared and declared not in used:
            raise FileError(f"Row {declared} is empty, so it cannot be the header. Check --header.")
        return declared
    wide = [places for places in used.values() if len(places) > 1] or list(used.values())
    left, right = min(places[0] for places in wide), median_low(places[-1] for places in wide)
    for number, places in used.items():
        named = len(places) + (places[0] == left + 1)  # an index column has no name
        if 2 * named > right - left + 1 and (named > 2 or places[-1] >= right):
            _check_names([str(head[number - 1][place]).strip() for place in places], number)
            return number
    return min(used)


def _check_names(cells: list[str], number: int) -> None:
    """Years, wavelengths and 0, 1, 2 can name columns, but those come in order."""
    values = [float(cell.replace(",", ".")) for cell in cells if _NUMBER.fullmatch(cell)]
    if 2 * len(values) >= len(cells) and values not in (sorted(set(values)), sorted(set(values), reverse=True)):
        raise FileError(
            f"Row {number} looks like data, not column names. "
            f"Pass --header 0 if the file has no names, or --header {number} if that row holds them."
        )


def unnamed(place: int) -> str:
    return f"column {place + 1}"


def column_names(header: Row) -> list[str]:
    names: dict[str, None] = {}
    for place, cell in enumerate(header):
        name = stem = re.sub(r"^(\*|\^.*\$)$", r"[\1]", (cell or "").strip()) or unnamed(place)  # patterns to Polars
        copy = 1
        while name in names:
            copy += 1
            name = f"{stem} ({copy})"
        names[name] = None
    return list(names)


def title_note(head: Sequence[Row], header: int) -> list[str]:
    if any(_used(row) for row in head[: max(header - 1, 0)]):
        return [f"Row {header} was taken as the header; the rows above it stay as they are (--header overrides)."]
    return []


def find_footer(tail: dict[int, Row], sample: pl.DataFrame) -> int | None:
    """The first row of the totals and footnotes among the last rows that are not empty, given by number."""
    footer, earliest = None, min(tail, default=0)
    for number, row in reversed(tail.items()):
        places = _used(row)
        first = str(row[places[0]]).strip()
        lone, remark = len(places) == 1 and len(row) > 1, re.match(REMARK, first)
        apart = number > earliest and number - 1 not in tail
        once = (sample.to_series(places[0]) == row[places[0]]).sum() <= 1  # else a label
        total, statistic = once and _TOTAL.fullmatch(first), once and _STATISTIC.fullmatch(first)
        if total or (apart and (remark or (lone and " " in first))):
            footer = number
        elif not (lone or remark or statistic):
            break
    return footer
