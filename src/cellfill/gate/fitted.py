"""The fitted gate: the winner's chains on the whole table, read through the choices made on hidden cells."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cellfill.chain import FittedChain
from cellfill.distributions import Distribution, Labels, Mixture, Ranges, mix
from cellfill.gate.calibration import calibrated_quantile
from cellfill.gate.choice import choose, shrink
from cellfill.gate.limits import apply_limit, fit_limits
from cellfill.gate.validation import answer, chains_of, or_else, spare_rows, validate
from cellfill.learners.censored import CensoredColumn
from cellfill.learners.contract import Layout, Mapper, Shift
from cellfill.learners.gaussian import is_narrow
from cellfill.recipes import PARTS, Recipe


@dataclass(frozen=True)
class Event:
    """An automatic decision that the user may want to know of."""

    column: int | None  # None for the whole table
    message: str


@dataclass(frozen=True)
class Gate:
    """`choices` is JSON data:

    - "winner": the chosen candidate.
    - "scores": each candidate's error on the hidden cells, and under "gated" the final one, on a scale where the
      mean's is about 1. Empty if the table was too small to hide any.
    - "columns": for each validated column, by `str(position)`: the number of hidden "cells", whether they "varied",
      its "alpha", its calibrating "spread", and "errors" keyed like the scores (root mean square in the column's units,
      or the root of Brier's score). A categorical column also has the "accuracy" of "gated" and of "mean".
    - "failures": [chain, column, cells] wherever a chain gave NaN.
    """

    layout: Layout
    choices: dict[str, Any]
    chains: dict[str, FittedChain]
    censored: dict[int, CensoredColumn]
    shifts: Mapping[int, Shift]
    events: list[Event]

    def predict(
        self, values: np.ndarray, informative: bool, mapper: Mapper = map, limits: Ranges | None = None
    ) -> dict[int, Distribution]:
        """Distributions for the holes of each target column that has any, in row order.

        They are not yet truncated. `limits` holds the detection limits for these rows, which apply in any case.
        """
        holes, winner = np.isnan(values) & self.layout.targets, self.choices["winner"]
        shifted = [j for j in self.shifts if informative]
        predictions = {name: self.chains[name].predict(values, holes, mapper) for name in chains_of([winner])}
        learned = predictions.get("learner", {})
        if shifted and not learned:
            learned = self.chains["learner"].predict(values, holes & np.isin(range(holes.shape[1]), shifted), mapper)
        distributions = {}
        for j, mean in predictions["mean"].items():
            column = {name: each[j] for name, each in predictions.items()}
            if not all(prediction.ignorable.finite().all() for prediction in column.values()):
                warnings.warn(f"A learner gave NaN for the column at position {j}; the mean stood in.", stacklevel=2)
            gated = shrink(answer(winner, column), mean.ignorable, self._chosen(j, "alpha"))
            if j in shifted and (moved := learned[j].shifted) is not None:
                share = min(self.shifts[j].high + self.shifts[j].low, 1.0)
                gated = mix([(1 - share, gated), (share, or_else(moved, gated))])
            if limits and j in limits and j in self.censored:
                rows, (low, high) = holes[:, j], limits[j]
                gated = apply_limit(gated, self.censored[j], values[rows], low[rows], high[rows])
            distributions[j] = gated
        return distributions

    def quantile(self, column: int, distribution: Mixture, q: float) -> np.ndarray:
        """The calibrated quantile of a distribution from `predict`, which may since have been truncated."""
        return calibrated_quantile(distribution, q, 1.0 if column in self.censored else self._chosen(column, "spread"))

    def probabilities(self, column: int, distribution: Labels) -> np.ndarray:
        """The calibrated label probabilities of a distribution from `predict`."""
        return distribution.temper(self._chosen(column, "spread")).probabilities

    def _chosen(self, column: int, key: str) -> float:
        return self.choices["columns"].get(str(column), {}).get(key, 1.0)


def fit_gate(
    values: np.ndarray,
    layout: Layout,
    recipe: Recipe,
    seed: int,
    mapper: Mapper = map,
    choices: dict[str, Any] | None = None,
    groups: Sequence[int] = (),
    limits: Ranges | None = None,
) -> Gate:
    """Validate the recipe's candidates and fit the winner. Given an earlier gate's `choices`, only fit the winner."""
    spare = spare_rows(values, layout, recipe, seed)
    support = values if spare is None else values[~spare]
    recipe = recipe if spare is None else _with_gaussian(recipe, layout)
    chains = {name: recipe.chain(name) for name in chains_of(recipe.candidates)}
    chains |= {name: replace(chain, groups=tuple(groups)) for name, chain in chains.items() if name != "mean"}
    done: dict[str, FittedChain] = {}

    def fit(candidates: list[str]) -> dict[str, FittedChain]:
        for name in chains_of(candidates):
            if name not in done:
                done[name] = chains[name].fit(support, layout, seed, mapper)
        return {name: done[name] for name in chains_of(candidates)}

    if choices is None:
        held, fitted = (values, None) if spare is None else (values[spare], fit([*recipe.candidates]))
        choices = choose(validate(held, layout, recipe, chains, seed, mapper, fitted), recipe)
    # Hidden cells cannot judge a shift, so the learner keeps its say on shifts even where it lost.
    reads_holes = recipe.shifts and any("learner" in PARTS[name] for name in recipe.candidates)
    kept = fit([choices["winner"], *["learner"] * reads_holes])
    shifts = dict(kept["learner"].shifts) if reads_holes else {}
    return Gate(layout, choices, kept, fit_limits(values, layout, limits or {}, seed), shifts, _events(choices, recipe))


def _with_gaussian(recipe: Recipe, layout: Layout) -> Recipe:
    """The ridge chain learns from a small sample, so on a tall table it is too weak a check on the learner."""
    if not (is_narrow(layout) and recipe.cautious and "ridge" in recipe.candidates[1:]):
        return recipe
    return replace(recipe, candidates=tuple(dict.fromkeys([recipe.candidates[0], "gaussian", *recipe.candidates])))


def _events(choices: dict[str, Any], recipe: Recipe) -> list[Event]:
    events = [
        Event(j, f"The {name} chain gave NaN for {count} hidden cells; the mean stood in.")
        for name, j, count in choices["failures"]
    ]
    if (winner := choices["winner"]) != recipe.candidates[0]:
        events.append(Event(None, f"On hidden cells, {winner!r} did better than {recipe.candidates[0]!r} and is used."))
    if recipe.hidden_sets and not choices["scores"]:
        events.append(Event(None, "There were too few known cells to hide any, so the fills are not validated."))
    return events
