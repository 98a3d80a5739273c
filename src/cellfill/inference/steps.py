"""One column's part in a sweep of draws."""


import numpy as np

from cellfill.distributions import Labels, Mixture
from cellfill.inference.clusters import Clusters
from cellfill.inference.conditionals import Censored, Conditional, Label, Matched, Number, Rows
from cellfill.inference.knowledge import Knowledge
from cellfill.learners.censored import censored, fit_powers
from cellfill.learners.contract import Layout
from cellfill.learners.features import Features, commonest, location_and_scale

PROPOSALS = 16  # for each hole, where bounds or the outcome choose among them
FEW_VALUES = 12
SPIKE = 0.15  # the share of cells with one value from which a column is no longer continuous


class Step:
    """Holds what all chains share. Each chain has a conditional of its own, from `conditional`.

    A derived column such as a product makes the outcome non-linear in its inputs, and no regression of an input on
    the outcome agrees with that. So an input is proposed without the outcome, and `judge`, the outcome's own step,
    picks among the proposals by its likelihood (substantive-model-compatible imputation).
    """

    def __init__(
        self,
        values: np.ndarray,
        start: np.ndarray,
        layout: Layout,
        column: int,
        knowledge: Knowledge,
        clusters: list[Clusters],
        judge: "Step | None",
    ) -> None:
        """`start` is any completion of `values`, `layout` marks this column's predictors, finest `clusters` first."""
        cells = values[:, column]
        self.column, self.knowledge, self.clusters, self.judge = column, knowledge, clusters, judge
        self.holes = np.flatnonzero(np.isnan(cells) & layout.targets[column])
        self.derived_holes = np.isnan(values[self.holes]) if judge else None
        self.low, self.high = knowledge.range_of(column, self.holes)
        self.bounded = bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())
        support = np.ones(len(cells), bool) if knowledge.support is None else knowledge.support
        known = np.isfinite(cells) & support
        self.values, counts = np.unique(cells[known], return_counts=True)
        self.labelled = len(self.values) > 1 and bool(layout.levels[column] or len(self.values) == 2)
        self.discrete = len(self.values) <= FEW_VALUES or counts.max() > max(SPIKE * known.sum(), 5)
        self.leaders = next((found for each in clusters if (found := each.leaders(cells)) is not None), None)
        self.group = clusters[0].codes if clusters else np.zeros(len(cells), int)
        self.shares = commonest(cells, 8) if layout.levels[column] > 2 else None
        self.own = location_and_scale(self._own(start))

        self.features = Features(start, layout, column)
        x = self.features.encode(start)
        self.location, scale = location_and_scale(x)
        self.scale = np.where(((x == 0) | (x == 1)).all(axis=0), 0.5, scale)  # a rare label is no outlier
        self.context = self._context(start, self._standardised(start))
        self.width = 1 + x.shape[1] + self.context.shape[1]

        self.power = None
        cut = censored(cells, *knowledge.limits[column]) & support if column in knowledge.limits else ~support & support
        if cut.any() and not layout.levels[column] and len(self.values) > 2:
            rows = np.flatnonzero(known | cut)
            models = fit_powers(self._standardised(start[rows]), cells[rows], *knowledge.range_of(column, rows))
            self.power = max(models, key=lambda model: model.log_likelihood).power
        # Where the observed rows are a biased sample given the predictors, the model learns from its own draws too.
        drawn = np.isnan(cells) & layout.targets[column] & support & bool(judge or self.power)
        self.support = np.flatnonzero(known | drawn)

    def conditional(self) -> Conditional:
        groups = self.clusters[0].count if self.clusters else 0
        if self.power:
            return Censored(groups, self.power, self.low, self.high)
        if self.labelled:
            return Label(self.values, self.width)
        return Matched(groups) if self.discrete else Number(groups)

    def learn(self, fills: np.ndarray, model: Conditional, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw the model's parameters. Gives every row's predictors: its own, and those from its groups."""
        x = self._standardised(fills)
        context = self._context(fills, x)
        y = fills[self.support, self.column]
        model.update(self._rows(x[self.support], context, self.support), y, rng)
        return x, context

    def draw(self, fills: np.ndarray, models: dict[int, Conditional], rng: np.random.Generator) -> None:
        """Redraw this column's holes in `fills`."""
        model, count = models[self.column], PROPOSALS if self.judge or self.bounded else 1
        x, context = self.learn(fills, model, rng)
        proposals = model.propose(self._rows(x[self.holes], context, self.holes), count, rng)
        if count > 1:
            proposals = self._choose(proposals, fills, models, rng)
        fills[self.holes, self.column] = proposals[:, 0]
        if self.leaders is not None:
            fills[self.holes, self.column] = fills[self.leaders[self.holes], self.column]

    def _choose(
        self, proposals: np.ndarray, fills: np.ndarray, models: dict[int, Conditional], rng: np.random.Generator
    ) -> np.ndarray:
        allowed = (proposals >= self.low[:, None]) & (proposals <= self.high[:, None])
        if (stuck := ~allowed.any(axis=1)).any():
            near = Mixture.normal(proposals[stuck].mean(axis=1), proposals[stuck].std(axis=1))
            proposals[stuck, -1], allowed[stuck, -1] = near.truncate(self.low[stuck], self.high[stuck]).draw(rng), True
        scores = np.where(allowed, 0.0, -np.inf)
        if self.judge and self.derived_holes is not None:
            # With the current value among the proposals, resampling is an exact Markov step.
            current = fills[self.holes, self.column]
            proposals = np.column_stack([proposals, current])
            scores = np.column_stack([scores, np.where((current >= self.low) & (current <= self.high), 0, -np.inf)])
            scores += self.judge.score(self, proposals, fills, models[self.judge.column], rng)
        chosen = Labels(np.exp(scores - scores.max(axis=1, keepdims=True))).draw(rng)
        return np.take_along_axis(proposals, chosen[:, None], axis=1)

    def score(
        self, step: "Step", proposals: np.ndarray, fills: np.ndarray, model: Conditional, rng: np.random.Generator
    ) -> np.ndarray:
        """The log likelihood of this column's cells under each proposal for the holes of another `step`."""
        context, count = self.learn(fills, model, rng)[1], proposals.shape[1]
        rows = step.holes.repeat(count)
        trial = fills[rows]
        trial[:, step.column] = proposals.ravel()
        self.knowledge.derive(trial, np.repeat(step.derived_holes, count, axis=0))
        y = trial[:, self.column]
        scores = model.log_likelihood(
            self._rows(self._standardised(trial), context, rows), np.nan_to_num(y, posinf=0, neginf=0)
        )
        return np.where(np.isfinite(y), scores, 0).reshape(-1, count)

    def _standardised(self, fills: np.ndarray) -> np.ndarray:
        x = (self.features.encode(fills) - self.location) / self.scale
        x[np.isnan(x)] = 0  # a predictor that is left unfilled
        return x

    def _own(self, fills: np.ndarray) -> np.ndarray:
        cells = fills[:, [self.column]]
        return cells if self.shares is None else (cells == self.shares).astype(float)

    def _context(self, fills: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Group means of the predictors, and of the column itself wherever no random intercept stands for them."""
        if not self.clusters:
            return x[:, :0]
        own = np.nan_to_num((self._own(fills) - self.own[0]) / self.own[1], posinf=0, neginf=0)
        others = [each.means_of_others(own) for each in self.clusters[not self.labelled :]]
        return np.hstack([self.clusters[0].means(x), *others])

    def _rows(self, x: np.ndarray, context: np.ndarray, rows: np.ndarray) -> Rows:
        return Rows(np.hstack([np.ones((len(x), 1)), x, context[rows]]), self.group[rows])
