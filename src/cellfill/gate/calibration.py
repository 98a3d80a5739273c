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
        else:
            below = np.concatenate([answer.cdf(truth) for answer, truth in trials if isinstance(answer, Mixture)])
            scores[j] = np.abs(ndtri(below.clip(1e-12, 1 - 1e-12))).clip(1e-3)
    return spreads | (_factors(scores) if scores else {})


def calibrated_quantile(answer: Mixture, q: float, spread: float) -> np.ndarray:
    """Stretches probabilities rather than values, so a spike at zero stays at zero."""
    return answer.quantile(ndtr(spread * ndtri(q)))


def _factors(scores: dict[int, np.ndarray]) -> dict[int, float]:
    """Empirical Bayes: a column keeps as much of its own factor as the columns differ by more than chance."""
    own = np.log([np.quantile(z, _LEVEL, method="weibull") / ndtri((1 + _LEVEL) / 2) for z in scores.values()])
    noise = _CELL_VARIANCE / np.array([len(z) for z in scores.values()])
    common = _toward(np.median(own), 0.0, np.median(own) ** 2, noise.mean() / len(own))
    factors = np.exp(_toward(own, common, np.mean((own - common) ** 2), noise))
    return dict(zip(scores, factors.tolist(), strict=True))


def _toward(estimate: np.ndarray, centre: float | np.ndarray, scatter: float, noise: np.ndarray) -> np.ndarray:
    signal = max(scatter - noise.mean(), 0)
    return centre + (estimate - centre) * signal / (signal + noise)


def _temperature(trials: list[tuple[Labels, np.ndarray]]) -> float:
    def loss(temperature: float) -> float:
        right = [a.temper(temperature).probabilities[np.arange(len(y)), y.astype(int)] for a, y in trials]
        prior = (np.log(temperature) / _TEMPERATURE_PRIOR_SCALE) ** 2 / 2
        return prior - np.log(np.concatenate(right) + 1e-4).sum()

    return float(min(_TEMPERATURES, key=loss))
