"""How much wider or narrower than the model's own a column's intervals must be, judged on hidden cells."""

import numpy as np
from scipy.special import ndtr, ndtri

from cellfill.distributions import Distribution, Labels, Mixture

_LEVEL = 0.9  # the coverage that is matched
_CELL_VARIANCE = 0.9  # of the logarithm of that quantile of absolute normal scores, times the number of cells
_TEMPERATURES = np.exp(np.linspace(-0.7, 0.7, 9))
_TEMPERATURE_PRIOR_SCALE = 0.15  # in logarithms


def calibrate(columns: dict[int, list[tuple[Distribution, np.ndarray]]]) -> dict[int, float]:
    """Each column's spread, from answers beside the truth: a factor on normal scores, or for labels a temperature."""
    spreads, scores = {}, {}
    for j, trials in columns.items():
        if isinstance(trials[0][0], Labels):
            spreads[j] = _temperature([(answer, truth) for answer, truth in trials if isinstance(answer, Labels)])
        elif all(isinstance(answer, Mixture) and not _has_atoms(answer) for answer, _ in trials):
            below = np.concatenate([answer.cdf(truth) for answer, truth in trials if isinstance(answer, Mixture)])
            scores[j] = np.abs(ndtri(below.clip(1e-12, 1 - 1e-12))).clip(1e-3)
    return dict.fromkeys(columns, 1.0) | spreads | (_factors(scores) if scores else {})


def calibrated_quantile(answer: Mixture, q: float, spread: float) -> np.ndarray:
    """Stretches probabilities rather than values, so a spike at zero stays at zero."""
    return answer.quantile(ndtr(spread * ndtri(q)))


def _has_atoms(answer: Mixture) -> bool:
    """The rank of a value that has a probability of its own says nothing about width."""
    return bool((answer.weights * (answer.scales == 0)).sum() > 0.5 * len(answer))


def _factors(scores: dict[int, np.ndarray]) -> dict[int, float]:
    """A few hidden cells say little, so a column follows the table, and the table the model, unless clearly apart."""
    own = np.log([np.quantile(z, _LEVEL, method="median_unbiased") / ndtri((1 + _LEVEL) / 2) for z in scores.values()])
    noise = _CELL_VARIANCE / np.array([len(z) for z in scores.values()])
    common = _beyond_chance(np.median(own), np.pi / 2 * noise.mean() / len(own))
    return dict(zip(scores, np.exp(common + _beyond_chance(own - common, noise)).tolist(), strict=True))


def _beyond_chance(estimate: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """0 within two standard errors, and nearly the whole estimate far outside."""
    return np.sign(estimate) * np.sqrt(np.maximum(estimate**2 - 4 * variance, 0))


def _temperature(trials: list[tuple[Labels, np.ndarray]]) -> float:
    def loss(temperature: float) -> float:
        right = [a.temper(temperature).probabilities[np.arange(len(y)), y.astype(int)] for a, y in trials]
        prior = (np.log(temperature) / _TEMPERATURE_PRIOR_SCALE) ** 2 / 2
        return prior - np.log(np.concatenate(right) + 1e-4).sum()

    return float(min(_TEMPERATURES, key=loss))
