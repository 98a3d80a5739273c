"""What pre-training minimises: the error of the mean and the CRPS, for ignorable cells and for hidden tails."""

import math

import torch
from torch import Tensor

from cellfill.training.network import Network

# The absolute error keeps a rare, huge value in a hidden tail from dragging every fill after it.
WEIGHTS = {"error": 1.0, "crps": 0.7, "shifted_error": 0.12, "shifted_miss": 0.15, "shifted_crps": 0.12}


def losses(network: Network, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """The terms in `WEIGHTS`, and the closed-form blend's error beside them."""
    queries, tail = network.encoder(batch["queries"]), batch["tail"]
    memory, film = network.context(
        network.encoder(batch["support"]), batch["labels"], batch["support_used"],
        queries[:, : batch["holes_used"].shape[1]], batch["holes_used"],
        batch["value_summary"], batch["hole_summary"],
    )  # fmt: skip
    mixtures = network.answer(
        queries, batch["anchors"], memory, batch["support_used"], film, batch["frame"], tail.sign()
    )
    truth, ignorable, informative = batch["truth"], batch["kind"] == 1, batch["kind"] == 2
    shifted = torch.where((tail.abs() == 2)[:, None, None, None], mixtures[1][1], mixtures[1][0])
    weights, means, scales = torch.where(informative[..., None, None], shifted, mixtures[0]).unbind(-2)
    misses, crps = (weights * means).sum(-1) - truth, _crps(weights, means, scales, truth)
    # A well-predicted column counts for more than its error in standard deviations would say, but not in proportion.
    unit = batch["spread"] * (batch["frame"][:, 2] + 0.1) ** 0.4
    return {
        "error": _average(misses**2, ignorable, unit, power=0.5),
        "crps": _average(crps, ignorable, unit),
        "shifted_error": _average(misses**2, informative, batch["spread"], power=0.5),
        "shifted_crps": _average(crps, informative, batch["spread"]),
        "shifted_miss": _average(misses.abs(), informative, batch["spread"]),
        "blend_error": _average((batch["anchors"][..., 0] - truth) ** 2, ignorable, unit, power=0.5),
    }


def _average(terms: Tensor, counted: Tensor, unit: Tensor, power: float = 1) -> Tensor:
    """Over each column's counted cells, then over the columns."""
    counts = counted.sum(1)
    each = ((terms * counted).sum(1) / counts.clamp(min=1) + 1e-4) ** power / unit
    share = counts.clamp(max=16)
    return (each * share).sum() / share.sum().clamp(min=1)


def _crps(weights: Tensor, means: Tensor, scales: Tensor, truth: Tensor) -> Tensor:
    """E|X - y| - E|X - X'| / 2, in closed form. Unlike a likelihood it stays finite on tied and discrete values."""
    variances = scales**2 + 1e-8
    pairs = _distance(means[..., None] - means[..., None, :], variances[..., None] + variances[..., None, :])
    return (
        weights * (_distance(means - truth[..., None], variances) - (pairs * weights[..., None, :]).sum(-1) / 2)
    ).sum(-1)


def _distance(mean: Tensor, variance: Tensor) -> Tensor:
    """The mean absolute value of a Gaussian."""
    width = (2 * variance).sqrt()
    z = (mean / width).clamp(-5, 5)
    return width * torch.exp(-z * z) / math.sqrt(math.pi) + mean * torch.erf(z)
