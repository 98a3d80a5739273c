"""Ridge and kernel ridge regression, each with exact leave-one-out predictions for its own rows, and their blend."""

import numpy as np
from scipy.linalg import lapack

PENALTIES = np.array([1e-4, 1e-2, 0.3, 2, 6, 16, 40, 100, 300, 1000])
NEIGHBOURS = 5


class Ridge:
    """Weighted ridge regression of several targets, at the penalty that predicts the first one best."""

    def __init__(self, x: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        share = weights / weights.sum()
        self.centre, self.level = share @ x, share @ targets
        root = np.sqrt(share * len(x))[:, None]
        x, centred = (x - self.centre) * root, (targets - self.level) * root
        eigenvalues, self.axes = np.linalg.eigh(x.T @ x)
        scores = x @ self.axes
        inverses = 1 / (np.maximum(eigenvalues, 0)[:, None] + PENALTIES)
        moments, leverages = scores.T @ centred, scores**2 @ inverses
        slack = np.maximum(1 - leverages - share[:, None], 1e-6)
        misses = (centred[:, :1] - scores @ (inverses * moments[:, :1])) / slack
        best = np.argmin(np.einsum("ij,ij->j", misses, misses))
        self.inverse = inverses[:, best]
        slopes, slack = self.inverse[:, None] * moments, slack[:, best, None]
        self.slopes = self.axes @ slopes
        self.left_out = targets - (centred - scores @ slopes) / slack / root
        self.left_out_leverage = leverages[:, best] / (slack * root**2)[:, 0]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return (x - self.centre) @ self.slopes + self.level

    def leverage(self, x: np.ndarray) -> np.ndarray:
        return ((x - self.centre) @ self.axes) ** 2 @ self.inverse


class Kernel:
    """Kernel ridge regression under an exponential kernel, with each row's nearest neighbours.

    A prediction is the smoothed targets, then the first target at the nearest row and over the nearest few, then
    those two distances, unless `near` is false. The first `support` rows are fitted, and all get a left-out prediction.
    """

    def __init__(self, x: np.ndarray, targets: np.ndarray, noise: float, support: int, near: bool = True) -> None:
        self.x, self.near, targets = x[:support].copy(), near, targets[:support]
        self.labels, distances = targets[:, 0].copy(), self._distances(self.x)
        gram = np.exp(-distances)
        np.fill_diagonal(gram, 1 + noise)
        factor, _ = lapack.spotrf(gram.T, lower=True, overwrite_a=True)
        inverse, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
        self.dual = inverse.T @ (inverse @ targets.astype(np.float32))
        np.fill_diagonal(distances, 50)
        smoothed = targets - self.dual / np.einsum("ij,ij->j", inverse, inverse)[:, None]
        self.left_out = np.column_stack([smoothed, *self._neighbours(distances)])
        if len(x) > support:
            self.left_out = np.vstack([self.left_out, self.predict(x[support:])])

    def predict(self, x: np.ndarray) -> np.ndarray:
        distances = self._distances(x)
        return np.column_stack([np.exp(-distances) @ self.dual, *self._neighbours(distances)])

    def _distances(self, x: np.ndarray) -> np.ndarray:
        """Formed in double precision: in single, rounding would decide which of two equal rows is nearer."""
        left = np.column_stack([x, np.einsum("ij,ij->i", x, x) + 1e-8, np.ones(len(x))])
        right = np.column_stack([-2 * self.x, np.ones(len(self.x)), np.einsum("ij,ij->i", self.x, self.x)])
        squares = (left @ right.T).astype(np.float32)
        return np.sqrt(squares, out=squares)

    def _neighbours(self, distances: np.ndarray) -> tuple[np.ndarray, ...]:
        """Overwrites `distances`. A few passes of argmin beat a partial sort, and break ties the same way each time."""
        if not self.near:
            return ()
        rows, nearest, gaps = np.arange(len(distances)), [], []
        for _ in range(NEIGHBOURS):
            nearest.append(distances.argmin(1))
            gaps.append(distances[rows, nearest[-1]])
            distances[rows, nearest[-1]] = 50
        labels, closeness = self.labels[np.array(nearest)], 1 / (np.array(gaps) + 0.01) ** 2
        return labels[0], (labels * closeness).sum(0) / closeness.sum(0), gaps[0], gaps[-1]


def blend(predictions: np.ndarray, y: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Non-negative weights that sum to one, pulled toward the `usual` ones."""
    misses = predictions - y[:, None]
    gram = misses.T @ misses
    pull = 50 * (np.diag(gram).min() / max(len(y), 1) + 1e-9)
    offsets = np.eye(len(usual)) - usual[:, None]
    # On the simplex the added constant changes nothing, and it makes the rescaled non-negative solution the optimum.
    gram, free = (gram + pull * offsets.T @ offsets) / pull + 1.0, usual > 0
    # Murty's pivoting. Importing SciPy's optimisers for this would take a twentieth of a small command's time.
    for _ in range(2 ** len(usual)):
        weights = np.zeros(len(usual))
        weights[free] = np.linalg.solve(gram[free][:, free], np.ones(free.sum()))
        wrong = np.flatnonzero(np.where(free, weights < 0, gram @ weights < 1 - 1e-10))
        if not len(wrong):
            break
        free[wrong[-1]] ^= True
    return weights / weights.sum()


def metric(relevance: np.ndarray, support: int) -> np.ndarray:
    """The factor on each warped feature in the kernel's distances. With more `support`, minor features count more."""
    shares = relevance ** min(1, (400 / support) ** 0.5)
    return 0.35 * np.sqrt(shares * relevance.sum() / (shares.sum() + 1e-300))


def kernel_noise(y: np.ndarray, *left_outs: np.ndarray) -> float:
    """From the least error of other models' left-out predictions."""
    return 0.01 + min(1, *(np.mean((left_out[: len(y), 0] - y) ** 2) for left_out in left_outs)) ** 1.5
