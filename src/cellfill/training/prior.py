"""A synthetic prior over complete tables.

Latent factors and clusters feed a graph of columns, each a noisy function of a few earlier ones. Columns are then
given the untidy shapes of real data. Negating a whole table leaves its probability unchanged.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

Rng = np.random.Generator
Shape = Callable[[Rng, np.ndarray, list[np.ndarray]], np.ndarray]


def sample_table(rng: Rng, rows: int, width: int) -> np.ndarray:
    """A complete float table. Labels appear as 0/1 groups or as codes."""
    distinct = rows if rng.random() < 0.88 else max(20, int(rows * rng.uniform(0.3, 0.9)))
    latent = _latent(rng, distinct)
    nodes = list(latent.T)
    noise, curvature = log_uniform(rng, 0.1, 2.4), rng.choice([0.0, 0.15, 0.4, 0.8], p=[0.25, 0.35, 0.28, 0.12])
    on_factors = rng.beta(0.6, 0.7)
    unrelated = rng.beta(0.7, 5) if rng.random() < 0.8 else min(rng.uniform(0.4, 1.4), 1)
    shapes = rng.dirichlet(np.array(list(SHAPES.values())) * rng.choice([0.7, 3, 10]))
    if rng.random() < 0.14:  # measurements that are mostly bell-shaped
        shapes = 0.25 * shapes + 0.75 * np.array([shape is _plain for shape in SHAPES])
    alike, disorder = rng.choice([0.5, 0.8, 0.97]), rng.choice([0.05, 0.2, 0.5], p=[0.5, 0.3, 0.2])
    battery = _battery(rng) if rng.random() < 0.16 else None
    # In a panel, some columns describe a row's group and not the row.
    groups = rng.integers(0, int(log_uniform(rng, 4, max(distinct / 2, 5))), distinct)
    of_groups = rng.uniform(0.15, 0.7) * (rng.random() < 0.14)
    columns: list[np.ndarray] = []
    while len(columns) < width:
        if columns and rng.random() < 0.06:
            made = _derived(rng, columns)[:, None]
            nodes.append(standard(made[:, 0]))
        else:
            dense = rng.random() < on_factors
            pool = latent.shape[1] if dense else len(nodes)
            parents = rng.permutation(pool)[: rng.integers(1, 7 if dense else 5)]
            signal = _function(rng, np.column_stack([nodes[k] for k in parents]), curvature, alike)
            size = 30 if rng.random() < unrelated else noise * np.exp(rng.normal(0, 0.7))
            node = standard(signal + size * _noise(rng, signal))
            if battery and rng.random() < 0.93:
                made = battery(node)
            else:
                made = _shaped(rng, list(SHAPES)[rng.choice(len(SHAPES), p=shapes)], node, nodes, disorder)
            if rng.random() < of_groups:
                made, node = made[groups], node[groups]
            nodes.append(node if rng.random() < 0.5 else standard(made @ rng.uniform(0.1, 1, made.shape[1])))
        columns.extend(made.T)
    table = np.column_stack(columns[:width])[:, rng.permutation(width)]
    if distinct < rows:
        table = table[rng.integers(0, distinct, rows)]
    return table * rng.choice([-1, 1])


def sample_subset(rng: Rng, table: np.ndarray, rows: int) -> np.ndarray:
    return table[rng.permutation(len(table))[:rows]]


def sample_truncated(rng: Rng, table: np.ndarray, rows: int) -> np.ndarray:
    """Some rows, with columns that end by nature just as they would at a detection limit."""
    total, width = table.shape
    cuts = rng.uniform(0.04, 1, 1 if rng.random() < 0.6 else width) * (total - rows) * np.ones(width)
    cuts *= rng.random(width) < rng.choice([1, 0.5], p=[0.7, 0.3])
    signs = rng.choice([-1, 1], 1 if rng.random() < 0.7 else width)
    if rng.random() < 0.3:  # rows were chosen by their values, as patients are for a trial
        margins = ((signs * table).argsort(0).argsort(0) + 1) / (cuts + 1e-9)
        kept = max(rows, total - int(cuts.sum()))
        return sample_subset(rng, table[np.argsort(-margins.min(1))[:kept]], rows)
    subset, ordered = signs * sample_subset(rng, table, rows), np.sort(signs * table, axis=0)
    for j, cut in enumerate(cuts.astype(int)):
        subset[subset[:, j].argsort(), j] = np.sort(rng.permutation(ordered[cut:, j])[:rows])
    return signs * subset


def _shaped(rng: Rng, shape: Shape, x: np.ndarray, nodes: list[np.ndarray], disorder: float) -> np.ndarray:
    made = shape(rng, x, nodes).reshape(len(x), -1).astype(float)
    return _units(rng, made, disorder) if made.shape[1] == 1 else made


def _battery(rng: Rng) -> Callable[[np.ndarray], np.ndarray]:
    """Columns of one family, such as a test's items. In most batteries its parameters are the same too."""
    shape = [_bounded, _plain, _skewed, _ordinal, _binary][rng.choice(5, p=[0.5, 0.15, 0.14, 0.15, 0.06])]
    seed, identical = rng.integers(2**32), rng.random() < 0.7
    return lambda x: _shaped(np.random.default_rng(seed) if identical else rng, shape, x, [], 0.3)


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def standard(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(0)) / (x.std(0) + 1e-9)


