"""Compare methods on the same runs. The table is the unit, since runs on one table are not independent."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.stats import wilcoxon

from cellfill.boards.runs import KEYS

RESAMPLES = 10_000


@dataclass(frozen=True)
class Difference:
    """The first method's score minus the second's, averaged over tables."""

    mean: float
    interval: tuple[float, float]  # 95%, from resampling the tables
    relative: float  # as a share of the second method's score
    relative_interval: tuple[float, float]
    p: float  # two-sided Wilcoxon signed-rank test
    lower: int  # tables on which the first method's score is lower
    tables: int


def pair(rows: pl.DataFrame, first: str, second: str, metric: str = "nrmse") -> pl.DataFrame:
    """The runs that both methods made, with their scores in the columns `first` and `second`."""
    left, right = (
        rows.filter(method=method).select(*KEYS, pl.col(metric).fill_nan(None).alias(side), "digest")
        for method, side in ((first, "first"), (second, "second"))
    )
    both = left.join(right, KEYS, validate="1:1")
    if (both["digest"] != both["digest_right"]).any():
        raise ValueError(f"{first} and {second} were not scored on the same hidden cells.")
    if (both["first"].is_null() != both["second"].is_null()).any():
        raise ValueError(f"One of {first} and {second} lacks a score that the other has.")
    return both.drop("digest", "digest_right").drop_nulls()


def means(pairs: pl.DataFrame, *by: str) -> pl.DataFrame:
    return pairs.group_by(by).agg(pl.mean("first", "second")).sort(by)


def difference(pairs: pl.DataFrame) -> Difference:
    if pairs.is_empty():
        raise ValueError("The two methods share no scored run.")
    first, second = means(pairs, "table").select("first", "second").to_numpy().T
    gaps = first - second
    picks = np.random.default_rng(0).integers(len(gaps), size=(RESAMPLES, len(gaps)))
    resampled, base = gaps[picks].mean(axis=1), np.maximum(second[picks].mean(axis=1), 1e-12)
    return Difference(
        mean=float(gaps.mean()),
        interval=_central(resampled),
        relative=float(gaps.mean() / max(second.mean(), 1e-12)),
        relative_interval=_central(resampled / base),
        p=float(wilcoxon(gaps[gaps != 0]).pvalue) if np.count_nonzero(gaps) > 1 else 1.0,
        lower=int((gaps < 0).sum()),
        tables=len(gaps),
    )


def _central(resampled: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    return low, high
