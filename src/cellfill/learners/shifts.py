"""How far to believe the network when it says that holes hide one tail. A false shift is worse than a missed one."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri

from cellfill.learners.contract import Shift

DOUBT = (0.4, 0.7)  # a column's shift fades in between these probabilities
LEAN = (2.5, 3.5)  # standard errors by which the rows with holes are predicted to lie toward the hidden tail
CERTAINTY = (0.75, 0.85)  # the mean probability that shapes alone need
MISFIT = (2, 3)  # of a cut bell; a true one scores about 1.5
_CONTINUOUS, _MOST_CELLS = 20, 400


def believed(values: np.ndarray, tails: Mapping[int, np.ndarray], leans: Mapping[int, float]) -> dict[int, Shift]:
    """`tails` has each column's probabilities of a low, no and a high tail. `leans` is positive toward the high one.

    Among weakly related columns, a natural bound looks like a hidden tail. So the suspect columns, taken together,
    need the other cells of their rows to agree, or else one of them must be a bell that lacks just its holes.
    """
    chances = {j: float(max(low, high)) for j, (low, _, high) in tails.items() if max(low, high) > DOUBT[0]}
    if not chances:
        return {}
    ups = {j: bool(tails[j][2] > tails[j][0]) for j in chances}
    lean = sum(leans[j] if up else -leans[j] for j, up in ups.items()) / np.sqrt(len(ups))
    trust = np.interp(lean, LEAN, (0, 1))
    if trust < 1 and (misfits := [m for j, up in ups.items() if (m := _misfit(values[:, j], up)) is not None]):
        bell = np.interp(min(misfits), MISFIT, (1, 0))
        trust = max(trust, bell * np.interp(np.mean([*chances.values()]), CERTAINTY, (0, 1)))
    weights = {j: float(trust * p * np.interp(p, DOUBT, (0, 1))) for j, p in chances.items()}
    return {j: Shift(high=weight * ups[j], low=weight * (not ups[j])) for j, weight in weights.items() if weight}


def _misfit(cells: np.ndarray, up: bool) -> float | None:
    """Shapiro and Francia's n(1 - r²) for a normal or log-normal column whose holes are its top or bottom cells."""
    known, holes = np.sort(cells[np.isfinite(cells)]), np.isnan(cells).sum()
    if len(np.unique(known)) < _CONTINUOUS:
        return None
    scores = ndtri((np.arange(len(known)) + 0.5 + holes * (not up)) / (len(known) + holes))
    shapes = [known / np.abs(known).max(), *([np.log(known)] if known[0] > 0 else [])]
    return min(len(known), _MOST_CELLS) * (1 - max(np.corrcoef(shape, scores)[0, 1] for shape in shapes) ** 2)
