"""The pre-training loop. It resumes from its checkpoint, and runs on CUDA where there is one."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cellfill.model.tokens import HOLES, LABEL, ROW, VALUES
from cellfill.training.loss import WEIGHTS, losses
from cellfill.training.network import SIZES, Network

log = logging.getLogger(__name__)
# How many leading features change sign when a table is negated.
ODD = {
    "support": ROW[0], "queries": ROW[0], "labels": LABEL[0], "value_summary": VALUES[0], "hole_summary": HOLES[0],
    "frame": 1, "anchors": None, "truth": None, "tail": None,
}  # fmt: skip
JOINT = 0.92  # share of the steps that train the encoder; the head is then finished on the frozen encoder
CHECKPOINT_EVERY = 2000


@dataclass(frozen=True)
class Plan:
    size: str = "base"
    steps: int = 40_000
    tables: int = 10  # in a step
    rate: float = 2e-3
    decay: float = 0.1


class Examples:
    """The tables in some shards, read from disk as they are needed."""

    def __init__(self, shards: list[Path]) -> None:
        self.tables: list[np.ndarray] = []
        for path in shards:
            records = np.asarray(np.load(path, mmap_mode="r"))
            self.tables += np.split(records, np.flatnonzero(np.diff(records["table"])) + 1)

    def batch(self, rng: np.random.Generator, count: int, device: str = "cpu") -> dict[str, Tensor]:
        """Random tables, half of them negated, with their columns along the first axis."""
        tables = [self.tables[k] for k in rng.integers(len(self.tables), size=count)]
        batch = {
            name: torch.from_numpy(np.concatenate([table[name] for table in tables])).to(device).float()
            for name in tables[0].dtype.names or ()
        }
        owner = np.repeat(np.arange(count), [len(table) for table in tables])
        batch["table"] = torch.from_numpy(owner).to(device)
        signs = torch.from_numpy(rng.choice([-1.0, 1.0], count)[owner]).to(device).float()
        for name, odd in ODD.items():
            batch[name][..., :odd] *= signs.view(-1, *[1] * (batch[name].dim() - 1))
        return batch


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum. PyTorch's own iterates in bfloat16, which most CPUs emulate very slowly."""

    def __init__(self, matrices: list[torch.nn.Parameter], lr: float, weight_decay: float) -> None:
        shapes = sorted({matrix.shape for matrix in matrices})
        groups = [{"params": [matrix for matrix in matrices if matrix.shape == shape]} for shape in shapes]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            live = [matrix for matrix in group["params"] if matrix.grad is not None]
            if not live:
                continue
            for matrix in live:
                self.state[matrix].setdefault("momentum", torch.zeros_like(matrix)).lerp_(matrix.grad, 0.05)
            x = torch.stack([matrix.grad.lerp(self.state[matrix]["momentum"], 0.95) for matrix in live])
            tall = x.shape[1] > x.shape[2]
            x = (x.mT if tall else x) / (x.norm(dim=(1, 2), keepdim=True) + 1e-9)
            for _ in range(4):
                gram = x @ x.mT
                x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
            for matrix, update in zip(live, x.mT if tall else x, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5)


@torch.random.fork_rng(devices=[])
def train(
    plan: Plan, examples: Examples, held_out: Examples, checkpoint: Path, until: int | None = None,
    trained: Network | None = None,
) -> Network:  # fmt: skip
    """Train up to step `until`, or to the end of the plan. Of a `trained` network, only the hole reader changes."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    network = (trained or Network(SIZES[plan.size])).to(device)
    if trained:
        trained.requires_grad_(False).hole_reader().requires_grad_(True)
    matrices = [p for p in network.parameters() if p.dim() == 2 and min(p.shape) > 24]
    others = [p for p in network.parameters() if all(p is not matrix for matrix in matrices)]
    optimisers = [torch.optim.AdamW(others, plan.rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True)]
    optimisers += [Muon(matrices, plan.rate, plan.decay)] if matrices else []  # type: ignore[list-item]
    parts, start, stop = [network, *optimisers], 0, until or plan.steps
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        start = saved["step"]
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)  # type: ignore[attr-defined]

    for step in range(start, stop):
        torch.manual_seed(step)
        network.train().encoder.requires_grad_(not trained and step < JOINT * plan.steps)
        terms = losses(network, examples.batch(np.random.default_rng(step), plan.tables, device))
        network.zero_grad()
        torch.stack([weight * terms[name] for name, weight in WEIGHTS.items()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5, error_if_nonfinite=True)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = plan.rate * min((step + 1) / 100, 1, 1.6 * (1 - step / plan.steps))
            optimiser.step()
        if (step + 1) % CHECKPOINT_EVERY == 0 or step + 1 == stop:
            states = [part.state_dict() for part in parts]  # type: ignore[attr-defined]
            torch.save({"step": step + 1, "states": states}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            log.info("step %d %s", step + 1, evaluate(network, held_out, device))
    return network.cpu()


@torch.no_grad()
def evaluate(network: Network, examples: Examples, device: str = "cpu") -> dict[str, float]:
    rng = np.random.default_rng(0)
    runs = [losses(network.eval(), examples.batch(rng, 20, device)) for _ in range(25)]
    return {name: round(float(np.mean([run[name].item() for run in runs])), 4) for name in runs[0]}
