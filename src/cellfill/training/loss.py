"""What pre-training minimises: the error of the mean, the CRPS, and the cross-entropy of the hidden tail."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from cellfill.training.network import Network

WEIGHTS = {"error": 1.0, "crps": 0.7, "shifted_error": 0.25, "shifted_crps": 0.15, "tail": 0.15}


def losses(network: Network, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """The terms in `WEIGHTS`, and the closed-form blend's error beside them."""
    queries, holed = network.encoder(batch["queries"]), batch["holes_used"][:, 0]
    memory, film, logits = network.context(
        network.encoder(batch["support"]), batch["labels"], batch["support_used"],
        queries[:, : batch["holes_used"].shape[1]], batch["holes_used"],
        batch["value_summary"], batch["hole_summary"], batch["table"],
    )  # fmt: skip
    mixtures = network.answer(
        queries, batch["anchors"], memory, batch["support_used"], film, batch["frame"], batch["tail"]
    )
    truth, ignorable, informative = batch["truth"], batch["kind"] == 1, batch["kind"] == 2
    weights, means, scales = torch.where(informative[..., None, None], mixtures[1], mixtures[0]).unbind(-2)
    squares, crps = ((weights * means).sum(-1) - truth) ** 2, _crps(weights, means, scales, truth)
    # A well-predicted column counts for more than its error in standard deviations would say, but not in proportion.
    unit = batch["spread"] * (batch["frame"][:, 2] + 0.1) ** 0.4
    surprise = F.cross_entropy(logits, batch["tail"].long() + 1, reduction="none")
    return {
        "error": _average(squares, ignorable, unit, power=0.5),
        "crps": _average(crps, ignorable, unit),
        "shifted_error": _average(squares, informative, batch["spread"], power=0.5),
        "shifted_crps": _average(crps, informative, batch["spread"]),
        "tail": (surprise * holed).sum() / holed.sum().clamp(min=1),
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
