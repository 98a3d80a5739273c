"""What every kind of file gives and takes: blocks of rows out, the same blocks with fills back in."""

from collections.abc import Callable, Iterator, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Block:
    start: int  # the number of its first row, as a spreadsheet would show it
    cells: pl.DataFrame  # among text, "" is an empty cell and null is a place that must not be filled
    raw: Any = None  # whatever the source needs to write the block back


@dataclass(frozen=True)
class Fill:
    """The fills of one column of a block."""

    places: pl.Series  # rows of the block
    values: pl.Series
    spelled: pl.Series  # as the column writes them

    def spread(self, fills: pl.Series, rows: int) -> pl.Series:
        """`values` or `spelled` on the block's rows, with nulls between."""
        order = np.full(rows, np.nan)
        order[self.places] = np.arange(len(fills))
        return fills.gather(pl.Series(order, nan_to_null=True).cast(pl.UInt32))


Write = Callable[[Block, dict[str, Fill]], None]


class Source(Protocol):
    format: str  # "csv", "tsv", "parquet" or "xlsx"
    names: list[str]
    row_bytes: int  # roughly
    notes: list[str]  # decisions that the user should hear of
    mark: str | None  # the decimal mark to assume when the cells prove none
    stored: Set[str]  # columns whose text stands for typed values

    def blocks(self, rows: int) -> Iterator[Block]: ...

    def rewrite(self, path: Path) -> AbstractContextManager[Write]:
        """Write a copy of the file. Every block must be passed, in order."""
