"""Score the fills of one run, as the boards do."""

import numpy as np

from cellfill.boards.runs import Run


def score(run: Run, filled: np.ndarray) -> dict[str, float]:
    """Scores of the filled test rows. A score with no cell to stand on is left out.

    `nrmse` and `mae` are means over the numeric columns with holes, and `accuracy` over the categorical ones.
    `r` is the correlation of filled with true deviations from the known mean, over all numeric holes.
    """
    values, scored = run.table.values, run.scored()
    known = run.masked()[0]
    errors: dict[str, list[float]] = {"nrmse": [], "mae": [], "accuracy": []}
    deviations = []
    for j in np.flatnonzero(scored.any(axis=0)):
        column = values[:, j]
        truth, fills = column[run.in_test][scored[:, j]], filled[scored[:, j], j]
        if run.table.categorical[j]:
            errors["accuracy"].append(np.mean(fills == truth))
            continue
        deviations.append((np.array([fills, truth]) - np.nanmean(known[:, j])) / (np.nanstd(column) or 1))
        low, span = np.nanmin(column[~run.in_test]), _span(column[~run.in_test]) or 1
        truth, fills = (truth - low) / span, (fills - low) / span
        if len(np.unique(column[~np.isnan(column)])) == 2:
            fills = (fills >= 0.5).astype(float)
        errors["nrmse"].append(np.sqrt(np.mean((fills - truth) ** 2)) / (_span(column[run.in_test]) / span or 1))
        errors["mae"].append(np.mean(np.abs(fills - truth)))
    scores = {name: float(np.mean(each)) for name, each in errors.items() if each}
    return scores | ({"r": _cosine(*np.hstack(deviations))} if deviations else {})


def _span(column: np.ndarray) -> float:
    return float(np.nanmax(column) - np.nanmin(column))


def _cosine(fills: np.ndarray, truth: np.ndarray) -> float:
    """Zero where either side does not deviate beyond rounding error, as when the mean is the fill."""
    lengths = np.linalg.norm([fills, truth], axis=1)
    return float(fills @ truth / lengths.prod()) if lengths.min() > 1e-8 else 0.0
