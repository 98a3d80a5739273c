"""Simulated studies whose true coefficients are known, and the analysis of each."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from cellfill import Column

ROWS, VISITS = 300, 5
COVARIANCE = 0.7 * np.eye(3) + 0.3
EFFECTS = {
    "linear": {"a": 0.5, "b": 0.4, "c": -0.4},
    "interaction": {"a": 0.5, "b": 0.4, "c": -0.4, "ab": 0.4},
    "logistic": {"a": 1.15, "b": 0.92, "c": -0.92},  # R squared is 0.4 on the latent scale
    "clustered": {"a": 0.5, "b": 0.5},  # `a` varies within a patient and `b` does not
}
MECHANISMS = ("MCAR", "MAR")


@dataclass(frozen=True)
class Study:
    model: str
    mechanism: str
    number: int

    @property
    def columns(self) -> dict[str, Column]:
        declared = {"interaction": {"ab": Column(derived="a * b")}, "clustered": {"patient": Column(kind="group")}}
        return declared.get(self.model, {})

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The complete table, and the one with 30% holes."""
        rng = np.random.default_rng([zlib.crc32(self.model.encode()), self.number])
        whole = _clustered(rng) if self.model == "clustered" else _independent(self.model, rng)
        cause, hit = ("a", ["y"]) if self.model == "clustered" else ("y", ["a", "b", "c"])
        score = ((whole[cause] - whole[cause].mean()) / whole[cause].std()).to_numpy()[:, None]
        chance = 0.3 if self.mechanism == "MCAR" else expit(score - 1.02)  # which averages 0.3
        table = whole.copy()
        table[hit] = whole[hit].mask(rng.random((ROWS, len(hit))) < chance)
        return whole, table.assign(ab=table.a * table.b) if "ab" in table else table

    def analyse(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Estimates of the effects and their variances."""
        a, b, y = (table[name].to_numpy() for name in "aby")
        if self.model == "clustered":  # balanced, so the mixed model splits into one within patients and one between
            a, b, y = (cells.reshape(-1, VISITS) for cells in (a, b, y))
            within = _least_squares([(a.T - a.mean(1)).ravel()], (y.T - y.mean(1)).ravel(), spent=len(y) - 1)
            between = _least_squares([b.mean(1), a.mean(1)], y.mean(1))
            return np.array([within[0][0], between[0][0]]), np.array([within[1][0], between[1][0]])
        terms = [a, b, table["c"].to_numpy(), a * b][: len(EFFECTS[self.model])]
        return _logistic(terms, y) if self.model == "logistic" else _least_squares(terms, y)

    @property
    def df(self) -> int:
        return ROWS // VISITS - 3 if self.model == "clustered" else ROWS - 1 - len(EFFECTS[self.model])


def _independent(model: str, rng: np.random.Generator) -> pd.DataFrame:
    table = pd.DataFrame(rng.multivariate_normal(np.zeros(3), COVARIANCE, ROWS, method="cholesky"), columns=list("abc"))
    if model == "interaction":
        table["ab"] = table.a * table.b
    effects = np.array(list(EFFECTS[model].values()))
    signal = table.to_numpy() @ effects
    if model == "logistic":
        return table.assign(y=1.0 * (rng.random(ROWS) < expit(signal)))
    explained = effects[:3] @ COVARIANCE @ effects[:3] + (effects[3:] ** 2).sum() * (1 + 0.3**2)
    return table.assign(y=signal + np.sqrt(1.5 * explained) * rng.normal(size=ROWS))  # R squared is 0.4


def _clustered(rng: np.random.Generator) -> pd.DataFrame:
    patient = np.arange(ROWS // VISITS).repeat(VISITS)
    level, b, intercept = rng.normal(size=(3, ROWS // VISITS))[:, patient]
    a = 0.5 * level + rng.normal(size=ROWS)
    y = 0.5 * a + 0.5 * b + 0.7 * intercept + 0.6 * rng.normal(size=ROWS)
    return pd.DataFrame({"patient": patient, "a": a, "b": b, "y": y})


def _least_squares(terms: list[np.ndarray], y: np.ndarray, spent: int = 0) -> tuple[np.ndarray, np.ndarray]:
    x = np.column_stack([np.ones(len(y)), *terms])
    inverse = np.linalg.inv(x.T @ x)
    weights = inverse @ x.T @ y
    noise = np.square(y - x @ weights).sum() / (len(y) - len(weights) - spent)
    return weights[1:], noise * inverse.diagonal()[1:]


def _logistic(terms: list[np.ndarray], y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x = np.column_stack([np.ones(len(y)), *terms])
    weights = np.zeros(x.shape[1])
    for _ in range(8):
        p = expit(x @ weights)
        inverse = np.linalg.inv((x.T * p * (1 - p)) @ x)
        weights += inverse @ x.T @ (y - p)
    return weights[1:], inverse.diagonal()[1:]
