"""How far to believe the network when it says that holes hide one tail. A false shift is worse than a missed one."""

from collections.abc import Mapping

import numpy as np

from cellfill.learners.contract import Shift

DOUBT = (0.4, 0.7)  # a column's shift fades in between these probabilities
LEAN = (2.5, 3.5)  # standard errors by which the rows with holes are predicted to lie toward the hidden tail
CERTAINTY = (0.75, 0.85)  # the mean probability that stands in for that


def believed(tails: Mapping[int, np.ndarray], leans: Mapping[int, float]) -> dict[int, Shift]:
    """`tails` has each column's probabilities of a low, no and a high tail. `leans` is positive toward the high one.

    Among weakly related columns, a natural bound looks like a hidden tail. So the suspect columns, taken together,
    need the other cells of their rows to agree, or else near certainty.
    """
    suspects = {j: (max(low, high), high > low) for j, (low, _, high) in tails.items() if max(low, high) > DOUBT[0]}
    if not suspects:
        return {}
    lean = sum(leans[j] if up else -leans[j] for j, (_, up) in suspects.items()) / np.sqrt(len(suspects))
    certainty = np.mean([chance for chance, _ in suspects.values()])
    trust = max(np.interp(lean, LEAN, (0, 1)), np.interp(certainty, CERTAINTY, (0, 1)))
    weights = {j: (float(trust * p * np.interp(p, DOUBT, (0, 1))), bool(up)) for j, (p, up) in suspects.items()}
    return {j: Shift(high=weight * up, low=weight * (not up)) for j, (weight, up) in weights.items() if weight}
