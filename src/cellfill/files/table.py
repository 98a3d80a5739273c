"""A file as a typed table: read once for a sample of all its rows, and again, block by block, to be filled."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cellfill.files.columns import Cells, infer_columns, read_columns
from cellfill.files.compression import CODECS
from cellfill.files.export import export, format_of
from cellfill.files.labels import Labels
from cellfill.files.layout import REMARK, Row, find_footer, unnamed
from cellfill.files.notes import Notes
from cellfill.files.reading import FileError, Reading
from cellfill.files.source import Block, Fill, Source

_CELLS, _CELL_BYTES = 3_000_000, 10  # in the sample and in a block; longer cells count as several
_LEAST_ROWS = 2_000
_TAIL = 20  # rows searched for totals and footnotes


@dataclass(frozen=True)
class Part:
    """The data rows of a block: not its empty rows, remarks or totals."""

    block: Block
    places: pl.Series  # of the data rows in the block
    cells: dict[str, Cells]

    @property
    def values(self) -> pl.DataFrame:
        return pl.DataFrame({name: cells.values for name, cells in self.cells.items()})

    @property
    def limits(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For columns with cells like <0.25, each row's lowest and highest possible value, or NaN."""
        return {name: cells.limits for name, cells in self.cells.items() if cells.limits}

    def record(self, filled: pl.DataFrame) -> pl.DataFrame:
        """Which cells a filled copy of `values` changes in the file."""
        present = filled.fill_nan(None).select(pl.all().is_not_null())
        return pl.DataFrame({name: cells.holes & present[name] for name, cells in self.cells.items()})


