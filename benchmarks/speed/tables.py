"""Generated tables. The columns depend only on the width, so a table can be compared with a longer one."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

CAP_MB = 1_500
_NOTE_BYTES = 4_600


@dataclass(frozen=True)
class Table:
    rows: int
    columns: int
    holes: float = 0.1
    mixed: bool = False  # non-linear, with counts, flags and labels; otherwise linear in ten factors
    scored_rows: int = 20_000

    def scaled(self, scale: float) -> "Table":
        columns = self.columns if self.columns <= 30 else max(int(self.columns * scale), 30)
        return replace(self, rows=max(int(self.rows * scale), 100), columns=columns)

    def __str__(self) -> str:
        return f"{self.rows:,} x {self.columns:,}"

    @property
    def categorical(self) -> np.ndarray:
        return (np.arange(self.columns) % 6 >= 4) & self.mixed

    def truth(self, rows: int) -> np.ndarray:
        """The first rows, which are the same however many are asked for."""
        fixed, factors, noise = map(np.random.default_rng, (1, 2, 3))
        rank = 4 if self.mixed else 10
        latent = factors.normal(size=(rows, rank))
        values = latent @ fixed.normal(size=(rank, self.columns)) / rank**0.5
        other = latent @ fixed.normal(size=(rank, self.columns)) / rank**0.5 if self.mixed else values
        if self.mixed:
            values = np.where(np.arange(self.columns) % 6 == 1, values * other, values)
            values = np.where(np.arange(self.columns) % 6 == 2, np.sin(2 * values) + abs(other), values)
        values += noise.normal(0, 0.3, values.shape)
        if self.mixed:
            values[:, 3::6] = np.exp(1 + values[:, 3::6] / 2).round()
            values[:, 4::6] = values[:, 4::6] > 0
            values[:, 5::6] = 2 * (values[:, 5::6] > 0) + (other[:, 5::6] > 0)
        return values.round(3)

    def hidden(self, rows: int) -> np.ndarray:
        return np.random.default_rng(4).random((rows, self.columns)) < self.holes

    def values(self) -> np.ndarray:
        values = self.truth(self.rows)
        values[self.hidden(self.rows)] = np.nan
        return values

    def frame(self, values: np.ndarray) -> pl.DataFrame:
        """With label codes as text."""
        frame = pl.DataFrame(values, orient="row", nan_to_null=True)
        codes = pl.nth(np.flatnonzero(self.categorical).tolist())
        return frame.with_columns(("c" + codes.cast(int).cast(str)).name.keep())

    def error(self, filled: np.ndarray | pl.DataFrame) -> float:
        """The mean over columns of RMSE over standard deviation, or for labels of error rate over the mode's."""
        rows = min(self.rows, self.scored_rows)
        truth, hidden, filled = self.truth(rows), self.hidden(rows), filled[:rows]
        if isinstance(filled, pl.DataFrame):
            filled = filled.with_columns(pl.col(pl.String).str.strip_prefix("c")).cast(pl.Float64).to_numpy()
        errors = []
        for true, fills, holes, labels in zip(truth.T, filled.T, hidden.T, self.categorical, strict=True):
            if labels:
                errors.append((fills != true)[holes].mean() / (1 - np.bincount(true.astype(int)).max() / rows))
            elif holes.any():
                errors.append(np.sqrt(((fills - true)[holes] ** 2).mean()) / true.std())
        return float(np.mean(errors))

    def write_long(self, path: Path) -> None:
        """With a long note on every row, so that the file is several times the memory cap."""
        import pyarrow.parquet as pq

        frame = self.frame(self.values()).with_row_index()
        note = pl.col("index").cast(pl.String).str.pad_end(_NOTE_BYTES, "x")
        parts = (part.with_columns(note=note).drop("index") for part in frame.iter_slices(20_000))
        if path.suffix == ".csv":
            with path.open("wb") as file:
                for part in parts:
                    part.write_csv(file, include_header=not file.tell())
        else:
            first = next(parts).to_arrow()
            with pq.ParquetWriter(path, first.schema, compression="none") as writer:
                writer.write_table(first)
                for part in parts:
                    writer.write_table(part.to_arrow())
