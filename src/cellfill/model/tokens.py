"""What the network reads: a token for each row and two summaries for each target column.

Every vector is laid out as (odd features, even features). Negating the table negates the odd ones and leaves the
even ones alone, which lets pre-training mirror a table at no cost.
"""

import numpy as np

from cellfill.model.design import SAMPLE
from cellfill.model.linear import Linear
from cellfill.model.stack import Readings, Stack

CELLS = 4  # the most relevant cells of a row reach the encoder one by one
# (odd, even) widths
ROW, LABEL, VALUES, HOLES = (24, 30), (4, 5), (22, 56), (6, 7)
QUANTILES = np.array([0, 0.01, 0.03, 0.06, 0.12, 0.25, 0.38, 0.5, 0.62, 0.75, 0.88, 0.94, 0.97, 0.99, 1])
_FLOORS, _OFFSETS = (
    np.array([0.1, 0.1, 0.05, 0.3, 0.02, 0.01, 0.01]),
    np.array([0, 0, 0.5, 0, 2, 1, 1]),
)  # of the doubts


def squash(x: np.ndarray | float) -> np.ndarray:
    return np.arcsinh(x).clip(-6, 6)


def halves(profile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The odd and even halves of a profile, along the last axis, that negation would reverse."""
    half = profile.shape[-1] // 2
    low, high = profile[..., :half], profile[..., ::-1][..., :half]
    return high - low, high + low


def _pad(x: np.ndarray, width: int) -> np.ndarray:
    return x if x.shape[-1] == width else np.append(x, np.zeros((*x.shape[:-1], width - x.shape[-1])), axis=-1)


class Tokeniser:
    """Turns the readings for one target into tokens."""

    def __init__(self, stack: Stack, linear: Linear) -> None:
        self.stack, self.correlations = stack, linear.correlations
        self.hole_rates = np.isnan(linear.cells).mean(0)
        low, high = linear.y.min(), linear.y.max()
        self.middle, self.half = (high + low) / 2, (high - low) / 2
        self.two_valued = bool(np.all((linear.y == low) | (linear.y == high)))
        self.rows = min(len(linear.y), SAMPLE)
        self.frame = np.array([self.middle, self.half, stack.error])

    def anchors(self, readings: Readings) -> np.ndarray:
        """The blend, then each closed-form prediction. The network's means are combinations of these."""
        return np.column_stack([self.stack.blend(readings), readings.bases])

    def row_tokens(self, readings: Readings) -> np.ndarray:
        stack, top = self.stack, self.stack.ranking[:CELLS]
        blend = stack.blend(readings)
        gaps = squash((readings.bases - blend[:, None]) / stack.error * 2)
        signs, holes, cells = np.sign(self.correlations), np.isnan(readings.cells), readings.cells[:, top]
        infinite, surplus = np.isinf(cells), holes - self.hole_rates
        strength = self.correlations * np.abs(self.correlations) / (np.sum(self.correlations**4) ** 0.5 + 0.02)
        place = ((blend - self.middle) / self.half).clip(-2, 2)
        odd = [
            squash(blend), squash(stack.warp(blend)), 2 * place, gaps,
            readings.warped @ (signs * stack.relevance), _pad(readings.warped[:, top] * signs[top], CELLS),
            _pad(np.sign(np.where(infinite, cells, 0)) * signs[top], CELLS),
        ]  # fmt: skip
        constants = [
            np.log(stack.error) / 2,
            np.log(self.rows / 200),
            self.two_valued,
            *_pad(2 * stack.relevance[top], CELLS),
        ]
        even = [
            np.log(readings.doubts + _FLOORS) / 1.5 + _OFFSETS, readings.leadless,
            np.exp(-100 * readings.doubts[:, 5]), np.abs(gaps[:, 1:8]).mean(1), np.abs(place),
            3 * holes @ stack.relevance, squash(surplus @ np.abs(strength)), 3 * holes.sum(1) / max(len(signs), 1),
            _pad(holes[:, top], CELLS), _pad(infinite, CELLS), np.tile(constants, (len(blend), 1)),
            squash(2 * surplus @ strength),
        ]  # fmt: skip
        return np.column_stack(odd + even)

    def label_tokens(self, count: int) -> np.ndarray:
        stack, y = self.stack, self.stack.y[:count]
        miss = squash((y - stack.left_out[:count]) / stack.error)
        place = (y - self.middle) / self.half
        edge, ties = np.abs(place) > 1 - 1e-9, (y[:, None] == y).mean(1)
        return np.column_stack(
            [squash(y), place, miss, edge * place, np.abs(miss), miss**2 / 2, place**2, edge, 2 * ties]
        )

    def value_summary(self, y: np.ndarray, zero: float) -> np.ndarray:
        """The shape of the observed values `y`, and how well they are predicted. `zero` is where a raw 0 would lie."""
        stack, y = self.stack, np.sort(y[:SAMPLE])
        quantiles = np.interp(QUANTILES * (len(y) - 1), np.arange(len(y)), y)
        levels, counts = np.unique(y, return_counts=True)
        shares, steps = counts / len(y), np.diff(levels) if len(levels) > 1 else np.ones(1)
        histogram = np.bincount((((y - self.middle) / self.half + 1) * 5.9999).astype(int), minlength=12) / len(y)
        second = min(1, len(shares) - 1)
        edges = np.sqrt(shares[[0, second, -1 - second, -1]]) * 2
        margins = np.array([y[0] - zero, zero - y[-1]])

        misses = ((stack.y - stack.left_out) / stack.error)[np.argsort(stack.left_out, kind="stable")].clip(-5, 5)
        fifth = max(len(y) // 5 if len(y) < len(misses) else len(misses) // 5, 1)
        tails = np.array([misses[:fifth], misses[-fifth:]])
        means, cubes = tails.mean(1), squash((tails**3).mean(1))
        errors = np.sqrt(np.mean((stack.support.bases - stack.y[:, None]) ** 2, axis=0)) + 0.005
        profiles = [
            np.log(np.diff(quantiles) / np.diff(QUANTILES) + 0.3) / 2 - 0.6, np.sqrt(histogram) * 3 - 0.8, edges,
            np.log(steps[[0, -1]] / np.median(steps)).clip(-4, 4) / 2, squash(4 * margins) / 2,
            np.abs(margins) < 1e-9, np.log(tails.std(1) + 0.1),
        ]  # fmt: skip
        odds, evens = zip(*(halves(np.asarray(profile, float)) for profile in profiles), strict=True)
        odd = [*odds, squash(np.mean(y**3)), 2 * means.sum(), cubes.sum()]
        even = [
            *evens, np.log(self.half), np.log(np.mean(y**4) + 1e-3) - 1, 2 * (means[1] - means[0]), cubes[1] - cubes[0],
            np.log(self.rows / 200), np.log(len(stack.relevance) + 1) - 2, np.log(len(levels)) / 2 - 1,
            len(levels) == 2, len(levels) == 3, 2 * shares.max(), len(levels) / len(y), np.log(stack.error) / 2,
            2 * stack.error - 1, squash(8 * np.log(errors / stack.error)), 4 * stack.weights,
        ]  # fmt: skip
        return np.hstack(odd + even)

    def hole_summary(self, share: float, blend: np.ndarray) -> np.ndarray:
        """Where holes are predicted to lie among the known cells. `blend` predicts some, and `share` is their rate."""
        known = np.sort(self.stack.left_out)
        places = (
            np.sort(np.searchsorted(known, blend, "left") + np.searchsorted(known, blend, "right")) / len(known) - 1
        )
        spread = np.interp(np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * (len(places) - 1), np.arange(len(places)), places)
        beyond = (blend - self.middle) / self.half
        odd = [
            2 * spread[2], spread[:2] + spread[:2:-1], 2 * places.mean(), squash(2 * (blend.mean() - known.mean())),
            2 * np.mean(np.sign(beyond) * (np.abs(beyond) > 1)),
        ]  # fmt: skip
        even = [
            1, np.log(share) + 2, 3 * share, np.log(len(blend)) / 2 - 1.5, spread[:2:-1] - spread[:2] - 1,
            np.log((blend.std() + 0.02) / (known.std() + 0.02)),
        ]  # fmt: skip
        return np.hstack(odd + even)
