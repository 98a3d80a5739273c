"""What the user should hear about how a file was read."""

import re
from collections.abc import Collection, Iterable, Iterator

import polars as pl

from cellfill.files.columns import LIKELY_HOLES, Cells, FileColumn
from cellfill.files.labels import Labels

_CODES = [-9, -99, -999, -9999]


def _some(items: Collection[object], most: int = 6) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(repr, list(items)[:most])) + rest


class Notes:
    """Seeing the same cells twice, in the sample and in their block, says nothing twice."""

    def __init__(self, notes: Iterable[str]) -> None:
        self._notes = dict.fromkeys(notes)
        self._spellings: set[str] = set()
        self._remarks: set[int] = set()
        self._unreadable: dict[str, str] = {}

    def add(self, note: str) -> None:
        self._notes[note] = None

    def about_columns(self, columns: list[FileColumn], values: pl.DataFrame) -> None:
        for column in columns:
            name, notation, read = column.name, column.notation, values[column.name]
            if isinstance(notation, Labels):
                if notation.merged:
                    self.add(
                        f"In {name!r}, {_some(notation.merged)} counted as another label that differs only by case, "
                        "spaces or a final period (--exact-labels keeps them apart)."
                    )
                labels = read.cast(pl.String)
                for label in labels.filter(labels.is_in(LIKELY_HOLES)).unique().sort():
                    self.add(f"In {name!r}, {label!r} was kept as a label (--na '{name}={label}' makes it a hole).")
            elif (
                read.dtype.is_numeric()
                and (negative := read.filter(read < 0)).n_unique() == 1
                and negative[0] in _CODES
            ):
                self.add(f"In {name!r}, {negative[0]:g} was kept as a number (--na={negative[0]:g} makes it a hole).")

    def about_remarks(self, rows: pl.Series) -> None:
        self._remarks.update(rows)

    def about_cells(self, columns: dict[str, Cells], text: pl.DataFrame, rows: pl.Series) -> None:
        for name, cells in columns.items():
            if cells.holes.any():
                spellings = {str(cell).strip() for cell in text[name].filter(cells.holes).unique() if cell is not None}
                if cells.limits:
                    self.add(f"In {name!r}, cells with < or > were read as holes that lie beyond their limit.")
                    spellings = {spelling for spelling in spellings if not re.match(r"[<>≤≥].*\d", spelling)}
                self._spellings |= spellings - {""}
            if name not in self._unreadable and cells.unreadable.any():
                place = cells.unreadable.arg_true()[0]
                self._unreadable[name] = f"{text[name][place]!r} in row {rows[place]}"

    def __iter__(self) -> Iterator[str]:
        if self._spellings:
            yield f"Read as missing, like empty cells: {_some(sorted(self._spellings), 20)} (--na overrides)."
        yield from self._notes
        if self._remarks:
            yield f"These rows hold no data and stay as they are: {_some(sorted(self._remarks))}."
        for name, example in self._unreadable.items():
            yield f"In {name!r}, cells that could not be read, such as {example}, stay as typed and inform no fill."
