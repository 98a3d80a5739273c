"""The pre-training loop. It resumes from its checkpoint, and runs on CUDA where there is one."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from cellfill.training.batches import Batch, Batches

log = logging.getLogger(__name__)
Model = TypeVar("Model", bound=nn.Module)
JOINT = 0.95  # share of the steps that train an encoder; the head is then finished on the frozen encoder
CHECKPOINT_EVERY = 2000


@dataclass(frozen=True)
class Plan(Generic[Model]):
    build: Callable[[], Model]
    losses: Callable[[Model, Batch], dict[str, Tensor]]
    weights: Mapping[str, float]  # of the losses
    steps: int
    examples: int  # in a step
    rate: float = 2e-3
    decay: float = 0.1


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
def train(plan: Plan[Model], batches: Batches, held_out: Batches, checkpoint: Path, until: int | None = None) -> Model:
    """Train up to step `until`, or to the end of the plan."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    network = plan.build().to(device)
    matrices = [p for p in network.parameters() if p.dim() == 2 and min(p.shape) > 24]
    others = [p for p in network.parameters() if all(p is not matrix for matrix in matrices)]
    optimisers = [torch.optim.AdamW(others, plan.rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True)]
    optimisers += [Muon(matrices, plan.rate, plan.decay)] if matrices else []  # type: ignore[list-item]
    parts: list[Any] = [network, *optimisers]
    start, stop = 0, until or plan.steps
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        start = saved["step"]
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)

    for step in range(start, stop):
        torch.manual_seed(step)
        if hasattr(network, "encoder"):
            network.get_submodule("encoder").requires_grad_(step < JOINT * plan.steps)
        terms = _losses(plan, network.train(), batches(np.random.default_rng(step), plan.examples))
        network.zero_grad()
        torch.stack([weight * terms[name] for name, weight in plan.weights.items()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5, error_if_nonfinite=True)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = plan.rate * min((step + 1) / 100, 1, 1.6 * (1 - step / plan.steps))
            optimiser.step()
        if (step + 1) % CHECKPOINT_EVERY == 0 or step + 1 == stop:
            states = [part.state_dict() for part in parts]
            torch.save({"step": step + 1, "states": states}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            log.info("step %d %s", step + 1, evaluate(plan, network, held_out))
    return network.cpu()


@torch.no_grad()
def evaluate(plan: Plan[Model], network: Model, batches: Batches) -> dict[str, float]:
    rng = np.random.default_rng(0)
    runs = [_losses(plan, network.eval(), batches(rng, plan.examples)) for _ in range(50)]
    return {name: round(float(np.mean([run[name].item() for run in runs])), 4) for name in runs[0]}


def _losses(plan: Plan[Model], network: Model, batch: Batch) -> dict[str, Tensor]:
    device = next(network.parameters()).device
    return plan.losses(network, {name: tensor.to(device) for name, tensor in batch.items()})
