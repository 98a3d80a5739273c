"""Read the columns of any table, and write fills into a copy that keeps its type, dtypes and index.

Narwhals reads data frames. Writing is native, since only each library's own calls keep all its dtypes as they were.
"""

import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from cellfill.table.cells import Cells, from_array, from_codes, from_objects, plain

MAX_COLUMNS = 20_000
MAX_CELLS = 200_000_000

_INTEGERS = {name: np.iinfo(name) for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")}


@dataclass(frozen=True)
class Patch:
    """New values for some rows of one column."""

    rows: np.ndarray
    values: np.ndarray | list[Any]  # floats, or Python values
    retype: bool = False  # the column is all holes, under a dtype that cannot hold these values


class Frame(ABC):
    native: Any
    names: list[str]
    named = True  # whether the names are the user's own

    def __len__(self) -> int:
        return len(self.native)

    @abstractmethod
    def read(self, column: int, as_labels: bool = False) -> Cells:
        """The column's cells. With `as_labels`, numbers are read as labels too."""

    @abstractmethod
    def write(self, patches: Mapping[int, Patch], extra: Mapping[str, np.ndarray]) -> Any:
        """A patched copy of the table, with the `extra` columns after its own."""

    @abstractmethod
    def beside(self, columns: Mapping[Any, np.ndarray]) -> Any:
        """Another table of the same library and index."""


def wrap(table: Any) -> Frame:
    """The frame for a table of any library. Refuses what is not a table, or is past the size limits."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(table, pandas.DataFrame):
        frame: Frame = PandasFrame(table)
    elif type(table).__module__.partition(".")[0] in ("polars", "pyarrow"):
        frame = NarwhalsFrame(table)
    elif hasattr(table, "npartitions"):
        raise TypeError("This needs a table in memory. Call it on each part of a Dask frame with map_partitions.")
    else:
        frame = ArrayFrame(table)
    if len(set(frame.names)) < len(frame.names):
        raise ValueError(f"More than one column is called {Counter(frame.names).most_common(1)[0][0]!r}. Rename them.")
    return frame


def _check_size(rows: int, width: int) -> None:
    """Each frame calls this before it copies or lists anything."""
    if not width:
        raise ValueError(f"The table has 0 feature(s) (shape=({rows}, 0)) while a minimum of 1 is required.")
    if width > MAX_COLUMNS:
        raise ValueError(f"The table has {width:,} columns; the limit is {MAX_COLUMNS:,}. Is it transposed?")
    if rows * width > MAX_CELLS:
        raise ValueError(
            f"The table has {rows * width:,} cells; the limit in memory is {MAX_CELLS:,}. Fit on a sample of rows and "
            "transform the rest in parts, as the command line and Dask frames do."
        )


def spell(name: Any) -> str:
    """The text that stands for a column's name, which in pandas may be a number or a tuple."""
    return str(tuple(map(plain, name))) if isinstance(name, tuple) else str(name)


class ArrayFrame(Frame):
    named = False

    def __init__(self, table: Any) -> None:
        if hasattr(table, "nnz"):
            raise TypeError("A sparse matrix is not supported, since its empty cells are zeros. Pass a dense array.")
        self.masked = isinstance(table, np.ma.MaskedArray)
        array = table if self.masked else np.asarray(table)
        if array.ndim != 2:
            raise ValueError(
                f"Expected a table of rows and columns, but this {type(table).__name__} has {array.ndim} dimension(s). "
                "Reshape your data as a pandas, Polars or Arrow table, or a 2D array."
            )
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported.")
        _check_size(*array.shape)
        if array.dtype.kind == "U":  # else NumPy spells the holes in a list of mixed rows "nan", and cuts long fills
            array = array.astype(object) if self.masked else np.asarray(table, dtype=object)
        self.native, self.names = array, [f"x{j}" for j in range(array.shape[1])]

    def read(self, column: int, as_labels: bool = False) -> Cells:
        array = self.native[:, column]
        cells = from_array(np.asarray(array), as_labels)
        return replace(cells, values=np.where(array.mask, np.nan, cells.values)) if self.masked else cells

    def write(self, patches: Mapping[int, Patch], extra: Mapping[str, np.ndarray]) -> Any:
        array = self.native.astype(object if any(patch.retype for patch in patches.values()) else self.native.dtype)
        array = array.soften_mask() if self.masked else array
        for column, patch in patches.items():
            array[patch.rows, column] = _fit(patch.values, array.dtype)
        return (np.ma if self.masked else np).column_stack([array, *extra.values()]) if extra else array

    def beside(self, columns: Mapping[Any, np.ndarray]) -> Any:
        return np.column_stack(list(columns.values()))


class PandasFrame(Frame):
    def __init__(self, table: Any) -> None:
        _check_size(*table.shape)
        self.native, self.names = table, [spell(name) for name in table.columns.tolist()]
        self.named = not isinstance(table.columns, sys.modules["pandas"].RangeIndex)
        self._series: list[Any] = []

    def read(self, column: int, as_labels: bool = False) -> Cells:
        self._series = self._series or [series for _, series in self.native.items()]
        series = self._series[column]
        dtype = series.dtype
        if dtype.name == "category":
            storage = "ordered" if dtype.ordered else "category"
            return from_codes(series.array.codes, dtype.categories.tolist(), as_labels, storage)
        if isinstance(dtype, np.dtype) and dtype.kind != "c":
            return from_array(series.to_numpy(), as_labels)
        if hasattr(dtype, "tz"):
            cells = from_array(series.dt.tz_convert(None).to_numpy(), as_labels)
            return replace(cells, storage="instant", zone=str(dtype.tz))
        if dtype.kind in "fiu" and not as_labels:
            return Cells("float" if dtype.kind == "f" else "integer", series.to_numpy(float, na_value=np.nan))
        return from_objects(series.to_numpy(object, na_value=None).tolist(), as_labels)

    def write(self, patches: Mapping[int, Patch], extra: Mapping[str, np.ndarray]) -> Any:
        table = self.native.copy()
        for column, patch in patches.items():
            table.isetitem(column, self._patched(self._series[column], patch))
        return table.assign(**extra) if extra else table

    def beside(self, columns: Mapping[Any, np.ndarray]) -> Any:
        return sys.modules["pandas"].DataFrame(columns, index=self.native.index)

    def _patched(self, series: Any, patch: Patch) -> Any:
        pandas, dtype = sys.modules["pandas"], series.dtype
        if dtype.kind == "O" and isinstance(dtype, np.dtype):
            objects = series.to_numpy(copy=True)
            objects[patch.rows] = patch.values
            return pandas.Series(objects, series.index, dtype)  # a bare array would have its dtype inferred anew
        if patch.retype:
            return pandas.Series(patch.values, patch.rows).reindex(range(len(series))).array
        if dtype.name == "category":
            known = {plain(label): label for label in dtype.categories}
            new = [label for label in dict.fromkeys(patch.values) if label not in known]
            array = series.array.add_categories(new) if new else series.array.copy()
            array[patch.rows] = [known.get(label, label) for label in patch.values]
            return array
        if isinstance(dtype, pandas.SparseDtype):
            return pandas.array(self._patched(series.sparse.to_dense(), patch), dtype)
        array = series.array.copy()
        array[patch.rows] = pandas.array(_fit(patch.values, dtype), dtype)
        return array


class NarwhalsFrame(Frame):
    """A Polars or Arrow table."""

    def __init__(self, table: Any) -> None:
        import narwhals as nw

        self.frame = nw.from_native(table, eager_only=True, pass_through=True)
        if not isinstance(self.frame, nw.DataFrame):
            raise TypeError(f"Expected a Polars DataFrame or an Arrow Table in memory, not a {type(table).__name__}.")
        _check_size(*table.shape)
        self.native, self.names = table, self.frame.columns

    def read(self, column: int, as_labels: bool = False) -> Cells:
        import narwhals as nw

        series = self.frame.get_column(self.names[column])
        dtype = series.dtype
        if (dtype.is_float() or dtype.is_integer()) and not as_labels:
            numbers = (series.cast(nw.Float64) if dtype in (nw.Int128, nw.UInt128) else series).to_numpy()
            return Cells("float" if dtype.is_float() else "integer", numbers.astype(float, copy=False))
        if dtype in (nw.Datetime, nw.Duration):
            cells = from_array(series.to_numpy(), as_labels)
            return replace(cells, storage="instant", zone=zone) if (zone := getattr(dtype, "time_zone", "")) else cells
        cells = from_objects(series.to_list(), as_labels or dtype in (nw.Categorical, nw.Enum))
        if dtype not in (nw.Categorical, nw.Enum):
            return cells
        if cells.labels and self.frame.implementation.is_pyarrow() and nw.is_ordered_categorical(series):
            order = series.to_native().combine_chunks().dictionary.to_pylist()
            ranks = np.array([*map([plain(label) for label in order].index, cells.labels), -1])
            return from_codes(ranks[np.nan_to_num(cells.values, nan=-1).astype(int)], order, True, "ordered")
        return replace(cells, storage="category", labels=cells.labels or [])

    def write(self, patches: Mapping[int, Patch], extra: Mapping[str, np.ndarray]) -> Any:
        if self.frame.implementation.is_polars():
            series = [_patched_polars(self.native.to_series(column), patch) for column, patch in patches.items()]
            return self.native.with_columns(*series, *(sys.modules["polars"].Series(*item) for item in extra.items()))
        table = self.native
        for column, patch in patches.items():
            array = _patched_arrow(table.column(column), patch)
            table = table.set_column(column, table.field(column).with_type(array.type), array)
        for name, values in extra.items():
            table = table.append_column(name, [values])
        return table

    def beside(self, columns: Mapping[Any, np.ndarray]) -> Any:
        import narwhals as nw

        return nw.from_dict({str(k): v for k, v in columns.items()}, backend=self.frame.implementation).to_native()


def _patched_polars(series: Any, patch: Patch) -> Any:
    polars, dtype = sys.modules["polars"], series.dtype
    if isinstance(dtype, polars.Enum) and not patch.retype:
        dtype = polars.Enum(list(dict.fromkeys([*dtype.categories, *patch.values])))
    fills = polars.Series(_fit(patch.values, dtype), strict=False)
    dtype = fills.dtype if patch.retype else dtype
    return polars.concat([series.cast(dtype), fills.cast(dtype)]).gather(_positions(len(series), patch))


def _patched_arrow(column: Any, patch: Patch) -> Any:
    arrow, dtype = sys.modules["pyarrow"], column.type
    fills = arrow.array(
        _fit(patch.values, dtype), dtype if arrow.types.is_integer(dtype) and not patch.retype else None
    )
    if patch.retype:
        column = arrow.chunked_array([arrow.nulls(len(column), fills.type)])
    elif arrow.types.is_dictionary(dtype):
        fills = fills.cast(dtype.value_type).dictionary_encode()
    elif arrow.types.is_string_view(dtype):  # which Arrow cannot `take` from
        return _patched_arrow(column.cast(arrow.large_string()), patch).cast(dtype)
    both = arrow.chunked_array([*column.chunks, fills.cast(column.type, safe=False)])
    return both.take(_positions(len(column), patch))


def _positions(length: int, patch: Patch) -> np.ndarray:
    """Where each cell is found, in a column followed by its fills."""
    positions = np.arange(length)
    positions[patch.rows] = length + np.arange(len(patch.rows))
    return positions


def _fit(values: np.ndarray | list[Any], dtype: Any) -> np.ndarray | list[Any]:
    """Keep numbers within what an integer or a decimal dtype, of any library, can hold."""
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    name = str(dtype).lower()
    if name.startswith("decimal") and isinstance(values[0], Decimal):
        most = Decimal(f"{'9' * dtype.precision}e{-dtype.scale}")
        return [Decimal(f"{max(-most, min(value, most)):.{dtype.scale}f}") for value in values]
    if name in _INTEGERS and isinstance(values[0], int):
        return [max(_INTEGERS[name].min, min(value, _INTEGERS[name].max)) for value in values]
    return values
