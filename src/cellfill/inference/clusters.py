"""Groups of rows, as draws use them."""

import numpy as np

from cellfill.inference.regressions import membership


class Clusters:
    """One group column. A row of no known group is a group of its own."""

    def __init__(self, cells: np.ndarray) -> None:
        names, self.codes = np.unique(cells, return_inverse=True, equal_nan=False)
        self.count = len(names)
        self.members, self.sizes = membership(self.codes, self.count), np.bincount(self.codes)[self.codes, None]

    def means(self, x: np.ndarray) -> np.ndarray:
        """The mean over each row's group."""
        return (self.members @ x)[self.codes] / self.sizes

    def means_of_others(self, x: np.ndarray) -> np.ndarray:
        """The same without the row itself, drawn a little toward 0."""
        return self.means(x) - x / self.sizes

    def leaders(self, cells: np.ndarray) -> np.ndarray | None:
        """If `cells` never vary within a group, like a patient's sex: for each row, the row that speaks for it."""
        known = np.isfinite(cells)
        order = np.argsort(~known, kind="stable")
        leaders = order[np.unique(self.codes[order], return_index=True)[1]][self.codes]
        followers = known & (leaders != np.arange(len(cells)))
        if not followers.any() or (cells[leaders] != cells)[followers].any():
            return None
        shares = np.unique(cells[known], return_counts=True)[1] / known.sum()
        return leaders if (shares @ shares) ** followers.sum() < 1e-3 else None  # or it may be chance
