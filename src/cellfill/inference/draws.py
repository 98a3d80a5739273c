"""Completed tables for multiple imputation, each the end of its own Gibbs sampler over the columns."""

from dataclasses import replace
from functools import partial

import numpy as np

from cellfill.distributions import Mixture
from cellfill.gate import Gate
from cellfill.inference.clusters import Clusters
from cellfill.inference.knowledge import Knowledge
from cellfill.inference.steps import Step
from cellfill.learners.contract import Layout, Mapper
from cellfill.learners.features import location_and_scale, screen

MAX_FEATURES = 64
SWEEPS = 10  # twice as many where a column's model learns from its own draws, which is slower to settle


def draw_tables(
    values: np.ndarray,
    layout: Layout,
    knowledge: Knowledge,
    m: int,
    seed: int,
    sweeps: int | None = None,
    informative: Gate | None = None,
    mapper: Mapper = map,
    stream: int = 0,
) -> tuple[list[np.ndarray], dict[int, np.ndarray]]:
    """`m` completions of `values`, and for each drawn column its trace: m x sweeps x (mean, standard deviation).

    Draws assume MAR, unless `informative` is a gate whose shifts they are to follow. `stream` seeds only the noise
    of rows outside the support, so the blocks of a long file can share each table's models.
    """
    if m < 1 or (sweeps is not None and sweeps < 1):
        raise ValueError(f"m and sweeps must be at least 1, not m={m!r} and sweeps={sweeps!r}.")
    holes, generators = np.isnan(values), partial(_generators, seed, stream)
    computed = np.isin(np.arange(values.shape[1]), list(knowledge.derived))
    layout = replace(layout, targets=layout.targets & ~computed)
    steps = _plan(values, _start(values, layout, knowledge, *generators(0)), layout, knowledge)
    sweeps = sweeps or SWEEPS * (1 + any(step.judge or step.power for step in steps))
    adjust = _Adjustment(values, knowledge, informative)

    def run(table: int) -> tuple[np.ndarray, np.ndarray]:
        rng, noise = generators(table)
        fills, trace = _start(values, layout, knowledge, rng, noise), np.zeros((len(steps), sweeps, 2))
        models = {each.column: each.conditional() for step in steps for each in (step, step.judge) if each}
        for sweep in range(sweeps):
            for step, line in zip(steps, trace, strict=True):
                step.draw(fills, models, rng, noise)
                knowledge.derive(fills, holes)
                drawn = fills[step.holes, step.column]
                line[sweep] = drawn.mean(), drawn.std()
        adjust(fills)
        knowledge.derive(fills, holes)
        return fills, trace

    tables, traces = zip(*mapper(run, range(1, m + 1)), strict=True)
    return list(tables), {step.column: np.stack([trace[k] for trace in traces]) for k, step in enumerate(steps)}


def _generators(seed: int, stream: int, table: int) -> tuple[np.random.Generator, np.random.Generator]:
    return np.random.default_rng([seed, table]), np.random.default_rng([seed, table, 1 + stream])


def _start(
    values: np.ndarray, layout: Layout, knowledge: Knowledge, rng: np.random.Generator, noise: np.random.Generator
) -> np.ndarray:
    """Holes filled with random observed cells."""
    fills, holes, support = values.copy(), np.isnan(values), knowledge.support_of(values)
    for j in np.flatnonzero(layout.targets & holes.any(axis=0)).tolist():
        known = values[support & np.isfinite(values[:, j]), j]
        for part, source in (support, rng), (~support, noise):
            rows = np.flatnonzero(holes[:, j] & part)
            fills[rows, j] = source.choice(known, len(rows)).clip(*knowledge.range_of(j, rows))
    knowledge.derive(fills, holes)
    return fills


