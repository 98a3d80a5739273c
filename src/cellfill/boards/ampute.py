"""Make holes in a table of any kind."""

from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe

from cellfill.boards.masks import make_mask


def ampute(table: Any, mechanism: str = "MCAR", rate: float = 0.2, random_state: int | None = None) -> Any:
    """Return a copy of `table` (pandas, Polars, Arrow or NumPy) with about `rate` of its known cells hidden.

    `mechanism` is one of:

    - "MCAR": cells at random.
    - "MAR": columns are paired by correlation; one of each pair is hidden where the other is lowest.
    - "MNAR": the highest values of every column.
    - "logistic": three columns in ten stay whole and set the odds of a hole in the others (MAR).
    - "self-masking": the odds of a hole rise or fall with the cell's own value (soft MNAR).
    - "detection-limit": everything under a limit in each column. Ties stay together, so fewer cells may go.
    - "blocks": neighbouring columns go missing together.
    - "dropout": some rows lack every column from some point on.

    Labels count as ordered by their categories or else alphabetically. Integers and booleans that cannot hold a
    hole become nullable in pandas, and floats in NumPy.

    >>> int(np.isnan(ampute(np.ones((10, 4)), "MCAR", 0.25, random_state=0)).sum())
    10
    """
    rng = np.random.default_rng(random_state)
    if isinstance(table, np.ndarray):
        if table.ndim != 2 or table.dtype.kind not in "biuf":
            raise ValueError(f"Expected a 2-D array of numbers, not a {table.ndim}-D array of {table.dtype}.")
        values = np.where(np.ma.getmaskarray(table), np.nan, table)
        return np.where(make_mask(values.astype(float), mechanism, rate, rng), np.nan, values)
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"Expected a pandas, Polars, Arrow or NumPy table in memory, not a {type(table).__name__}.")
    mask = make_mask(as_matrix(frame)[0], mechanism, rate, rng)
    if is_pandas_dataframe(table):
        whole = [name for name, dtype in table.dtypes.items() if isinstance(dtype, np.dtype) and dtype.kind in "biu"]
        return table.astype(table[whole].convert_dtypes().dtypes.to_dict()).mask(mask)
    kept = [nw.new_series("kept", ~holes, backend=frame.implementation) for holes in mask.T]
    columns = zip(frame.iter_columns(), kept, strict=True)
    return frame.select(nw.when(keep).then(series).alias(series.name) for series, keep in columns).to_native()


def as_matrix(frame: nw.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A frame as floats, with labels coded 0, 1, 2, ... in their order, and which columns hold labels."""
    values = np.full(frame.shape, np.nan)
    for column, series in zip(values.T, frame.iter_columns(), strict=True):
        known, cells = ~series.is_null().to_numpy(), series.drop_nulls()
        if series.dtype.is_numeric():
            column[known] = cells.to_numpy()
            continue
        sortable = series.dtype != nw.Object and not series.dtype.is_nested()
        items = cells.to_list() if sortable else list(map(str, cells.to_list()))
        order = series.to_arrow().dictionary.to_pylist() if nw.is_ordered_categorical(series) else sorted(set(items))
        codes = {label: code for code, label in enumerate(order)}
        column[known] = [codes[item] for item in items]
    return values, np.array([not dtype.is_numeric() for dtype in frame.schema.dtypes()], bool)
