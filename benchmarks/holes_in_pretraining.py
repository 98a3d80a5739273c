"""Does an in-context predictor gain from being pre-trained with holes?

Two small networks get the same start, tables, batches and steps. One never sees a hole, so it must be given
mean-filled inputs, as TabICL is. The other has holes in its prior and a channel that marks them, as TabPFN has.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from cellfill.training.missingness import sample_holes
from cellfill.training.prior import sample_table

STEPS, BATCH, ROWS, SUPPORT, WIDTH = 3000, 8, 160, 112, 32


class Block(nn.Module):
    """Cells learn of their row, then of how their column's features go with the support rows' residuals."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.from_row = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH)
        self.features, self.out, self.vote = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 1)

    def forward(self, cells: Tensor, residuals: Tensor) -> tuple[Tensor, Tensor]:
        support = residuals.shape[1]
        normed = self.norm(cells)
        features = nn.functional.gelu(self.features(normed) + self.from_row(normed.mean(2, keepdim=True)))
        features = features - features[:, :support].mean(1, keepdim=True)
        slopes = (features[:, :support] * residuals[:, :, None, None]).mean(1, keepdim=True)
        steps = features * slopes / (features[:, :support].square().mean(1, keepdim=True) + 0.05)
        return cells + self.out(steps), self.vote(steps.sum(2)).squeeze(-1) / cells.shape[2] ** 0.5


class Predictor(nn.Module):
    """Cells (table x row x column x channel) and the first rows' 0/1 labels in; the other rows' log-odds out."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(2, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(3))

    def forward(self, cells: Tensor, labels: Tensor) -> Tensor:
        cells, support = self.embed(cells), labels.shape[1]
        logits = labels.mean(1, keepdim=True).logit(0.01).expand(-1, cells.shape[1])
        for block in self.blocks:
            cells, votes = block(cells, labels - logits[:, :support].sigmoid())
            logits = logits + votes
        return logits[:, support:]


def channels(values: np.ndarray, support: int, marked: bool) -> Tensor:
    """Standardised cells with the mean in each hole, and a channel that marks holes or stays at zero."""
    known = np.ma.masked_invalid(values)
    scores = ((known - known[:support].mean(0)) / known[:support].std(0)).filled(0).clip(-4, 4)
    return torch.from_numpy(np.stack([scores, np.isnan(values) & marked], axis=-1)).float()


def batches(steps: int) -> Iterator[tuple[dict[bool, Tensor], Tensor]]:
    """The same tables without and with holes, and their labels: one column cut in two."""
    rng = np.random.default_rng(0)
    for _ in range(steps):
        width = int(rng.integers(4, 17))
        tables = [sample_table(rng, ROWS, width + 1) for _ in range(BATCH)]
        labels = np.array([t[:, 0] > np.quantile(t[:, 0], rng.uniform(0.15, 0.85)) for t in tables])
        whole = [t[:, 1:] for t in tables]
        holed = [np.where(sample_holes(rng, t)[0], np.nan, t) for t in whole]
        cells = {
            holes: torch.stack([channels(t, SUPPORT, holes) for t in version])
            for holes, version in ((False, whole), (True, holed))
        }
        yield cells, torch.from_numpy(labels).float()


def train(steps: int = STEPS) -> dict[bool, Predictor]:
    """The two networks, by whether they were pre-trained with holes."""
    networks = {}
    for holes in False, True:
        with torch.random.fork_rng():
            torch.manual_seed(0)
            networks[holes] = Predictor()
    # Adam and the clipping treat each network on its own, so one loop trains both.
    optimiser = torch.optim.AdamW([p for network in networks.values() for p in network.parameters()])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps, pct_start=0.1)
    for cells, labels in batches(steps):
        optimiser.zero_grad()
        for holes, network in networks.items():
            logits = network(cells[holes], labels[:, :SUPPORT])
            nn.functional.binary_cross_entropy_with_logits(logits, labels[:, SUPPORT:]).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
    return networks


@torch.no_grad()
def predict(network: Predictor, marked: bool, train: np.ndarray, target: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Class probabilities of the test rows, one class against the rest."""
    cells = channels(np.vstack([train, test]), len(train), marked)[None]
    odds = [network(cells, torch.from_numpy(target == label).float()[None])[0] for label in np.unique(target)]
    shares = torch.stack(odds, dim=1).double().sigmoid().numpy()
    return shares / shares.sum(axis=1, keepdims=True)
