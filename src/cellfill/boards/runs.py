"""Cut complete tables into runs: one fold of one table under one mask."""

import itertools
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import narwhals as nw
import numpy as np
import polars as pl

from cellfill.boards.ampute import as_matrix
from cellfill.boards.masks import make_mask, mechanism_named

FOLDS = (0, 1, 2, 3, 4)
RATES = (5, 10, 20)
BOARD_MECHANISMS = ("MCAR", "MAR", "MNAR")
KEYS = ("table", "mechanism", "rate", "fold")


@dataclass(frozen=True)
class Table:
    name: str
    values: np.ndarray  # rows x columns, without the target
    categorical: np.ndarray  # bool by column: the values are codes of labels
    target: np.ndarray | None = None


@dataclass(frozen=True)
class Run:
    table: Table
    mechanism: str
    rate: int  # percent
    fold: int
    hidden: np.ndarray  # bool, rows x columns
    in_test: np.ndarray  # bool by row

    @property
    def key(self) -> tuple[str, str, int, int]:
        return self.table.name, self.mechanism, self.rate, self.fold

    @property
    def digest(self) -> str:
        """Changes with the table, the mask or the fold, so that runs on other cells are never mixed with these."""
        parts = self.table.values, self.hidden, self.in_test
        return f"x{zlib.crc32(b''.join(part.tobytes() for part in parts)):08x}"

    def masked(self) -> tuple[np.ndarray, np.ndarray]:
        """All that an imputer may see: the training and the test rows, with holes."""
        values = np.where(self.hidden, np.nan, self.table.values)
        return values[~self.in_test], values[self.in_test]

    def learnable(self) -> np.ndarray:
        """The columns that keep a known training cell. No imputer is shown the others, or scored on them."""
        return ~np.isnan(self.masked()[0]).all(axis=0)

    def scored(self) -> np.ndarray:
        """The cells of the test rows that count."""
        return self.hidden[self.in_test] & self.learnable()


def read_tables(folder: Path, names: Sequence[str] = ()) -> list[Table]:
    """The CSV files of a folder, or those named. Text columns are labels; a `target` column is set aside."""
    paths = [folder / f"{name}.csv" for name in names] or sorted(folder.glob("*.csv"))
    if not paths:
        raise ValueError(f"No CSV files in {folder}.")
    return [_read_table(path) for path in paths]


def _read_table(path: Path) -> Table:
    try:
        frame = pl.read_csv(path, infer_schema_length=None, null_values=["NA", "nan"], glob=False)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{path} is not a plain CSV file: {str(error).splitlines()[0]}") from error
    values, categorical = as_matrix(nw.from_native(frame, eager_only=True))
    if incomplete := list(itertools.compress(frame.columns, ~np.isfinite(values).all(axis=0))):
        raise ValueError(
            f"{path} has holes or infinities in {', '.join(incomplete)}. A board takes complete tables; "
            "`cellfill compare` takes an incomplete one."
        )
    feature = np.array(frame.columns) != "target"
    if len(values) < len(FOLDS) or feature.sum() < 2:
        raise ValueError(f"{path} needs at least {len(FOLDS)} rows and two comma-separated columns besides `target`.")
    target = None if feature.all() else values[:, ~feature].ravel()
    return Table(path.stem, values[:, feature], categorical[feature], target)


def make_runs(
    table: Table,
    mechanisms: Sequence[str] = BOARD_MECHANISMS,
    rates: Sequence[int] = RATES,
    folds: Sequence[int] = FOLDS,
    masks: Path | None = None,
    seed: int = 0,
) -> Iterator[Run]:
    """Runs on the masks frozen in a folder, or on new ones. A mask that hides no test cell makes no run."""
    if unknown := set(folds) - set(FOLDS):
        raise ValueError(f"Folds are numbered 0 to {FOLDS[-1]}, not {min(unknown)}.")
    if not all(0 < rate < 100 for rate in rates):
        raise ValueError("Rates are percentages from 1 to 99.")
    frozen = _read_masks(masks / f"{table.name}.npz", table) if masks else {}
    fold_of_row = frozen["fold"] if masks else _deal(table)
    for mechanism, rate, fold in dict.fromkeys(itertools.product(map(mechanism_named, mechanisms), rates, folds)):
        if not masks:
            rng = np.random.default_rng([seed, zlib.crc32(f"{table.name} {mechanism}".encode()), rate, fold])
            hidden = make_mask(table.values, mechanism, rate / 100, rng)
        elif f"{mechanism}_{rate}" in frozen:
            hidden = frozen[f"{mechanism}_{rate}"][fold]
        else:
            raise ValueError(f"{masks} has no {mechanism} mask at {rate}% for {table.name}, only {', '.join(frozen)}.")
        run = Run(table, mechanism, rate, fold, hidden, fold_of_row == fold)
        if run.scored().any():
            yield run


def _read_masks(path: Path, table: Table) -> dict[str, np.ndarray]:
    if not zipfile.is_zipfile(path):
        raise ValueError(f"The masks of {table.name} should be in {path}, which is absent or not a NumPy archive.")
    with np.load(path) as file:
        frozen = dict(file)
    shape = (len(FOLDS), *table.values.shape)
    if "fold" not in frozen or any(mask.shape != shape for name, mask in frozen.items() if name != "fold"):
        raise ValueError(f"{path} does not fit its table: expected `fold` and masks of shape {shape}.")
    return frozen


def _deal(table: Table) -> np.ndarray:
    """Each row's fold. Dealing the rows out in the target's order makes the folds stratified."""
    rows = np.arange(len(table.values))
    return (rows if table.target is None else np.argsort(np.argsort(table.target, kind="stable"))) % len(FOLDS)