def _plan(values: np.ndarray, start: np.ndarray, layout: Layout, knowledge: Knowledge) -> list[Step]:
    """A step for each column with holes, from the fewest holes to the most."""
    holes, positions, support = np.isnan(values), np.arange(values.shape[1]), knowledge.support_of(values)
    counts = holes[support].sum(axis=0)
    clusters = sorted((Clusters(values[:, g]) for g in knowledge.groups), key=lambda each: -each.count)
    usable = (layout.predictors | np.isin(positions, list(knowledge.derived))) & ~np.isin(positions, knowledge.groups)
    sample = start[np.flatnonzero(support)[:: 1 + support.sum() // 5000]]
    outcome = knowledge.outcome
    if outcome is None and knowledge.derived:
        outcome = _likeliest_outcome(sample, replace(layout, predictors=usable), knowledge)
    drawn = layout.targets & holes.any(axis=0)
    screened = screen(sample, Layout(layout.levels, usable, drawn | (positions == outcome)), MAX_FEATURES)
    declared = [*knowledge.derived, *([] if outcome is None else [outcome])]

    def step(j: int, judge: Step | None) -> Step:
        predictors = np.isin(positions, [*screened[j], *declared]) & usable
        predictors[knowledge.dependants(j) + ([judge.column, *knowledge.dependants(judge.column)] if judge else [])] = (
            False
        )
        return Step(holes, start, replace(layout, predictors=predictors), j, knowledge, clusters, judge)

    judge = None
    if outcome is not None and knowledge.derived and outcome not in knowledge.derived:
        judge = step(outcome, None) if np.isfinite(values[support, outcome]).any() else None
    columns = sorted(np.flatnonzero(drawn).tolist(), key=lambda j: counts[j])
    return [step(j, judge if knowledge.dependants(j) and j != outcome else None) for j in columns]


def _likeliest_outcome(rows: np.ndarray, layout: Layout, knowledge: Knowledge) -> int | None:
    """The column to whose prediction the derived columns add most, beyond what their inputs give."""
    columns = np.flatnonzero(layout.predictors & (layout.levels <= 2))
    plain = ~np.isin(columns, list(knowledge.derived))
    location, scale = location_and_scale(rows[:, columns])
    scores = np.nan_to_num((rows[:, columns] - location) / scale, posinf=0, neginf=0)
    gram = scores.T @ scores + np.eye(len(columns))
    gains = np.linalg.inv(gram).diagonal()[plain] / np.linalg.inv(gram[np.ix_(plain, plain)]).diagonal()
    free = {j: gain for j, gain in zip(columns[plain].tolist(), gains, strict=True) if not knowledge.dependants(j)}
    return max(free, key=free.__getitem__, default=None)


class _Adjustment:
    """Departures from MAR, applied to finished draws: the gate's shifts, then the user's deltas."""

    def __init__(self, values: np.ndarray, knowledge: Knowledge, gate: Gate | None) -> None:
        self.holes, self.knowledge = np.isnan(values), knowledge
        self.maps: dict[int, tuple[Mixture, Mixture]] = {}
        if gate and gate.shifts:
            plain, shifted = gate.predict(values, informative=False), gate.predict(values, informative=True)
            for j in (set(gate.shifts) & set(plain)) - set(knowledge.limits):
                before, after = plain[j], shifted[j]
                if isinstance(before, Mixture) and isinstance(after, Mixture):
                    self.maps[j] = before, after.truncate(*knowledge.range_of(j, np.flatnonzero(self.holes[:, j])))

    def __call__(self, fills: np.ndarray) -> None:
        for j, (before, after) in self.maps.items():  # keeping each draw's rank keeps the ties between a row's holes
            rows = self.holes[:, j]
            fills[rows, j] = after.quantile(before.cdf(fills[rows, j]).clip(0.001, 0.999))
        for j, delta in self.knowledge.delta.items():
            rows = np.flatnonzero(self.holes[:, j])
            fills[rows, j] = (fills[rows, j] + delta).clip(*self.knowledge.range_of(j, rows))
