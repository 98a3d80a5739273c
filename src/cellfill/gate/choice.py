"""From trials to the gate's choices: one winner for the table, and a shrinkage and a calibration for each column."""

from typing import Any

import numpy as np

from cellfill.distributions import Distribution, Labels, mix
from cellfill.gate.calibration import calibrate
from cellfill.gate.validation import Trial
from cellfill.recipes import Recipe

ALPHA_PRIOR_SCALE = 0.07  # of a cautious gate's normal prior for alpha, which is centred on 1


def choose(trials: dict[int, list[Trial]], recipe: Recipe) -> dict[str, Any]:
    """The choices as JSON data; `Gate` lists the keys."""
    if not trials:
        return {"winner": recipe.candidates[0], "scores": {}, "columns": {}, "failures": []}
    columns = {j: _Column(each) for j, each in sorted(trials.items())}
    names = list(dict.fromkeys((*recipe.candidates, "mean")))

    def score(name: str, shrunk: bool) -> float:
        errors = [c.error(name, c.alpha(name, recipe.cautious) if shrunk else 1) / c.unit for c in columns.values()]
        return float(np.mean(errors))

    scores = {name: score(name, shrunk=False) for name in names}
    if recipe.cautious:
        bar = min(scores.get(name, np.inf) for name in ("mean", "ridge", "gaussian"))
        winner = next(name for name in names if min(scores[name], score(name, shrunk=True)) <= bar)
    else:
        winner = min(names, key=scores.__getitem__)
    alphas = {j: column.alpha(winner, recipe.cautious) for j, column in columns.items()}
    spreads = calibrate(
        {j: [(shrink(t.answers[winner], t.answers["mean"], alphas[j]), t.truth) for t in trials[j]] for j in columns}
    )
    return {
        "winner": winner,
        "scores": scores | {"gated": score(winner, shrunk=True)},
        "columns": {str(j): c.summary(winner, alphas[j]) | {"spread": spreads[j]} for j, c in columns.items()},
        "failures": [
            [name, j, count]
            for j, each in trials.items()
            for name in each[0].failures
            if (count := sum(trial.failures[name] for trial in each))
        ],
    }


def shrink(answer: Distribution, mean: Distribution, alpha: float) -> Distribution:
    return answer if alpha == 1 else mix([(alpha, answer), (1 - alpha, mean)])


class _Column:
    """One column's hidden cells as points: numbers, or for labels one-hot rows, whose squared error is Brier's."""

    def __init__(self, trials: list[Trial]) -> None:
        self.points = {name: np.vstack([_points(t.answers[name]) for t in trials]) for name in trials[0].answers}
        self.labelled = isinstance(trials[0].answers["mean"], Labels)
        truth, mean = np.concatenate([trial.truth for trial in trials])[:, None], self.points["mean"]
        self.truth = (truth == np.arange(mean.shape[1])).astype(float) if self.labelled else truth
        # The mean's own error would be a noisy unit, and zero where a few hidden cells happen to be alike.
        marginal = trials[0].answers["mean"]
        spread = np.sqrt(max(1 - mean[0] @ mean[0], 0)) if isinstance(marginal, Labels) else marginal.scales[0, 0]
        self.unit = max(float(spread), self.error("mean", 1)) or np.inf

    def shrunk(self, name: str, alpha: float) -> np.ndarray:
        return alpha * self.points[name] + (1 - alpha) * self.points["mean"]

    def error(self, name: str, alpha: float) -> float:
        return float(np.linalg.norm(self.shrunk(name, alpha) - self.truth) / np.sqrt(len(self.truth)))

    def alpha(self, name: str, cautious: bool) -> float:
        """Lies between 1 and the least-squares value, so it never raises the error on these cells."""
        said, found = self.points[name] - self.points["mean"], self.truth - self.points["mean"]
        size = np.vdot(said, said)
        if not size:
            return 1.0
        best = float(np.clip(np.vdot(said, found) / size, 0, 1))
        prior = cautious * (self.error(name, best) / ALPHA_PRIOR_SCALE) ** 2
        return float((size * best + prior) / (size + prior))

    def summary(self, winner: str, alpha: float) -> dict[str, Any]:
        errors = {name: self.error(name, 1) for name in self.points} | {"gated": self.error(winner, alpha)}
        varied = bool(np.ptp(self.truth, axis=0).any())
        summary = {"cells": len(self.truth), "varied": varied, "alpha": alpha, "errors": errors}
        if self.labelled:
            said = {"gated": self.shrunk(winner, alpha), "mean": self.points["mean"]}
            truth = self.truth.argmax(axis=1)
            summary["accuracy"] = {name: float(np.mean(p.argmax(axis=1) == truth)) for name, p in said.items()}
        return summary


def _points(answer: Distribution) -> np.ndarray:
    return answer.probabilities if isinstance(answer, Labels) else answer.mean()[:, None]
