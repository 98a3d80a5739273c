"""The network: an encoder of rows, and an in-context head over it.

Axes: C target columns, S support rows, H rows with a hole in the target, Q query rows, D token width, W column width.

The head answers two questions and keeps them apart. What is a cell's value, given its row? That path sees no holes of
the target column. And what is it, given that the holes hide one tail? Whether they do is for `reader` to say.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cellfill.model.stack import BASES
from cellfill.model.tokens import HOLES, LABEL, ROW, VALUES

HEADS = 4
DROPOUT = 0.15  # only in layers that run once a column: they see a hundred times fewer examples than the rest
BELLS = 3  # Gaussian components; two more are atoms at the smallest and the largest observed value


@dataclass(frozen=True)
class Size:
    token: int
    column: int
    depth: int
    reader: int  # the hole reader's width


SIZES = {
    "tiny": Size(16, 16, 1, 16),
    "small": Size(40, 64, 2, 64),
    "base": Size(64, 96, 2, 112),
    "paper": Size(512, 512, 6, 112),
}


def zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Block(nn.Sequential):
    """A residual pre-norm perceptron."""

    def __init__(self, width: int, growth: int = 2, dropout: float = 0) -> None:
        hidden = growth * width
        inner = nn.Linear(width, hidden), nn.ReLU(inplace=True), nn.Dropout(dropout), zeroed(nn.Linear(hidden, width))
        super().__init__(nn.LayerNorm(width), *inner)

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _blocks(width: int, count: int, dropout: float = 0) -> nn.Sequential:
    return nn.Sequential(*(Block(width, dropout=dropout) for _ in range(count)))


def _attend(queries: Tensor, memory: Tensor, used: Tensor) -> Tensor:
    """Multi-head attention. `memory` is keys and values side by side; `used` is 0 where a key must be ignored."""
    q, k, v = (x.unflatten(-1, (HEADS, -1)).transpose(-2, -3) for x in (queries, *memory.chunk(2, -1)))
    scores = q * q.shape[-1] ** -0.5 @ k.transpose(-1, -2) + (used.unsqueeze(-3) - 1) * 60
    return (scores.softmax(-1) @ v).transpose(-2, -3).flatten(-2)


class Pool(nn.Module):
    """Rows to one vector: their mean, and three learned weighted means."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.score, self.out = nn.Linear(size.token, 3), nn.Linear(4 * size.token, size.column)

    def forward(self, tokens: Tensor, used: Tensor) -> Tensor:
        weights = (F.pad(self.score(tokens), (0, 1)).transpose(1, 2) + (used[:, None] - 1) * 60).softmax(-1)
        return self.out((weights * used[:, None] @ tokens).flatten(1))


