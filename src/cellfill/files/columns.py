"""How each column of a file is written: what its cells mean, and which of them are holes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from cellfill.files.dates import Dates, date_order
from cellfill.files.labels import Labels, clean
from cellfill.files.numbers import Numbers, decimal_mark, take_census
from cellfill.files.reading import FileError, Reading

_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"]
_NEVER_LABELS = ["", "?", ".", "N/A", "n/a", "N.A.", "n.a.", "NaN", "nan", "NULL", "null", "<NA>", r"\N", *_ERRORS]
_SELDOM_LABELS = ["missing", "Missing", "MISSING", "--", "\N{EN DASH}", "\N{EM DASH}"]
_NEVER_NUMBERS = ["na", "-", "..", "...", "??", "none", "nil", "nat", "unknown", "not available", "no data"]
USUAL_HOLES = [spelling.lower() for spelling in _NEVER_LABELS + _SELDOM_LABELS + _NEVER_NUMBERS]
LIKELY_HOLES = [*_NEVER_LABELS, "NA"]  # even among labels
_STACKED_CELLS = 100_000
_ABOVE, _BELOW = "^[>≥]", "^[<≤]"


@dataclass(frozen=True)
class Cells:
    """One column of one block, understood."""

    values: pl.Series  # null for a hole and for an unreadable cell
    holes: pl.Series
    unreadable: pl.Series  # such as "about 5" among numbers; never replaced
    limits: tuple[np.ndarray, np.ndarray] | None = None  # lowest and highest: <0.25 is (NaN, 0.25)

    @property
    def exact(self) -> bool:
        """Whether `values` says all that the cells do."""
        return not self.limits and not self.unreadable.any()

    def slice(self, start: int, length: int) -> "Cells":
        limits = self.limits and (self.limits[0][start : start + length], self.limits[1][start : start + length])
        values, holes, unreadable = (part.slice(start, length) for part in (self.values, self.holes, self.unreadable))
        return Cells(values, holes, unreadable, None if not limits or np.isnan(limits).all() else limits)

    def filter(self, rows: pl.Series) -> "Cells":
        limits = self.limits and (self.limits[0][rows.to_numpy()], self.limits[1][rows.to_numpy()])
        return Cells(self.values.filter(rows), self.holes.filter(rows), self.unreadable.filter(rows), limits)


@dataclass(frozen=True)
class FileColumn:
    name: str
    notation: Numbers | Dates | Labels | None  # None where the file stores typed values
    missing: Sequence[str] = ("",)
    any_case: bool = False

    def read(self, cells: pl.Series) -> Cells:
        codes = pl.Series(self.missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().implode()
        if self.notation is None:
            holes = cells.is_null()
            if cells.dtype.is_numeric():
                holes |= (cells.cast(pl.Float64).is_nan() | cells.cast(pl.Float64).is_in(codes)).fill_null(False)
            return Cells(_without(cells, holes), holes, pl.repeat(False, len(cells), eager=True))
        text = clean(cells)
        holes = _among(text, self.missing, self.any_case).fill_null(False)
        values = self.notation.read(_without(cells if isinstance(self.notation, Labels) else text, holes))
        limits = None
        if isinstance(self.notation, Numbers):
            above, below = (
                text.str.contains(sign).fill_null(False) & values.is_not_null() for sign in (_ABOVE, _BELOW)
            )
            if above.any() or below.any():
                limits = _without(values, ~above).to_numpy(), _without(values, ~below).to_numpy()
            holes |= above | below | values.is_in(codes).fill_null(False)  # -99.0 is the code -99
            values = _without(values, holes)
        return Cells(values, holes, values.is_null() & ~holes & cells.is_not_null(), limits)

    def spell(self, values: pl.Series) -> pl.Series:
        return values if self.notation is None else self.notation.spell(values)


def read_columns(columns: Sequence[FileColumn], block: pl.DataFrame) -> dict[str, Cells]:
    """Columns of numbers written alike are read end to end, since a call to Polars costs as much as 1,000 cells."""
    alike: dict[object, list[FileColumn]] = defaultdict(list)
    for place, column in enumerate(columns):
        if isinstance(column.notation, Numbers):
            batch = place * len(block) // _STACKED_CELLS
            alike[batch, replace(column.notation, least=0, most=0), column.any_case, *column.missing].append(column)
        else:
            alike[place].append(column)
    cells: dict[str, Cells] = {}
    for group in alike.values():
        stacked = group[0].read(pl.concat([block[column.name] for column in group], rechunk=True))
        cells |= {column.name: stacked.slice(at * len(block), len(block)) for at, column in enumerate(group)}
    return {column.name: cells[column.name] for column in columns}


def _without(cells: pl.Series, mask: pl.Series) -> pl.Series:
    return pl.select(pl.when(~mask).then(cells)).to_series() if mask.any() else cells


def _among(text: pl.Series, spellings: Sequence[str], any_case: bool) -> pl.Series:
    """Null where the text is."""
    return (text.str.to_lowercase() if any_case else text).is_in(spellings)


def _missing_labels(text: pl.Series, known: Sequence[str]) -> list[str]:
    """NA is Namibia among countries and North America among regions, and a dash is a result beside a plus."""
    missing = _NEVER_LABELS + _SELDOM_LABELS
    text = pl.concat([text, pl.Series(known, dtype=pl.String)])  # a few new rows may not show what the column holds
    others = text.filter(~text.is_in([*missing, "NA"])).unique()
    codes = len(others) and others.str.contains("^[A-Z]{2}$").mean() > 0.9  # type: ignore[operator]
    if not codes and not others.is_in(["EU", "EMEA", "APAC", "LATAM"]).any():
        missing.append("NA")
    if "+" not in others:
        missing.append("-")
    return [spelling for spelling in missing if not spelling or spelling not in known]


def _mostly(notation: Numbers | Dates, text: pl.Series) -> bool:
    """Whether the cells that the notation cannot read are slips, and not a sign that the column holds labels."""
    if text.str.contains(r"^(0\d+|\d{16,})$").any():  # postcodes and long IDs
        return False
    unreadable = notation.read(text).is_null()
    bands = text.str.contains(f"{_ABOVE}|{_BELOW}")
    exact, slips = text.filter(~unreadable & ~bands), text.filter(unreadable)
    if len(exact) <= len(slips) or exact.n_unique() <= min(text.filter(bands).n_unique(), 4):
        return False
    return len(slips) <= 2 or (exact.n_unique() > 10 and (len(slips) <= 0.05 * len(text) or slips.n_unique() <= 3))


def _declared_missing(reading: Reading, name: str, names: Collection[str]) -> list[str]:
    spellings = []
    for spelling in reading.na:
        column, equals, rest = spelling.rpartition("=")
        if equals and column not in names:
            raise FileError(f"--na {spelling!r} names no column. The columns are: {', '.join(names)}.")
        if not equals or column == name:
            spellings.append(rest)
    return ["", *spellings] if spellings else []


def _only(proofs: Collection[str | None]) -> str | None:
    found = set(proofs) - {None}
    return found.pop() if len(found) == 1 else None


def infer_columns(sample: pl.DataFrame, reading: Reading, mark: str | None, stored: Set[str]) -> Iterator[FileColumn]:
    """`mark` is the decimal mark usual in this kind of file; the `stored` columns' numbers were never typed as text."""
    missing = {name: _declared_missing(reading, name, sample.columns) for name in sample.columns}
    texts = {cells.name: clean(cells) for cells in sample if cells.dtype == pl.String}
    present = {
        name: text.filter(~_among(text, missing[name] or USUAL_HOLES, not missing[name]))
        for name, text in texts.items()
        if reading.kinds.get(name) != "text"
    }
    censuses = {name: take_census(text) for name, text in present.items()}
    wordy = [name for name, text in present.items() if sum(count for _, count in censuses[name]) < len(text)]
    marks = {name: reading.decimal or decimal_mark(present[name], censuses[name]) for name in present.keys() - stored}
    orders = {name: reading.dates or date_order(present[name]) for name in wordy}
    mark, order = _only(marks.values()) or mark, _only(orders.values())

    def notation_of(name: str) -> Numbers | Dates | None:
        text, kind = present[name], reading.kinds.get(name)
        own_mark, own_order = "." if name in stored else marks[name] or mark, orders.get(name) or order
        numbers = Numbers.infer(censuses[name], own_mark or ".") if kind != "date" else None
        dates = Dates.infer(text, own_order or "dmy") if kind != "number" and name in orders else None
        for notation, proof in ((numbers, own_mark), (dates, own_order)):
            if notation and (kind or _mostly(notation, text)):
                if not proof:
                    notation.check_unambiguous(text)
                return notation
        return Numbers(own_mark or ".") if kind == "number" else Dates() if kind else None

    for name in sample.columns:
        if name not in texts:
            yield FileColumn(name, None, missing[name])
        elif name in present and (notation := notation_of(name)):
            yield FileColumn(name, notation, missing[name] or USUAL_HOLES, not missing[name])
        else:
            known = reading.labels.get(name, ())
            spellings = missing[name] or _missing_labels(texts[name], known)
            cells = sample[name].filter(~_among(texts[name], spellings, False))
            yield FileColumn(name, Labels.infer(cells, known, reading.exact_labels), spellings)
