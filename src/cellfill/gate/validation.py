"""Hiding known cells, and collecting every candidate's answers for them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cellfill.chain import Chain, FittedChain
from cellfill.distributions import Distribution, mix
from cellfill.learners.contract import Layout, Mapper, Prediction
from cellfill.recipes import PARTS, Recipe

MAX_ROWS = 4000  # that have hidden cells
MAX_COLUMNS = 200  # that are validated, where validation costs a fit of its own
BLOCK_OVERLAP = 0.7  # of the rows where either of two columns has a hole, the share where both do
TALL = 20_000  # rows, from which one in twenty can be spared


@dataclass(frozen=True)
class Trial:
    """Some hidden cells of one column."""

    truth: np.ndarray
    answers: dict[str, Distribution]  # by candidate
    failures: dict[str, int]  # by chain: the cells where it gave NaN, and the mean stood in


def spare_rows(values: np.ndarray, layout: Layout, recipe: Recipe, seed: int) -> np.ndarray | None:
    """A mask of rows that a tall table can do without, so that one fit serves for both validation and filling.

    That fit sees no hidden cell, so the gate's own holes cannot dilute the evidence for a shift.
    """
    if recipe.hidden_sets != 1 or len(values) < TALL:
        return None
    if (np.isfinite(values).sum(axis=0) < TALL // 20)[layout.targets].any():
        return None
    return np.random.default_rng(seed).permutation(len(values)) < min(len(values) // 20, MAX_ROWS)


def hide(
    values: np.ndarray, columns: np.ndarray, share: float, rng: np.random.Generator, in_blocks: bool = False
) -> np.ndarray:
    """A mask of cells to hide. It depends on which cells are known, and never on their values.

    With `in_blocks`, columns that go missing together are hidden together: their real holes cannot lean on one another.
    Other columns then take turns, so that a hidden cell's row loses as few of its other cells as it can.
    """
    rows = rng.choice(len(values), min(len(values), MAX_ROWS), replace=False)
    leaders = _block_leaders(np.isnan(values[np.ix_(rows, columns)])) if in_blocks else range(len(columns))
    hidden, orders, turns = np.zeros(values.shape, bool), {}, int(1 / share) if in_blocks else 1
    for count, leader in enumerate(rng.permutation(np.unique(leaders))):
        rows = np.roll(rows, -(len(rows) // turns)) if count % turns else rng.permutation(rows)
        orders[leader] = rows
    for j, leader in zip(columns, leaders, strict=True):
        known = orders[leader][np.isfinite(values[orders[leader], j])]
        hidden[known[: round(share * len(known))], j] = True
    return hidden


def _block_leaders(holes: np.ndarray) -> list[int]:
    """For each column, the first one that has mostly the same holes."""
    flags = holes.astype(np.float32)
    both, counts = flags.T @ flags, flags.sum(axis=0)
    alike = (both >= 2) & (both >= BLOCK_OVERLAP * (counts[:, None] + counts - both))
    return (alike | np.eye(len(alike), dtype=bool)).argmax(axis=0).tolist()


def chains_of(candidates: Iterable[str]) -> list[str]:
    """The chains behind `candidates`. The mean comes always: columns shrink toward it, and it stands in for NaN."""
    return list(dict.fromkeys(["mean", *(part for candidate in candidates for part in PARTS[candidate])]))


def answer(candidate: str, predictions: Mapping[str, Prediction]) -> Distribution:
    """A candidate's distribution, from its chains' predictions for the same cells."""
    parts = [or_else(predictions[part].ignorable, predictions["mean"].ignorable) for part in PARTS[candidate]]
    return parts[0] if len(parts) == 1 else mix([(1 / len(parts), part) for part in parts])


def or_else(first: Distribution, second: Distribution) -> Distribution:
    usable = first.finite()
    return first if usable.all() else mix([(usable, first), (~usable, second)])


def run_trials(
    values: np.ndarray,
    layout: Layout,
    candidates: Sequence[str],
    chains: Mapping[str, Chain],
    hidden: np.ndarray,
    seed: int,
    mapper: Mapper = map,
    fitted: Mapping[str, FittedChain] | None = None,
) -> dict[int, Trial]:
    """Ask every candidate for the `hidden` cells. Chains are fitted without them, unless fitted on other rows."""
    masked = np.where(hidden, np.nan, values)
    asked = replace(layout, targets=np.asarray(hidden.any(axis=0)), trial=True)
    predictions = {}
    for name, chain in chains.items():
        # Sweeps need every column's fills; a single pass needs only the columns that are asked for.
        model = fitted[name] if fitted else chain.fit(masked, layout if chain.sweeps else asked, seed, mapper)
        predictions[name] = model.predict(masked, hidden, mapper)
    trials = {}
    for j in np.flatnonzero(asked.targets).tolist():
        column = {name: each[j] for name, each in predictions.items()}
        trials[j] = Trial(
            values[hidden[:, j], j],
            {candidate: answer(candidate, column) for candidate in (*candidates, "mean")},
            {name: int((~prediction.ignorable.finite()).sum()) for name, prediction in column.items()},
        )
    return trials


def validate(
    values: np.ndarray,
    layout: Layout,
    recipe: Recipe,
    chains: Mapping[str, Chain],
    seed: int,
    mapper: Mapper = map,
    fitted: Mapping[str, FittedChain] | None = None,
) -> dict[int, list[Trial]]:
    """Each validated column's trials, one for each hidden set."""
    rng = np.random.default_rng(seed)
    columns = np.flatnonzero(layout.targets)
    if not len(columns):
        return {}
    if not fitted and len(columns) > MAX_COLUMNS:
        columns = rng.choice(columns, MAX_COLUMNS, replace=False)
    trials: dict[int, list[Trial]] = {}
    for _ in range(recipe.hidden_sets):
        hidden = hide(values, columns, recipe.hidden_share, rng, in_blocks=recipe.cautious)
        if hidden.any():
            for j, trial in run_trials(values, layout, recipe.candidates, chains, hidden, seed, mapper, fitted).items():
                trials.setdefault(j, []).append(trial)
    return trials
