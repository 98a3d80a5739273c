"""Rubin's rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit


def pool(results: Sequence[Any], variances: Any = None, *, df: float | None = None, level: float = 0.95) -> Any:
    """Combine one analysis of each drawn table by Rubin's rules, with Barnard-Rubin degrees of freedom.

    Parameters
    ----------
    results
        One for each table: a fitted statsmodels result, or else the estimates (a number, an array or a Series).
    variances
        With plain estimates, their squared standard errors, in the same shape.
    df
        The residual degrees of freedom that the analysis would have on complete data. By default the results' own
        `df_resid`, or infinity.
    level
        The coverage of the interval.

    Returns
    -------
    A pandas frame with one row for each parameter, and the columns "estimate", "std_error", "low", "high", "p_value",
    "df" and "fmi", the fraction of missing information.

    >>> pool([1.0, 1.2, 1.1], [0.04, 0.04, 0.04]).round(2)
       estimate  std_error   low  high  p_value    df   fmi
    0       1.1       0.23  0.63  1.57      0.0  32.0  0.29
    """
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError("pool returns a pandas frame: pip install pandas") from error

    results = list(results)
    if len(results) < 2:
        raise ValueError(f"Pooling needs the results from at least 2 tables, not {len(results)}.")
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    if variances is None:
        if not all(hasattr(result, "params") and hasattr(result, "bse") for result in results):
            raise TypeError(
                "Pass fitted statsmodels results, or estimates and their variances: pool(estimates, variances)."
            )
        df = min(getattr(result, "df_resid", np.inf) for result in results) if df is None else df
        results, variances = [result.params for result in results], [result.bse**2 for result in results]
    if df is not None and not df > 0:
        raise ValueError(f"df must be above 0, not {df!r}.")
    estimates, within = (pd.DataFrame([pd.Series(row) for row in rows], dtype=float) for rows in (results, variances))
    if estimates.shape != within.shape:
        raise ValueError(f"The estimates have the shape {estimates.shape} and their variances {within.shape}.")
    if set(within.columns) == set(estimates.columns):
        within = within[estimates.columns]
    q, u = estimates.to_numpy(), within.to_numpy()
    if (broken := ~(np.isfinite(q + u) & (u >= 0)).all(axis=0)).any():
        raise ValueError(f"Some tables gave no finite estimate or variance for {list(estimates.columns[broken])}.")
    return pd.DataFrame(_rubin(q, u, np.inf if df is None else df, level), index=estimates.columns)


def _rubin(estimates: np.ndarray, variances: np.ndarray, complete_df: float, level: float) -> dict[str, np.ndarray]:
    m, estimate = len(estimates), estimates.mean(axis=0)
    added = (1 + 1 / m) * (estimates - estimates[0]).var(axis=0, ddof=1)
    total = variances.mean(axis=0) + added
    share = added / np.where(total > 0, total, 1)  # of the variance that is due to the holes
    error = np.sqrt(total)
    with np.errstate(divide="ignore", invalid="ignore"):
        inverse_df = share**2 / (m - 1)
        if np.isfinite(complete_df):
            inverse_df += (complete_df + 3) / ((complete_df + 1) * complete_df * (1 - share))
        df = 1 / inverse_df
        statistic = np.where(estimate == 0, 0, np.abs(estimate) / error)
    margin = np.where(df > 0, stdtrit(df, (1 + level) / 2) * error, np.inf)
    return {
        "estimate": estimate,
        "std_error": error,
        "low": estimate - margin,
        "high": estimate + margin,
        "p_value": np.where(df > 0, 2 * stdtr(df, -statistic), 1.0),
        "df": df,
        "fmi": share + (1 - share) * 2 / (df + 3),
    }
