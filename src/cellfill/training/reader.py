"""The hole reader: a second, smaller network that says whether each column's holes hide one of its tails.

Its inputs cost far less than the main network's evidence, so it learns from several times as many tables.
Axes: T tables, C columns with holes, P partners of a column.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cellfill.model.signs import COLUMN, PARTNER
from cellfill.training.network import Block, zeroed

TAILS = 5  # the lowest values, low ones, none, high ones, the highest


class Vote(nn.Module):
    """The columns of a table pool their evidence, since their holes often share a cause."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ballot = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())
        self.count = nn.Sequential(nn.Linear(2 * width + 1, width), nn.GELU(), zeroed(nn.Linear(width, width)))
        self.block = Block(width, dropout=0.1)

    def forward(self, columns: Tensor, members: Tensor) -> Tensor:
        size = members.sum(1, keepdim=True).clamp(min=1.0)
        mean = members @ self.ballot(columns) / size
        company = size.log() - 2
        return self.block(columns + members.T @ self.count(torch.cat([mean, mean * company, company], -1)))


class Reader(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.partner = nn.Sequential(nn.Linear(sum(PARTNER), half), nn.ReLU(), nn.Linear(half, half), nn.ReLU())
        self.column = nn.Sequential(nn.Linear(sum(COLUMN) + 2 * half, width), Block(width, dropout=0.1))
        self.votes = nn.ModuleList(Vote(width) for _ in range(2))
        self.out = nn.Sequential(nn.LayerNorm(width), zeroed(nn.Linear(width, TAILS)))

    def forward(self, columns: Tensor, partners: Tensor, members: Tensor) -> Tensor:
        """Logits (C, TAILS). `members` (T, C) says which table each column belongs to."""
        each = self.partner(partners) * partners[..., PARTNER[0], None]  # that feature is 0 for padding
        x = self.column(torch.cat([columns, each.sum(1) / 4, each.amax(1)], -1))
        for vote in self.votes:
            x = vote(x, members)
        return self.out(x)

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Cross-entropies of the tail's side, and of its side and hardness. A wide table's columns count for less."""
        members, tail = batch["members"], batch["tail"].long()
        share = members.sum(1) ** -0.5 @ members
        logs = self(batch["columns"], batch["partners"], members).log_softmax(-1)
        sides = torch.stack([logs[:, :2].logsumexp(-1), logs[:, 2], logs[:, 3:].logsumexp(-1)], -1)
        terms = {"side": (sides, tail.sign() + 1), "tail": (logs, tail + 2)}
        return {name: F.nll_loss(*term, reduction="none") @ share / share.sum() for name, term in terms.items()}
