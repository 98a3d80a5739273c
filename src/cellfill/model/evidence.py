"""Everything that the network is told about one target, gathered the same way in pre-training and in use."""

from dataclasses import dataclass

import numpy as np

from cellfill.model.design import SAMPLE, Design, standardise
from cellfill.model.linear import Linear
from cellfill.model.stack import Stack
from cellfill.model.tokens import HOLES, Tokeniser

FEWEST = 8  # observed cells needed to model a target from other columns


@dataclass(frozen=True)
class Effort:
    """How much work goes into one target."""

    kernel_rows: int
    trees: int
    support_tokens: int
    hole_tokens: int


class Evidence:
    """`target` is the column itself, or an indicator of one of its labels. It must vary."""

    def __init__(
        self, design: Design, column: int, target: np.ndarray, effort: Effort, rng: np.random.Generator
    ) -> None:
        (self.centre,), (self.scale,) = standardise(target[:, None])
        self.ends = target[np.isfinite(target)].min(), target[np.isfinite(target)].max()
        linear = Linear(design, column, np.where(np.isfinite(target), (target - self.centre) / self.scale, np.nan))
        self.stack = stack = Stack(linear, effort.kernel_rows, effort.trees, rng)
        self.tokeniser = tokeniser = Tokeniser(stack, linear)
        missing = np.isnan(target[:SAMPLE])
        self.hole_rows = np.flatnonzero(missing)[: effort.hole_tokens]
        holes, self.hole_anchors = self.queries(design.values[self.hole_rows])
        hole_summary = (
            tokeniser.hole_summary(missing.mean(), self.hole_anchors[:, 0]) if len(holes) else np.zeros(sum(HOLES))
        )
        self.context = {
            "support": _fixed(tokeniser.row_tokens(stack.support[: effort.support_tokens]), effort.support_tokens),
            "labels": _fixed(tokeniser.label_tokens(effort.support_tokens), effort.support_tokens),
            "support_used": _fixed(np.ones(len(stack.y)), effort.support_tokens),
            "holes": _fixed(holes, effort.hole_tokens),
            "holes_used": _fixed(np.ones(len(holes)), effort.hole_tokens),
            "value_summary": tokeniser.value_summary(linear.y, -self.centre / self.scale).astype(np.float32),
            "hole_summary": hole_summary.astype(np.float32),
        }
        del stack.support  # as large as the table, and of no use to queries

    def queries(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tokens and anchors of rows of the table."""
        readings = self.stack.read(rows)
        return self.tokeniser.row_tokens(readings), self.tokeniser.anchors(readings)


def _fixed(tokens: np.ndarray, count: int) -> np.ndarray:
    padded = np.zeros((count, *tokens.shape[1:]), np.float32)
    padded[: len(tokens)] = tokens[:count]
    return padded
