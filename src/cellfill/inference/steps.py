"""One column's part in a sweep of draws."""

import numpy as np

from cellfill.distributions import Mixture
from cellfill.inference.clusters import Clusters
from cellfill.inference.conditionals import Censored, Conditional, Label, Matched, Number, Rows
from cellfill.inference.knowledge import Knowledge
from cellfill.learners.censored import Power, censored, fit_powers
from cellfill.learners.contract import Layout
from cellfill.learners.features import Features, commonest, location_and_scale

PROPOSALS = 12  # for each hole, where bounds or the outcome choose among them
FEW_VALUES = 12
SPIKE = 0.15  # the share of cells with one value from which a column is no longer continuous

SKEW = 1.5  # from which a line and its residuals no longer give a column's shape


class Predictors:
    """One column's standardised predictors: each row's own, and its context, which comes from its groups."""

    def __init__(self, support: np.ndarray, layout: Layout, column: int, clusters: list[Clusters], labelled: bool):
        self.features, self.column, self.clusters = Features(support, layout, column), column, clusters
        x = self.features.encode(support)
        self.location, scale = location_and_scale(x)
        self.scale = np.where(((x == 0) | (x == 1)).all(axis=0), 0.5, scale)  # a rare label is no outlier
        self.labels = commonest(support[:, column], 8) if layout.levels[column] > 2 else None
        self.own_location, self.own_scale = location_and_scale(self._own(support))
        self.averaged = clusters if labelled else clusters[1:]  # a number's finest groups get random intercepts

    def context(self, fills: np.ndarray) -> np.ndarray:
        """Group means of the predictors, and of the column itself in the group's other rows."""
        if not self.clusters:
            return fills[:, :0]
        own = _finite((self._own(fills) - self.own_location) / self.own_scale)
        others = (each.means_of_others(own) for each in self.averaged)
        return np.hstack([self.clusters[0].means(self.standardised(fills)), *others])

    def read(self, cells: np.ndarray, context: np.ndarray, rows: np.ndarray) -> Rows:
        """`cells` are the rows at the positions `rows`, or variants of them."""
        x = np.concatenate([np.ones((len(rows), 1)), self.standardised(cells), context[rows]], axis=1)
        return Rows(x, self.clusters[0].codes[rows] if self.clusters else 0 * rows, rows)

    def standardised(self, cells: np.ndarray) -> np.ndarray:
        return _finite((self.features.encode(cells) - self.location) / self.scale)

    def _own(self, fills: np.ndarray) -> np.ndarray:
        cells = fills[:, [self.column]]
        return cells if self.labels is None else (cells == self.labels).astype(float)


