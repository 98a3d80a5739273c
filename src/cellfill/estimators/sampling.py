"""Multiple imputation for a fitted imputer: what is known of the table goes to the sampler, and its draws come back."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cellfill.inference.convergence import Draws
from cellfill.inference.draws import draw_tables
from cellfill.inference.knowledge import Knowledge
from cellfill.learners.contract import Layout, Mapper
from cellfill.table.cells import as_number
from cellfill.table.fills import Filling
from cellfill.table.frames import Frame
from cellfill.table.relations import OneHot
from cellfill.table.schema import Batch, Schema

if TYPE_CHECKING:
    from cellfill.estimators.filler import Filler


def sample(
    filler: "Filler",
    frame: Frame,
    batch: Batch,
    m: int,
    delta: Mapping[Any, float],
    sweeps: int | None,
    first_row: int,
    mapper: Mapper,
) -> Draws:
    schema, support = filler.schema, filler.support
    deltas = _deltas(schema, delta)
    outcome = np.array([j == schema.target and field.modelled for j, field in enumerate(schema.fields)])
    drawn = schema.fillable | outcome
    # The models learn from the rows of the fit alone, so other rows go below those.
    own = np.array_equal(batch.values, support.values, equal_nan=True)
    rows = batch if own else support + batch
    tail = slice(len(rows.values) - len(frame), None)
    whole = Filling(schema, filler.relations, rows, True, drawn)
    binary = [field.ceiling == field.step == 1 and j not in deltas for j, field in enumerate(schema.fields)]
    layout = Layout(
        np.where(binary, 2, filler.layout.levels),
        schema.predictors | outcome,
        drawn & np.isfinite(support.values).any(axis=0),
    )
    numeric = np.flatnonzero(layout.targets & (layout.levels == 0) & whole.open.any(axis=0)).tolist()
    knowledge = Knowledge(
        bounds={j: _bounds(whole, j) for j in numeric},
        limits=rows.limits,
        derived={j: (inputs, partial(whole.derive, j)) for j, (inputs, _) in schema.formulas.items()},
        groups=schema.groups,
        outcome=schema.target if outcome.any() else None,
        delta=deltas,
        support=None if own else np.arange(len(rows.values)) < tail.start,
    )
    seed = filler.settings.seed
    rng = np.random.default_rng([seed, first_row])
    gate = filler.gate if filler.settings.mechanism == "informative" else None
    matrices, traces = draw_tables(whole.known, layout, knowledge, m, seed, sweeps, gate, mapper, stream=first_row)
    filling = whole if own else Filling(schema, filler.relations, batch, True, drawn)
    tables = []
    while matrices:
        guess = _without_ties(matrices.pop(0)[tail], filler, rng)
        fills = filling.settle(guess, np.full(guess.shape, np.nan))
        tables.append(schema.decode(frame, batch, {j: fills[j] for j in fills if schema.column(j).fill}, {}))
    return Draws(tables, {schema.names[j]: trace for j, trace in traces.items()})


def _deltas(schema: Schema, delta: Mapping[Any, float]) -> dict[int, float]:
    deltas = {schema.position(name, "delta="): as_number(amount) for name, amount in delta.items()}
    for j, amount in deltas.items():
        if schema.fields[j].levels or not schema.fields[j].modelled or not np.isfinite(amount):
            raise ValueError(f"delta= needs a numeric column and a finite amount, not {schema.names[j]!r}: {amount}.")
    return deltas


def _bounds(filling: Filling, j: int) -> tuple[np.ndarray, np.ndarray]:
    """Half a step wider than the column's bounds, so that rounding gives the end values their full share."""
    rows, half = np.arange(len(filling.known)), filling.schema.fields[j].step / 2
    low, high = filling.bounds(j, rows, filling.known)
    return np.broadcast_to(low - half, rows.shape), np.broadcast_to(high + half, rows.shape)


def _without_ties(guess: np.ndarray, filler: "Filler", rng: np.random.Generator) -> np.ndarray:
    """Where a one-hot group drew no 1, or several, the commoner columns are the likelier to get it."""
    for group in (relation for relation in filler.relations if isinstance(relation, OneHot)):
        shares = np.nanmean(filler.support.values[:, group.columns], axis=0)
        guess[:, group.columns] += 1e-2 / (1 + rng.exponential(1 / shares, (len(guess), len(shares))))
    return guess
