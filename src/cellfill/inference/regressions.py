"""Bayesian regressions for draws. Each `update` draws fresh parameters, which is what carries model uncertainty.

`x` is a standardised design whose first column is all ones.
"""

import numpy as np
from scipy.sparse import csc_array

_CROWDED = 5  # rows for each weight
_PRIOR_PRECISION = 1 / 2.5**2  # of a log odds ratio for one standard deviation; keeps perfect prediction finite


def membership(codes: np.ndarray, count: int) -> csc_array:
    """Classes x rows, with a 1 where the row is in the class."""
    return csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=(count, len(codes)))


def _draw_normal(precision: np.ndarray, pull: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The solution of `precision @ x = pull`, and noise whose covariance is the inverse of `precision`."""
    push = np.linalg.cholesky(precision) @ rng.standard_normal(len(pull))
    solution, noise = np.linalg.solve(precision, np.array([pull, push]).T).T
    return solution, noise


class Linear:
    """A Gibbs sampler for ridge regression with a learned penalty and, given `groups` of them, a random intercept."""

    def __init__(self, groups: int = 0) -> None:
        self.penalty, self.group_ratio = 1.0, 1.0  # the second is the intercepts' variance over the noise's
        self.intercepts = np.zeros(groups or 1)

    def update(self, x: np.ndarray, y: np.ndarray, group: np.ndarray, rng: np.random.Generator) -> None:
        self.centre = y.mean()
        data = np.column_stack([x, y - self.centre])
        gram, grouped = data.T @ data, len(self.intercepts) > 1
        if grouped:  # integrating the intercepts out lets the sampler move freely
            sums = membership(group, len(self.intercepts)) @ data
            gains = 1 / (sums[:, 0] + 1 / self.group_ratio)
            gram -= sums.T @ (sums * gains[:, None])
        # Shrinkage biases the later analysis, so it fades out where there are many rows for each weight.
        penalty = self.penalty * min(_CROWDED * x.shape[1] / len(y), 1)
        prior = np.diag(np.append(1e-9, np.full(x.shape[1] - 1, max(penalty, 1e-10 * len(y)))))
        best, noise = _draw_normal(gram[:-1, :-1] + prior, gram[:-1, -1], rng)
        error = max(gram[-1, -1] - best @ gram[:-1, -1], 1e-14 * gram[-1, -1], 1e-200)
        self.scale = np.sqrt(error / rng.chisquare(max(len(y) - 1, 1)))
        self.weights = best + self.scale * noise
        size = np.square(self.weights[1:] / self.scale).sum()
        self.penalty = rng.chisquare(x.shape[1]) / (size + 0.01)
        if grouped:
            spread = self.scale * np.sqrt(gains) * rng.standard_normal(len(gains))
            self.intercepts = gains * (sums[:, -1] - sums[:, :-1] @ self.weights) + spread
            seen = self.intercepts[sums[:, 0] > 0] / self.scale
            self.group_ratio = min((seen @ seen + 0.05) / rng.chisquare(len(seen)), 1e6)

    def predict(self, x: np.ndarray, group: np.ndarray) -> np.ndarray:
        return self.centre + x @ self.weights + self.intercepts[group]


class Logit:
    """Multinomial logistic regression, drawn from the normal approximation to its posterior."""

    def __init__(self, classes: int, features: int) -> None:
        self.best = np.zeros((classes - 1, features))  # the first class is the reference

    def update(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        classes, features = self.best.shape
        found = y[:, None] == np.arange(1, classes + 1)
        for _ in range(30):
            self.weights = self.best
            expected = np.exp(self.log_probabilities(x)[:, 1:])
            weighted = (expected[:, :, None] * x[:, None, :]).reshape(len(x), -1)
            hessian = _PRIOR_PRECISION * np.eye(self.best.size) - weighted.T @ weighted
            for k in range(classes):
                block = slice(k * features, (k + 1) * features)
                hessian[block, block] += weighted[:, block].T @ x
            gradient = ((found - expected).T @ x - _PRIOR_PRECISION * self.best).ravel()
            step, noise = _draw_normal(hessian, gradient, rng)
            self.best = self.best + step.reshape(classes, -1) / max(np.abs(step).max(), 1)
            if step @ gradient < 1:  # the step was within the posterior's own spread, so the next would be negligible
                break
        self.weights = self.best + noise.reshape(classes, -1)

    def log_probabilities(self, x: np.ndarray) -> np.ndarray:
        return _log_softmax(np.column_stack([np.zeros(len(x)), x @ self.weights.T]))


class Discriminant:
    """Linear discriminant analysis, for more labels than `Logit` can afford."""

    def __init__(self, classes: int) -> None:
        self.classes = classes

    def update(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        x, sizes = x[:, 1:], np.bincount(y, minlength=self.classes)[:, None]
        sums = membership(y, self.classes) @ x
        scatter = x.T @ x - sums.T @ (sums / np.maximum(sizes, 1)) + np.eye(x.shape[1])
        self.whiten = np.linalg.inv(np.linalg.cholesky(scatter / max(len(x) - self.classes, 1))).T
        self.means = sums @ self.whiten / sizes + rng.standard_normal(sums.shape) / np.sqrt(sizes)
        self.offsets = np.log(rng.gamma(sizes[:, 0])) - np.square(self.means).sum(axis=1) / 2

    def log_probabilities(self, x: np.ndarray) -> np.ndarray:
        return _log_softmax(x[:, 1:] @ self.whiten @ self.means.T + self.offsets)


def _log_softmax(scores: np.ndarray) -> np.ndarray:
    return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