class Step:
    """Holds what all chains share. Each chain has a model of its own, from `conditional`.

    A derived column such as a product makes the outcome non-linear in its inputs, and no regression of an input on
    the outcome agrees with that. So an input is proposed without the outcome, and `judge`, the outcome's own step,
    picks among the proposals by its likelihood (substantive-model-compatible imputation).
    """

    def __init__(
        self,
        holes: np.ndarray,
        start: np.ndarray,
        layout: Layout,
        column: int,
        knowledge: Knowledge,
        clusters: list[Clusters],
        judge: "Step | None",
    ) -> None:
        """`start` is any completion of the table, `layout` marks this column's predictors, finest `clusters` first."""
        self.column, self.knowledge, self.judge, self.all_holes = column, knowledge, judge, holes
        cells, support = np.where(holes[:, column], np.nan, start[:, column]), knowledge.support_of(start)
        known, drawn = np.isfinite(cells) & support, holes[:, column] & layout.targets[column]
        self.holes = np.flatnonzero(drawn)
        self.parts = np.flatnonzero(drawn & support), np.flatnonzero(drawn & ~support)
        self.low, self.high = knowledge.range_of(column, np.arange(len(cells)))
        self.values, counts = np.unique(cells[known], return_counts=True)
        self.labelled = len(self.values) > 1 and bool(layout.levels[column] or len(self.values) == 2)
        discrete = len(self.values) <= FEW_VALUES or counts.max() > max(SPIKE * known.sum(), 5)
        self.matched = discrete or _skewed(cells[known])
        self.groups = clusters[0].count if clusters else 0
        self.leaders = next((found for each in clusters if (found := each.leaders(cells)) is not None), None)
        self.predictors = Predictors(start[support], layout, column, clusters, self.labelled)
        self.width = self.predictors.read(start[:1], self.predictors.context(start), np.arange(1)).x.shape[1]
        self.power = None if self.labelled or len(self.values) < 2 else self._censored_power(cells, start, support)
        # Where the observed rows are a biased sample given the predictors, the model learns from its own draws too.
        self.support = np.flatnonzero(known | (drawn & support & bool(judge or self.power)))

    def conditional(self) -> Conditional:
        if self.power:
            return Censored(self.groups, self.power, self.low, self.high)
        if self.labelled:
            return Label(self.values, self.width)
        return Matched(self.groups) if self.matched else Number(self.groups)

    def draw(
        self, fills: np.ndarray, models: dict[int, Conditional], rng: np.random.Generator, noise: np.random.Generator
    ) -> None:
        """Redraw this column's holes in `fills`. `noise` serves the rows outside the support."""
        # A column that is complete in the support must not use up `rng`: other blocks of rows may skip it.
        source = rng if len(self.parts[0]) else noise
        contexts = {step.column: step._learn(fills, models[step.column], source) for step in (self, self.judge) if step}
        for rows, source in zip(self.parts, (rng, noise), strict=True):
            if len(rows):
                query = self.predictors.read(fills[rows], contexts[self.column], rows)
                proposals, scores = self._propose(query, models[self.column], source)
                if judge := self.judge:
                    # With the current value among the proposals, resampling is an exact Markov step.
                    proposals[:, 0], scores[:, 0] = fills[rows, self.column], 0
                    trials = self._trials(fills, rows, proposals)
                    scores += judge._score(trials, rows, models[judge.column], contexts[judge.column])
                chosen = (scores + source.gumbel(size=scores.shape)).argmax(axis=1)  # in proportion to the weights
                fills[rows, self.column] = proposals[np.arange(len(rows)), chosen]
        if self.leaders is not None:
            fills[self.holes, self.column] = fills[self.leaders[self.holes], self.column]

    def _learn(self, fills: np.ndarray, model: Conditional, rng: np.random.Generator) -> np.ndarray:
        """Draw the model's parameters, and give the context that they were drawn in."""
        context, support = self.predictors.context(fills), fills[self.support]
        model.update(self.predictors.read(support, context, self.support), support[:, self.column], rng)
        return context

    def _propose(self, query: Rows, model: Conditional, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Proposals for each row, and their log weights, which rule out those beyond the bounds."""
        low, high = self.low[query.positions, None], self.high[query.positions, None]
        bounded = np.isfinite(low).any() or np.isfinite(high).any()
        proposals = model.propose(query, PROPOSALS if self.judge or bounded else 1, rng)
        allowed = (proposals >= low) & (proposals <= high)
        if (stuck := ~allowed.any(axis=1)).any():
            near = Mixture.normal(proposals[stuck].mean(axis=1), proposals[stuck].std(axis=1))
            proposals[stuck, -1], allowed[stuck, -1] = near.truncate(low[stuck], high[stuck]).draw(rng), True
        return proposals, np.where(allowed, 0.0, -np.inf)

    def _trials(self, fills: np.ndarray, rows: np.ndarray, proposals: np.ndarray) -> np.ndarray:
        """Each row once for each of its proposals."""
        trials = fills[rows].repeat(proposals.shape[1], axis=0)
        trials[:, self.column] = proposals.ravel()
        self.knowledge.derive(trials, self.all_holes[rows].repeat(proposals.shape[1], axis=0))
        return trials

    def _score(self, trials: np.ndarray, rows: np.ndarray, model: Conditional, context: np.ndarray) -> np.ndarray:
        query, y = self.predictors.read(trials, context, rows.repeat(len(trials) // len(rows))), trials[:, self.column]
        known = np.isfinite(y)
        return (known * model.log_likelihood(query, np.where(known, y, self.values[-1]))).reshape(len(rows), -1)

    def _censored_power(self, cells: np.ndarray, start: np.ndarray, support: np.ndarray) -> Power | None:
        """The power that suits the column best, if it has censored holes."""
        if self.column not in self.knowledge.limits:
            return None
        cut = censored(cells, *self.knowledge.limits[self.column])
        if not cut.any():
            return None
        rows = support & (cut | np.isfinite(cells))
        models = fit_powers(self.predictors.standardised(start[rows]), cells[rows], self.low[rows], self.high[rows])
        return max(models, key=lambda model: model.log_likelihood).power


def _skewed(cells: np.ndarray) -> bool:
    location, scale = location_and_scale(cells)
    return bool(abs(np.mean(((cells - location) / scale) ** 3)) > SKEW)


def _finite(scores: np.ndarray) -> np.ndarray:
    """Cells that are left unfilled count as average."""
    scores[~np.isfinite(scores)] = 0
    return scores