class Encoder(nn.Sequential):
    """A row, without its own target, to a fixed-length vector. Its input has channels for holes and infinities."""

    def __init__(self, size: Size) -> None:
        super().__init__(nn.Linear(sum(ROW), size.token), _blocks(size.token, (size.depth + 1) // 2))


class Context(nn.Module):
    """The first half of the head, run once at fit: support rows and holes to what queries need."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        token, column = size.token, size.column
        self.label, self.support = nn.Linear(sum(LABEL), token), nn.Sequential(Block(token, 1), nn.LayerNorm(token))
        self.memory, self.pool_support = nn.Linear(token, 2 * token), Pool(size)
        self.values, self.column = nn.Linear(sum(VALUES), column), _blocks(column, (size.depth + 1) // 2, DROPOUT)
        self.to_ignorable = nn.Sequential(nn.LayerNorm(column), nn.Linear(column, 2 * token))
        self.hole, self.pool_holes = nn.LayerNorm(token), Pool(size)
        self.holes, self.shift = nn.Linear(sum(VALUES) + sum(HOLES), column), Block(column, 2, DROPOUT)
        self.to_shifted = nn.Sequential(nn.LayerNorm(column), nn.Linear(column, 2 * token))

    def forward(
        self, support: Tensor, labels: Tensor, support_used: Tensor, holes: Tensor, holes_used: Tensor,
        value_summary: Tensor, hole_summary: Tensor,
    ) -> tuple[Tensor, Tensor]:  # fmt: skip
        """Memory (C, S, 2D), and each column's gains and biases (C, 4D)."""
        support = self.support(support + self.label(labels))
        column = self.column(self.values(value_summary) + self.pool_support(support, support_used))
        shift = self.holes(torch.cat([value_summary, hole_summary], -1))
        shift = self.shift(shift + 0.3 * (column + self.pool_holes(self.hole(holes), holes_used)))
        return self.memory(support), torch.cat([self.to_ignorable(column), self.to_shifted(shift)], -1)


class Answer(nn.Module):
    """The second half of the head: query rows to distributions."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        token = size.token
        self.query, self.out = (
            nn.Sequential(nn.LayerNorm(token), nn.Linear(token, token)),
            zeroed(nn.Linear(token, token)),
        )
        self.trunk, self.branch, self.tail = (
            _blocks(token, size.depth),
            _blocks(token, size.depth // 2),
            nn.Linear(1, token),
        )
        self.ignorable = nn.Sequential(nn.LayerNorm(token), zeroed(nn.Linear(token, 3 * BELLS + 2 + len(BASES))))
        self.shifted = nn.Sequential(nn.LayerNorm(token), zeroed(nn.Linear(token, 2 * (3 * BELLS + 2 + 2))))

    def forward(
        self, queries: Tensor, anchors: Tensor, memory: Tensor, support_used: Tensor,
        film: Tensor, frame: Tensor, tail: Tensor,
    ) -> tuple[Tensor, Tensor]:  # fmt: skip
        """Mixtures of (weights, means, scales): ignorable (C, Q, 3, K), and softly and hard shifted (2, C, Q, 3, K)."""
        gain, bias, shifted_gain, shifted_bias = film[:, None].chunk(4, -1)
        middle, half, error = frame[:, None].chunk(3, -1)
        tail, blend = tail[:, None, None], anchors[..., :1]
        x = queries * (1 + 0.3 * gain) + 0.3 * bias
        x = self.trunk(x + self.out(_attend(self.query(x), memory, support_used[:, None])))
        shape, reweigh = self.ignorable(x).split([3 * BELLS + 2, len(BASES)], -1)
        centre = blend + 0.15 * (reweigh * (anchors[..., 1:] - blend)).sum(-1, keepdim=True)
        x = self.branch(x * (1 + 0.3 * shifted_gain) + 0.3 * shifted_bias + self.tail(tail))
        shifted, reach, stretch = torch.stack(self.shifted(x).chunk(2, -1)).split([3 * BELLS + 2, 1, 1], -1)
        moved = centre + (0.5 + 0.5 * reach) * (middle + tail * half - centre)
        unit = (error * (1 + half)).sqrt() * (0.5 * stretch.clamp(-8.0, 6.0)).exp() * 0.5
        return _mixture(shape, centre, error, middle, half), _mixture(shifted, moved, unit, middle, half)


def _mixture(shape: Tensor, centre: Tensor, unit: Tensor, middle: Tensor, half: Tensor) -> Tensor:
    logits, offsets, log_scales, atoms = shape.split([BELLS, BELLS, BELLS, 2], -1)
    ends = torch.cat([middle - half, middle + half], -1).expand_as(atoms)
    nearness = (1 - (centre - ends).abs() / (2 * half)).clamp(0.01, 1.0)
    ladder = torch.linspace(-1, 1, BELLS, device=shape.device)
    weights = torch.cat([logits, 2 * atoms + nearness.log() - 1.5], -1).softmax(-1)
    means = torch.cat([centre + unit * 0.5 * (offsets + ladder), ends], -1)
    scales = F.pad(unit * 0.7 * log_scales.clamp(-6.0, 4.0).exp(), (0, 2))
    return torch.stack([weights, means, scales], -2)


class Network(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.encoder, self.context, self.answer = Encoder(size), Context(size), Answer(size)