class FileTable:
    def __init__(self, source: Source, reading: Reading, named: str | None) -> None:
        self._source, self._named = source, named
        self._loose = source.format != "parquet"  # laid out by people, so not every row is data
        self._block_rows = max(_CELLS // max(len(source.names), source.row_bytes // _CELL_BYTES, 1), _LEAST_ROWS)
        self.notes = Notes(source.notes)
        cells, numbers = self._survey(reading.sample_rows or self._block_rows)
        margins = [c.name for at, c in enumerate(cells) if c.name == unnamed(at) and _empty(c.to_frame()).all()]
        self.columns = list(infer_columns(cells.drop(margins), reading, source.mark, source.stored))
        self.first = self._understand(Block(0, cells), numbers)
        self.sample = self.first.values
        self.rows -= len(cells) - len(self.sample)
        self.notes.about_columns(self.columns, self.sample)
        if len(self.sample) < self.rows:
            self.notes.add(f"{len(self.sample):,} rows drawn from the whole file stand for all {self.rows:,}.")

    def _survey(self, size: int) -> tuple[pl.DataFrame, pl.Series]:
        """A uniform sample of the rows that are not empty, and their numbers: those that draw the smallest keys."""
        rng = np.random.default_rng(0)
        sample, numbers, keys = pl.DataFrame(), np.empty(0, int), np.empty(0)
        tail: dict[int, Row] = {}
        self.rows = 0
        for block in self._source.blocks(self._block_rows):
            places = (~_empty(block.cells)).arg_true().to_numpy() if self._loose else np.arange(len(block.cells))
            if self._loose:
                tail |= {block.start + int(place): block.cells.row(int(place)) for place in places[-_TAIL:]}
                tail = dict(list(tail.items())[-_TAIL:])
            self.rows += len(places)
            keys = np.concatenate([keys, rng.random(len(places))])
            kept = np.sort(np.argsort(keys)[:size])
            old, new = kept[kept < len(sample)], places[kept[kept >= len(sample)] - len(sample)]
            sample = pl.concat([sample[old], _compact(block.cells[new])]) if len(old) else _compact(block.cells[new])
            numbers, keys = np.concatenate([numbers[old], block.start + new.astype(int)]), keys[kept]
        self._end = find_footer(tail, sample)
        if self._end is not None:
            self.notes.add(f"The rows from {self._end} on look like totals or footnotes and stay as they are.")
            self.rows -= sum(number >= self._end for number in tail)
            sample, numbers = sample.filter(numbers < self._end), numbers[numbers < self._end]
        if sample.is_empty():
            raise FileError("The file has column names but no rows.")
        return sample, pl.Series(numbers)

    def _understand(self, block: Block, numbers: pl.Series) -> Part:
        cells = read_columns(self.columns, block.cells)
        data = pl.repeat(True, len(numbers), eager=True)
        if self._loose:
            data = ~_empty(block.cells) & (numbers < (self._end or np.inf))
            remarks = data & self._remarks(block.cells, cells)
            self.notes.about_remarks(numbers.filter(remarks))
            data &= ~remarks
        if not data.all():
            cells = {name: column.filter(data) for name, column in cells.items()}
        self.notes.about_cells(cells, block.cells.filter(data), numbers.filter(data))
        return Part(block, data.arg_true(), cells)

    def _remarks(self, text: pl.DataFrame, cells: dict[str, Cells]) -> pl.Series:
        """Comments, rows of units and repeated headers: no value, but words or dashes, where values belong."""
        typed = {c.name: cells[c.name] for c in self.columns if not isinstance(c.notation, Labels)}
        comments = _count(text.select(pl.all().is_null())) >= max(text.width - 1, 1)
        valueless = _count(pl.DataFrame({n: c.values for n, c in typed.items()}).select(pl.all().is_not_null())) == 0
        if not np.any(valueless):
            return pl.Series(comments)
        words = _count(column.unreadable for column in typed.values())
        used = _count(text.select(pl.all().str.strip_chars(" -").fill_null("") != ""))
        marked = text[self.columns[0].name].str.contains(REMARK).fill_null(False).to_numpy()
        return pl.Series(comments | (valueless & ((words > 1) | (words == used) | marked)))

    def parts(self) -> Iterator[Part]:
        for block in self._source.blocks(self._block_rows):
            yield self._understand(block, pl.int_range(block.start, block.start + len(block.cells), eager=True))

    def value(self, name: str, text: str) -> Any:
        """What `text` would mean as a cell of the named column, or None."""
        column, cells = next(column for column in self.columns if column.name == name), pl.Series([text])
        if column.notation is None and self.sample[name].dtype == pl.Boolean:
            return {"true": True, "false": False}.get(text.lower())
        if column.notation is None:
            return cells.cast(self.sample[name].dtype, strict=False)[0]
        return column.read(cells).values[0]

    def format_for(self, path: Path) -> str:
        """A file named like the input, or with no known extension, is a copy of it in the same dialect."""
        wanted, own = format_of(path), self._source.format
        if wanted is None and path.suffix.lower() in ("", ".txt", *CODECS) and own not in ("csv", "tsv"):
            return "csv"
        return own if wanted in (None, self._named) else wanted

    @contextmanager
    def writer(self, path: Path) -> Iterator[Callable[[Part, pl.DataFrame], None]]:
        """Takes each of `parts()` in turn, with a filled copy of its values."""
        format = self.format_for(path)
        if format == self._source.format:
            with self._source.rewrite(path) as write:
                yield lambda part, filled: write(part.block, self._fills(part, filled))
        else:
            self.notes.add(f"The {format} file holds the table alone, without any titles, remarks or other sheets.")
            with export(path, format) as append:
                yield lambda part, filled: append(self._plain(part, filled, typed=format in ("parquet", "xlsx")))

    def _fills(self, part: Part, filled: pl.DataFrame) -> dict[str, Fill]:
        fills = {}
        for column, changed in zip(self.columns, part.record(filled), strict=True):
            if changed.any():
                values = filled[column.name].filter(changed)
                fills[column.name] = Fill(part.places.filter(changed), values, column.spell(values))
        return fills

    def _plain(self, part: Part, filled: pl.DataFrame, typed: bool) -> pl.DataFrame:
        """The data rows for another format. Numbers and dates take their types there, unless a cell would be lost."""
        fills, plain = self._fills(part, filled), {}
        for column in self.columns:
            name, cells, first = column.name, part.cells[column.name], self.first.cells[column.name]
            old, fill = part.block.cells[name], fills.get(name)
            if typed and column.notation and not isinstance(column.notation, Labels) and first.exact:
                if not cells.exact:
                    raise FileError(f"Column {name!r} has text among its values. Write it in the input's own format.")
                old, new = cells.values, fill.values if fill else None
            else:
                old, new = old.gather(part.places), fill.spelled if fill else None
                if typed and isinstance(column.notation, Labels):
                    old = old.set(cells.holes, None)
            if fill and new is not None:
                new = fill.spread(new, len(part.block.cells)).gather(part.places).cast(old.dtype)
                old = pl.select(pl.coalesce(new, old)).to_series()
            plain[name] = old
        return pl.DataFrame(plain)


def _empty(cells: pl.DataFrame) -> pl.Series:
    if any(dtype != pl.String for dtype in cells.dtypes):
        return pl.repeat(False, len(cells), eager=True)
    return cells.select(pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")).to_series()


def _compact(cells: pl.DataFrame) -> pl.DataFrame:
    """A copy of the text, since a few rows of a block would otherwise keep all of its text in memory."""
    return cells.with_columns(pl.col(pl.String) + "")


def _count(masks: Iterable[pl.Series]) -> np.ndarray:
    return np.asarray(sum(mask.to_numpy() for mask in masks))
