"""Probabilities for a column with many labels, from the labels that share a forest's leaves with the row."""

import numpy as np
from scipy import sparse

from cellfill.distributions import Labels
from cellfill.model.design import Design
from cellfill.model.forest import Forest
from cellfill.model.linear import Linear

FORESTS, TREES = 16, 4


class LabelForest:
    """Each small forest splits on its own random code for the labels, so the cost does not grow with their number."""

    def __init__(self, design: Design, column: int, levels: int, rng: np.random.Generator) -> None:
        cells = design.values[:, column]
        labels = cells[np.isfinite(cells)].astype(int)
        linear = Linear(
            design, column, np.append(rng.normal(size=levels), np.nan)[np.nan_to_num(cells, nan=-1).astype(int)]
        )
        self.features, self.copula = linear.features, linear.copula
        self.frequencies = np.bincount(labels, minlength=levels) / len(labels)
        codes = rng.choice([-1.0, 1.0], (FORESTS, levels, 2))
        self.forests = [Forest(linear.warped, code[labels], TREES, rng) for code in codes]
        counts = self._membership(linear.warped).T @ sparse.eye_array(levels, format="csr")[labels]
        self.shares = sparse.diags_array(1 / np.maximum(counts.sum(1), 1) / (FORESTS * TREES)) @ counts

    def predict(self, rows: np.ndarray) -> Labels:
        warped = self.copula.complete(self.features.read(rows))
        return Labels(0.98 * (self._membership(warped) @ self.shares).toarray() + 0.02 * self.frequencies)

    def _membership(self, warped: np.ndarray) -> sparse.csr_array:
        """Rows x the nodes of all forests, with a 1 at each leaf that the row reaches."""
        starts = np.cumsum([0, *(len(forest.left) for forest in self.forests)])
        leaves = np.vstack([forest.leaves(warped) + start for forest, start in zip(self.forests, starts, strict=False)])
        steps = np.arange(len(warped) + 1) * len(leaves)
        return sparse.csr_array((np.ones(leaves.size), leaves.T.ravel(), steps), (len(warped), starts[-1]))
