"""Ask the hole reader which columns' holes hide one tail. A false shift is worse than a missed one."""

from pathlib import Path

import numpy as np

from cellfill.learners.contract import Shift
from cellfill.model import runtime
from cellfill.model.design import Design
from cellfill.model.signs import read_signs, readable

DOUBT = (0.3, 0.6)  # a shift fades in as one tail's probability exceeds the other's by these margins
CERTAINTY = (0.88, 0.97)  # and as the probability that the most suspect column is not ignorable passes these


def find_shifts(design: Design, columns: list[int], weights: Path | None) -> dict[int, Shift]:
    """For some numeric columns, which are read together."""
    if not (columns := readable(design, columns)):
        return {}
    shifts = {}
    chances = runtime.read_holes(weights, read_signs(design, columns))
    trust = np.interp(1 - chances[:, 2].min(), CERTAINTY, (0, 1))
    for j, (lowest, low, _, high, highest) in zip(columns, chances.tolist(), strict=True):
        lead = high + highest - low - lowest
        if weight := float(trust * abs(lead) * np.interp(abs(lead), DOUBT, (0, 1))):
            if lead > 0:
                shifts[j] = Shift(high=weight, low=0.0, hard=highest / (high + highest))
            else:
                shifts[j] = Shift(high=0.0, low=weight, hard=lowest / (low + lowest))
    return shifts
