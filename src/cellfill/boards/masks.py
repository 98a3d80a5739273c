"""Choose the cells to hide, by mechanism."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import rankdata

Rng = np.random.Generator


def make_mask(values: np.ndarray, mechanism: str, rate: float, rng: Rng) -> np.ndarray:
    """True for about `rate` of the cells of a float matrix. Cells that are already NaN are never chosen."""
    if not 0 <= rate < 1:
        raise ValueError(f"rate is the share of cells to hide, from 0 up to 1, not {rate}. For 20%, pass 0.2.")
    hide = MECHANISMS[mechanism_named(mechanism)]
    if hide in (_paired, _logistic, _blocks, _dropout):
        if values.shape[1] < 2:
            raise ValueError(f"{mechanism} needs at least two columns.")
        if rate > 0.5:
            raise ValueError(f"{mechanism} keeps up to half of the columns whole, so rate is at most 0.5, not {rate}.")
    if rate == 0 or values.size == 0:
        return np.zeros(values.shape, bool)
    return hide(values, rate, rng) & ~np.isnan(values)


def mechanism_named(text: str) -> str:
    """The key of `MECHANISMS`, whatever the case of `text`."""
    for name in MECHANISMS:
        if name.lower() == text.lower():
            return name
    raise ValueError(f"Unknown mechanism {text!r}. Choose from {', '.join(MECHANISMS)}.")


def _random(values: np.ndarray, rate: float, rng: Rng) -> np.ndarray:
    known = np.flatnonzero(~np.isnan(values))
    mask = np.zeros(values.shape, bool)
    mask.flat[rng.choice(known, round(rate * len(known)), replace=False)] = True
    return mask


def _paired(values: np.ndarray, rate: float, rng: Rng) -> np.ndarray:
    """Pair columns by correlation; hide one of each pair in the rows where the other is lowest."""
    scores = _standardised(np.where(np.isinf(values), np.nan, values))
    strength = np.abs(scores.T @ scores)
    free = np.ones(values.shape[1], bool)
    firsts, seconds = np.triu_indices(len(free), 1)
    groups = []
    for pair in np.argsort(-strength[firsts, seconds], kind="stable"):
        if free[firsts[pair]] and free[seconds[pair]]:
            groups.append([firsts[pair], seconds[pair]])
            free[groups[-1]] = False
    groups[0].extend(np.flatnonzero(free))
    mask = np.zeros(values.shape, bool)
    for group in groups:
        cause, *hidden = rng.permutation(group)
        mask[:, hidden] = _lowest(values[:, cause], rate * len(group) / len(hidden), rng)[:, None]
    return mask


def _logistic(values: np.ndarray, rate: float, rng: Rng) -> np.ndarray:
    """Keep three columns in ten whole; they set the odds of a hole in each of the others."""
    causes, hidden = np.split(rng.permutation(values.shape[1]), [max(1, int(0.3 * values.shape[1]))])
    scores = _standardised(_ranks(values[:, causes]) @ rng.normal(size=(len(causes), len(hidden))))
    mask = np.zeros(values.shape, bool)
    mask[:, hidden] = _by_odds(scores, rate * values.shape[1] / len(hidden), rng)
    return mask


def _highest(values: np.ndarray, rate: float, rng: Rng) -> np.ndarray:
    return np.column_stack([_lowest(-column, rate, rng) for column in values.T])


def _self_masked(values: np.ndarray, rate: float, rng: Rng) -> np.ndarray:
    """The odds of a hole rise, or in half of the columns fall, with the cell's own rank."""
    return _by_odds(_ranks(values) * rng.choice([-1, 1], values.shape[1]), rate, rng)


def _under_limit(values: np.ndarray, rate: float, rng: Rng) -> np.ndarray:
    """Hide all that lies under each column's `rate` quantile. Ties stay together, so coarse columns lose less."""
    known = (~np.isnan(values)).sum(axis=0)
    return rankdata(values, "max", axis=0, nan_policy="omit") <= np.round(rate * known)


def _blocks(values: np.ndarray, rate: float, rng: Rng) -> np.ndarray:
    """Runs of about three neighbouring columns go missing together, each run in its own random rows."""
    mask = np.zeros(values.shape, bool)
    for block in np.array_split(np.arange(values.shape[1]), max(2, values.shape[1] // 3)):
        mask[:, block] = _lowest(np.zeros(len(values)), rate, rng)[:, None]
    return mask


def _dropout(values: np.ndarray, rate: float, rng: Rng) -> np.ndarray:
    """Random rows stop at a random column after the first, and lack every column from there on."""
    rows, columns = values.shape
    leaves = _lowest(np.zeros(rows), 2 * rate, rng)
    return leaves[:, None] & (np.arange(columns) >= rng.integers(1, columns, (rows, 1)))


def _lowest(column: np.ndarray, share: float, rng: Rng) -> np.ndarray:
    """True for the lowest `share` of a column's known cells; ties are broken at random."""
    order = np.lexsort([rng.random(len(column)), column])
    chosen = np.zeros(len(column), bool)
    chosen[order[: round(share * np.count_nonzero(~np.isnan(column)))]] = True
    return chosen


def _by_odds(scores: np.ndarray, rate: float, rng: Rng) -> np.ndarray:
    """Draw holes with log-odds of twice the standardised score, offset so that each column loses `rate`."""
    if rate >= 1:
        return np.ones(scores.shape, bool)
    offsets = [brentq(lambda x, s: expit(2 * s + x).mean() - rate, -1e4, 1e4, args=(s,)) for s in scores.T]
    return rng.random(scores.shape) < expit(2 * scores + offsets)


def _ranks(values: np.ndarray) -> np.ndarray:
    return _standardised(rankdata(values, axis=0, nan_policy="omit"))


def _standardised(values: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1 by column, with 0 for holes and for constant columns."""
    known = np.ma.masked_invalid(values)
    return ((known - known.mean(axis=0)) / known.std(axis=0)).filled(0)


MECHANISMS: dict[str, Callable[[np.ndarray, float, Rng], np.ndarray]] = {
    "MCAR": _random,
    "MAR": _paired,
    "MNAR": _highest,
    "logistic": _logistic,
    "self-masking": _self_masked,
    "detection-limit": _under_limit,
    "blocks": _blocks,
    "dropout": _dropout,
}
IGNORABLE = ("MCAR", "MAR", "logistic", "blocks", "dropout")
