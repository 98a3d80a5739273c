"""A synthetic prior over holes, with the truth about which columns hide their own high or low values."""

import numpy as np

from cellfill.training.prior import Rng, log_uniform, standard


def sample_holes(rng: Rng, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the holes are, and each column's tail: 0 if ignorable, 1 if they tend to be high, 2 if they are highest.

    Low tails are -1 and -2. Every mechanism scores the cells and the highest scores are hidden, so that hole counts
    give none of them away.
    """
    rows, width = table.shape
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in table.T]) / rows
    ranks = standard(ranks)
    rates = np.full(width, log_uniform(rng, 0.03, 0.5))
    if rng.random() < 0.45:
        rates = (rates * np.exp(rng.normal(0, rng.uniform(0.2, 1), width))).clip(0.01, 0.85)
    if rng.random() < 0.3:
        rates *= rng.random(width) < rng.uniform(0.2, 0.9)
    ignorable = list(IGNORABLE)[rng.choice(len(IGNORABLE), p=list(IGNORABLE.values()))]
    scores, tails = ignorable(rng, ranks, rates), np.zeros(width, int)
    if rng.random() < 0.2:
        scores = np.where(rng.random(width) < 0.5, scores, _random(rng, ranks, rates))

    if rng.random() < 0.42:
        every = rng.random() < 0.65
        own = rng.random(width) < (1 if every else rng.uniform(0.15, 0.8))
        if every:
            rates = np.where(rates > 0, rates, rates.max() * (rng.random() < 0.8))
        tails = own * rng.choice([-1, 1], 1 if rng.random() < 0.7 else width)
        hard, careless = rng.random() < 0.58, rng.random() < 0.33
        softness = 1e-6 if hard else rng.uniform(0.15, 0.9) * np.exp(rng.normal(0, 0.2, width))
        base = ranks if rng.random() < 0.7 else standard(table)
        scores = np.where(own, tails * base + softness * _noise(rng, ranks, careless), scores)
        if hard and not careless and rng.random() < 0.45:  # a true limit never splits equal values
            scores = np.where(own, tails * ranks, scores)
        tails *= 1 + hard

    counts = rng.binomial(rows, rates) if rng.random() < 0.5 else np.rint(rows * rates).astype(int)
    holes = scores > np.sort(scores, axis=0)[np.maximum(rows - 1 - counts, 0), np.arange(width)]
    if rng.random() < 0.15:
        holes |= rng.random(table.shape) < 0.15 * rng.random() * rates.mean()
    return holes, tails


def _noise(rng: Rng, ranks: np.ndarray, careless: bool) -> np.ndarray:
    """With `careless`, some rows are readier to skip a cell: holes that share rows need not be ignorable."""
    noise = rng.logistic(size=ranks.shape)
    if not careless:
        return noise
    readiness = rng.logistic(size=len(ranks)) + rng.choice([0, 0, -2, 2]) * ranks[:, rng.integers(ranks.shape[1])]
    return 0.7 * (readiness[:, None] + rng.choice([0, 0.4, 1]) * noise)


def _random(rng: Rng, ranks: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Completely at random, though some rows may be more careless than others."""
    return rng.normal(size=ranks.shape) + (rng.random() < 0.15) * rng.normal(size=(len(ranks), 1))


def _driven(rng: Rng, ranks: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Each column's holes follow one other column, often a close relative: thresholds and skip patterns."""
    width = ranks.shape[1]
    affinity = np.abs(ranks.T @ ranks) / len(ranks) + rng.choice([1e-3, 0.1, 3], p=[0.5, 0.2, 0.3]) * rng.random(
        (width, width)
    )
    whole = _keep_whole(rng, rates)
    drivers = np.where(whole[:, None], affinity, -1).argmax(0)
    if rng.random() < 0.5:  # disjoint pairs, closest first
        free = np.ones(width, bool)
        rates[:] = rates.max()
        for a, b in zip(*np.unravel_index(np.argsort(-affinity, axis=None), affinity.shape), strict=True):
            if a != b and free[a] and free[b]:
                free[[a, b]], drivers[b], rates[a] = False, a, 0
        rates[free] = 0
    softness = 1e-6 if rng.random() < 0.6 else rng.uniform(0.1, 1)
    signs = rng.choice([-1, 1], 1 if rng.random() < 0.6 else width)
    return signs * ranks[:, drivers] + softness * _noise(rng, ranks, rng.random() < 0.25)


def _logistic(rng: Rng, ranks: np.ndarray, rates: np.ndarray) -> np.ndarray:
    causes = ranks[:, _keep_whole(rng, rates)]
    slopes = rng.normal(size=(causes.shape[1], 1 if rng.random() < 0.25 else len(rates)))
    return standard(causes @ slopes) * log_uniform(rng, 0.6, 5) + rng.logistic(size=ranks.shape)


def _blocks(rng: Rng, ranks: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Groups of columns, often related ones, are missing together."""
    width = ranks.shape[1]
    leaders = rng.permutation(width)[: rng.integers(1, 2 + width // 2)]
    group = (
        np.abs(ranks[:, leaders].T @ ranks) / len(ranks) + rng.choice([0, 3]) * rng.random((len(leaders), width))
    ).argmax(0)
    rates[:] = rates[leaders][group]
    scores = rng.normal(size=(len(ranks), len(leaders)))
    if len(leaders) == 1 or rng.random() < 0.3:
        causes = ranks[:, _keep_whole(rng, rates)]
        scores += standard(causes @ rng.normal(size=(causes.shape[1], len(leaders)))) * rng.choice([0, 1, 3])
    return scores[:, group]


def _dropout(rng: Rng, ranks: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Rows leave for good, at random or because of a first measurement."""
    rates[:] = (np.linspace(0, 2, len(rates)) * rates.mean()).clip(0, 0.85)
    leaving = rng.normal(size=len(ranks)) + rng.choice([0, 0, -1.5, 1.5]) * ranks[:, 0]
    return np.tile(leaving[:, None], len(rates))


def _keep_whole(rng: Rng, rates: np.ndarray) -> np.ndarray:
    """Choose the columns that cause holes, and take their own holes away."""
    whole = rng.permutation(len(rates)) < max(1, int(len(rates) * rng.uniform(0.1, 0.6)))
    rates[whole] = 0
    return whole


# Each mechanism may change the rates in place.
IGNORABLE = {_random: 0.4, _driven: 0.27, _logistic: 0.12, _blocks: 0.13, _dropout: 0.08}
