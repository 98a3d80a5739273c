"""A Gaussian fitted to incomplete rows, and the completions that it gives."""

import numpy as np
from numba import njit


def fit_gaussian(z: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of standardised columns with holes, by EM with a light ridge."""
    rows, width = z.shape
    ridge = np.eye(width) * (0.002 + 0.15 * (width / rows) ** 1.5)
    holes = np.isnan(z)
    filled, spread = np.where(holes, 0.0, z), np.diag(holes.sum(0)).astype(float)
    mean = np.zeros(width)
    covariance = (filled.T @ filled + spread) / rows + ridge
    for _ in range(steps if holes.any() else 0):
        spread = np.zeros((width, width))
        filled, _ = complete(z, mean, np.linalg.inv(covariance), np.zeros(width), spread)
        mean = filled.mean(0)
        filled -= mean
        covariance = (filled.T @ filled + spread) / rows + ridge
    return mean, covariance


def forget(filled: np.ndarray, mean: np.ndarray, precision: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Completed rows, with the masked `columns` at their conditional mean given the others."""
    forgotten, rows = filled.copy(), precision[columns]
    forgotten[:, columns] -= (filled - mean) @ np.linalg.solve(rows[:, columns], rows).T
    return forgotten


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def complete(
    z: np.ndarray, mean: np.ndarray, precision: np.ndarray, slope: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row with its holes at their conditional mean, and the variance that they leave in `row @ slope`.

    The holes' conditional covariances are summed into `spread`.
    """
    rows, width = z.shape
    filled, doubt = np.empty((rows, width)), np.zeros(rows)
    holes, block = np.empty(width, np.uint32), np.empty((width, width))
    centred, pull = np.empty(width), np.empty(width)
    for i in range(rows):
        count = 0
        for j in range(width):
            filled[i, j], centred[j] = z[i, j], z[i, j] - mean[j]
            if np.isnan(z[i, j]):
                holes[count], centred[j] = j, 0.0
                count += 1
        for a in range(count):
            total = 0.0
            for j in range(width):
                total += precision[holes[a], j] * centred[j]
            pull[a] = total
            for b in range(count):
                block[a, b] = precision[holes[a], holes[b]]
        # Gauss-Jordan in place: the blocks are too small to repay a LAPACK call, and need no pivoting.
        for a in range(count):
            pivot, block[a, a] = 1 / block[a, a], 1.0
            for c in range(count):
                block[a, c] *= pivot
            for b in range(count):
                if b != a:
                    factor, block[b, a] = block[b, a], 0.0
                    for c in range(count):
                        block[b, c] -= factor * block[a, c]
        for a in range(count):
            total = mean[holes[a]]
            for b in range(count):
                total -= block[a, b] * pull[b]
                doubt[i] += slope[holes[a]] * block[a, b] * slope[holes[b]]
                spread[holes[a], holes[b]] += block[a, b]
            filled[i, holes[a]] = total
    return filled, doubt