def _uniform(x: np.ndarray) -> np.ndarray:
    """A random sample in the order of `x`. Bare ranks would be too evenly spaced, which would give the shape away."""
    sample = np.random.default_rng(x[:1].view(np.uint64)).uniform(1e-9, 1 - 1e-9, len(x))
    return np.sort(sample)[x.argsort().argsort()]


def _latent(rng: Rng, rows: int) -> np.ndarray:
    factors = int(log_uniform(rng, 1, 12))
    latent = rng.uniform(-1.7, 1.7, (rows, factors)) if rng.random() < 0.15 else rng.normal(size=(rows, factors))
    if rng.random() < 0.5:
        clusters = int(log_uniform(rng, 2, 7)) if rng.random() < 0.8 else rng.integers(8, 10 + rows // 6)
        member = rng.choice(clusters, rows, p=rng.dirichlet(np.full(clusters, 3.0)))
        latent *= np.exp(rng.normal(0, 0.35, (clusters, factors)))[member]
        latent += log_uniform(rng, 0.6, 5) * rng.normal(size=(clusters, factors))[member]
    return standard(latent)


def _function(rng: Rng, parents: np.ndarray, curvature: float, alike: float) -> np.ndarray:
    """A standardised function of the parents, whose slopes are positive with probability `alike`."""
    count = parents.shape[1]
    slopes = rng.exponential(size=count) * np.where(rng.random(count) < alike, 1, -1)
    line = standard(parents @ slopes)
    if rng.random() >= curvature:
        return line
    mixed = parents @ rng.normal(size=(count, 6)) / np.sqrt(count) + rng.normal(0, 0.7, 6)
    match rng.integers(6):
        case 0:
            curve = np.tanh(2 * mixed) @ rng.normal(size=6)
        case 1:
            curve = np.abs(parents - rng.normal(0, 0.8, count)) ** rng.uniform(1, 2) @ slopes
        case 2:
            curve = (parents[:, 0] + rng.normal()) * (parents[:, -1] + rng.normal())
        case 3:
            sides = parents[:, rng.integers(0, count, 3)] > rng.normal(0, 0.6, 3)
            curve = rng.normal(size=8)[sides @ [1, 2, 4]]
        case 4:
            curve = np.sin(mixed[:, :2] * log_uniform(rng, 0.7, 3)).sum(1)
        case _:
            curve = np.maximum(mixed, 0) @ rng.normal(size=6)
    return standard(standard(curve) + rng.choice([0, 0.5, 1.2]) * line)


def _noise(rng: Rng, signal: np.ndarray) -> np.ndarray:
    rows, kind = len(signal), rng.random()
    if kind < 0.68:
        noise = rng.normal(size=rows)
    elif kind < 0.82:
        noise = rng.standard_t(rng.uniform(2.5, 8), rows)
    elif kind < 0.94:
        noise = rng.gamma(rng.uniform(0.7, 5), size=rows)
    else:
        noise = rng.random(rows)
    return standard(noise) * (np.exp(rng.normal(0.15, 0.35) * signal.clip(-3, 3)) if rng.random() < 0.25 else 1)


def _plain(rng: Rng, x: np.ndarray, nodes: list[np.ndarray]) -> np.ndarray:
    return x + rng.uniform(2.5, 9)


def _skewed(rng: Rng, x: np.ndarray, nodes: list[np.ndarray]) -> np.ndarray:
    if rng.random() < 0.25:
        return (-np.log(_uniform(-x))) ** rng.uniform(0.5, 1.3)
    skewed = np.exp(log_uniform(rng, 0.12, 1.3) * x.clip(-4, 4.5))
    return np.where(rng.random(len(x)) < rng.choice([0, 0.03, 0.3], p=[0.88, 0.08, 0.04]), 0, skewed)


def _bounded(rng: Rng, x: np.ndarray, nodes: list[np.ndarray]) -> np.ndarray:
    """Bounded or truncated by nature, which looks just like a detection limit."""
    u = _uniform(x)
    match rng.integers(6):
        case 0:
            return u
        case 1:
            return (1 - (1 - u) ** (1 / rng.uniform(1, 5))) ** (1 / rng.uniform(0.6, 3))
        case 2:
            return 1 / (1 + np.exp(-rng.uniform(0.8, 3) * x + rng.normal()))
        case 3:
            return ndtri((1 + u) / 2)
        case _:
            low, high = rng.uniform(0.02, 0.6), rng.choice([1, 1, rng.uniform(0.8, 1)])
            return np.exp(log_uniform(rng, 0.02, 0.5) * ndtri(low + (high - low) * u))


def _floored(rng: Rng, x: np.ndarray, nodes: list[np.ndarray]) -> np.ndarray:
    above = np.maximum(x - np.quantile(x, rng.uniform(0.03, 0.92)), 0)
    if rng.random() < 0.35:
        return (above > 0) * np.exp(rng.uniform(0.3, 1.2) * (rng.normal(size=len(x)) + rng.random() * above))
    return np.minimum(above, np.quantile(above, rng.choice([1, 0.93], p=[0.8, 0.2]))) ** rng.uniform(1, 2)


def _count(rng: Rng, x: np.ndarray, nodes: list[np.ndarray]) -> np.ndarray:
    rate = log_uniform(rng, 0.05, 15) * np.exp(rng.uniform(0.3, 1.3) * x.clip(-4, 3.5))
    return rng.poisson(rate) if rng.random() < 0.5 else np.floor(rate + 0.3)


def _binary(rng: Rng, x: np.ndarray, nodes: list[np.ndarray]) -> np.ndarray:
    share = rng.uniform(0.15, 0.85) if rng.random() < 0.65 else log_uniform(rng, 0.008, 0.25)
    return _uniform(x) > 1 - share


def _ordinal(rng: Rng, x: np.ndarray, nodes: list[np.ndarray]) -> np.ndarray:
    levels = int(log_uniform(rng, 3, 11))
    if rng.random() < 0.4:
        return np.rint((x * rng.uniform(0.15, 0.4) + rng.uniform(0.1, 0.8)) * (levels - 1)).clip(0, levels - 1)
    return np.searchsorted(rng.dirichlet(np.full(levels, log_uniform(rng, 1, 20))).cumsum()[:-1], ndtr(x))


def _classes(rng: Rng, x: np.ndarray, nodes: list[np.ndarray], levels: int) -> np.ndarray:
    causes = np.column_stack([x, nodes[rng.integers(len(nodes))] * rng.random()])
    scores = causes @ rng.normal(0, log_uniform(rng, 0.4, 4), (2, levels)) + rng.normal(0, 0.9, levels)
    return (scores + rng.gumbel(size=scores.shape)).argmax(1)


def _codes(rng: Rng, x: np.ndarray, nodes: list[np.ndarray]) -> np.ndarray:
    return _classes(rng, x, nodes, int(log_uniform(rng, 3, 15)))


def _one_hot(rng: Rng, x: np.ndarray, nodes: list[np.ndarray]) -> np.ndarray:
    levels = int(log_uniform(rng, 2, 8))
    labels = _classes(rng, x, nodes, levels) if rng.random() < 0.7 else _ordinal(rng, x, nodes).astype(int) % levels
    return np.eye(levels)[labels][:, int(rng.random() < 0.3) :]


# Each shape, and how common it is.
SHAPES = {
    _plain: 0.17, _skewed: 0.2, _bounded: 0.1, _floored: 0.05, _count: 0.07,
    _binary: 0.2, _ordinal: 0.11, _codes: 0.04, _one_hot: 0.06,
}  # fmt: skip


def _units(rng: Rng, column: np.ndarray, disorder: float) -> np.ndarray:
    """Round, reverse or move a column, as units and coding do."""
    if np.any(column != np.rint(column)) and rng.random() < 0.45:
        column = np.rint(column / (column.std() + 1e-9) * log_uniform(rng, 1.5, 40))
    if rng.random() < disorder:
        column = column.max() - column
    if rng.random() < 0.3:
        column = column + rng.choice([1, column.std() * rng.normal(2, 4), -column.mean()])
    return column


def _derived(rng: Rng, columns: list[np.ndarray]) -> np.ndarray:
    """A column computed from others, exactly or nearly."""
    a, b, c = (columns[k] for k in rng.integers(0, len(columns), 3))
    size = b.std() + 1e-9
    match rng.integers(7):
        case 0:
            made = a
        case 1:
            made = a + b * (a.std() + 1e-9) / size * rng.uniform(0.3, 2) + c * (rng.random() < 0.3)
        case 2:
            made = a * b
        case 3:
            made = a / (b - b.min() + size)
        case 4:
            return (a > np.quantile(a, rng.choice([0, rng.random()]))).astype(float)
        case 5:
            return np.digitize(a, np.sort(rng.choice(a, rng.integers(2, 5)))).astype(float)
        case _:
            made = (a - a.min() + rng.random() * a.std()) ** rng.choice([0.5, 2])
    return made + (rng.random() < 0.3) * log_uniform(rng, 0.01, 0.2) * made.std() * rng.normal(size=len(made))
