"""What the network reads: a token for each row and two summaries for each target column.

Every vector is laid out as (odd features, even features). Negating the table negates the odd ones and leaves the
even ones alone, which lets pre-training mirror a table at no cost.
"""

import numpy as np

from cellfill.model.design import SAMPLE, Design
from cellfill.model.stack import Linear, Readings, Stack

CELLS = 4  # the most relevant cells of a row reach the encoder one by one
# (odd, even) widths
ROW, LABEL, VALUES, HOLES = (22, 28), (4, 5), (22, 52), (14, 29)
_QUANTILES = np.array([0, 0.01, 0.03, 0.06, 0.12, 0.25, 0.38, 0.5, 0.62, 0.75, 0.88, 0.94, 0.97, 0.99, 1])


def _squash(x: np.ndarray | float) -> np.ndarray:
    return np.arcsinh(x).clip(-6, 6)


def _ends(profile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split a profile that negation would reverse into its odd and even halves."""
    half = len(profile) // 2
    return profile[::-1][:half] - profile[:half], profile[::-1][:half] + profile[:half]


def _pad(x: np.ndarray, width: int) -> np.ndarray:
    return x if x.shape[-1] == width else np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, width - x.shape[-1])])


def places_among(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sorted ranks of `values` among the sorted `known`, from -1 to 1."""
    return np.sort(np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")) / len(known) - 1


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
        return np.column_stack([readings.bases @ self.stack.blend, readings.bases])

    def row_tokens(self, readings: Readings) -> np.ndarray:
        stack, top = self.stack, self.stack.ranking[:CELLS]
        blend = readings.bases @ stack.blend
        gaps = _squash((readings.bases - blend[:, None]) / stack.error * 2)
        signs, holes, cells = np.sign(self.correlations), np.isnan(readings.cells), readings.cells[:, top]
        infinite, surplus = np.isinf(cells), holes - self.hole_rates
        strength = self.correlations * np.abs(self.correlations) / (np.sum(self.correlations**4) ** 0.5 + 0.02)
        place = ((blend - self.middle) / self.half).clip(-2, 2)
        odd = [
            _squash(blend), _squash(stack.warp(blend)), 2 * place, gaps,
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
            np.log(readings.doubts + np.array([0.1, 0.1, 0.3, 0.02, 0.01, 0.01])) / 1.5 + np.array([0, 0, 0, 2, 1, 1]),
            np.exp(-100 * readings.doubts[:, 4]), np.abs(gaps[:, 1:8]).mean(1), np.abs(place),
            3 * holes @ stack.relevance, _squash(surplus @ np.abs(strength)), 3 * holes.sum(1) / max(len(signs), 1),
            _pad(holes[:, top], CELLS), _pad(infinite, CELLS), np.tile(constants, (len(blend), 1)),
            _squash(2 * surplus @ strength),
        ]  # fmt: skip
        return np.column_stack(odd + even)

    def label_tokens(self, count: int) -> np.ndarray:
        stack, y = self.stack, self.stack.y[:count]
        miss = _squash((y - stack.support.bases[:count] @ stack.blend) / stack.error)
        place = (y - self.middle) / self.half
        edge, ties = np.abs(place) > 1 - 1e-9, (y[:, None] == y).mean(1)
        return np.column_stack(
            [_squash(y), place, miss, edge * place, np.abs(miss), miss**2 / 2, place**2, edge, 2 * ties]
        )

    def value_summary(self, y: np.ndarray, zero: float) -> np.ndarray:
        """The shape of the observed values `y`, and how well they are predicted. `zero` is where a raw 0 would lie."""
        stack, y = self.stack, np.sort(y[:SAMPLE])
        quantiles = np.interp(_QUANTILES * (len(y) - 1), np.arange(len(y)), y)
        levels, counts = np.unique(y, return_counts=True)
        shares, steps = counts / len(y), np.diff(levels) if len(levels) > 1 else np.ones(1)
        histogram = np.bincount((((y - self.middle) / self.half + 1) * 5.9999).astype(int), minlength=12) / len(y)
        second = min(1, len(shares) - 1)
        edges = np.sqrt(shares[[0, second, -1 - second, -1]]) * 2
        margins = np.array([y[0] - zero, zero - y[-1]])

        blend = stack.support.bases @ stack.blend
        misses = ((stack.y - blend) / stack.error)[np.argsort(blend, kind="stable")].clip(-5, 5)
        fifth = max(len(y) // 5 if len(y) < len(misses) else len(misses) // 5, 1)
        tails = np.array([misses[:fifth], misses[-fifth:]])
        means, cubes = tails.mean(1), _squash((tails**3).mean(1))
        errors = np.sqrt(np.mean((stack.support.bases - stack.y[:, None]) ** 2, axis=0)) + 0.005
        profiles = [
            np.log(np.diff(quantiles) / np.diff(_QUANTILES) + 0.3) / 2 - 0.6, np.sqrt(histogram) * 3 - 0.8, edges,
            np.log(steps[[0, -1]] / np.median(steps)).clip(-4, 4) / 2, _squash(4 * margins) / 2,
            np.abs(margins) < 1e-9, np.log(tails.std(1) + 0.1),
        ]  # fmt: skip
        odds, evens = zip(*(_ends(np.asarray(profile, float)) for profile in profiles), strict=True)
        odd = [*odds, _squash(np.mean(y**3)), 2 * means.sum(), cubes.sum()]
        even = [
            *evens, np.log(self.half), np.log(np.mean(y**4) + 1e-3) - 1, 2 * (means[1] - means[0]), cubes[1] - cubes[0],
            np.log(self.rows / 200), np.log(len(stack.relevance) + 1) - 2, np.log(len(levels)) / 2 - 1,
            len(levels) == 2, len(levels) == 3, 2 * shares.max(), len(levels) / len(y), np.log(stack.error) / 2,
            2 * stack.error - 1, _squash(8 * np.log(errors / stack.error)), 4 * stack.blend,
        ]  # fmt: skip
        return np.hstack(odd + even)

    def hole_summary(self, design: Design, chosen: np.ndarray, holes: np.ndarray, blend: np.ndarray) -> np.ndarray:
        """How rows with a hole in the target differ from the rest. `blend` predicts some of those holes."""
        stack, holes = self.stack, holes[:SAMPLE]
        rows, count, width = len(holes), holes.sum(), len(chosen)
        if count in (0, rows):
            return np.zeros(sum(HOLES))
        root, flag = np.sqrt(rows), (holes - holes.mean()) / holes.std()
        known = np.sort(stack.support.bases @ stack.blend)
        places = places_among(known, blend)
        spread = np.interp(np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * (len(places) - 1), np.arange(len(places)), places)
        beyond = (blend - self.middle) / self.half
        odd = [
            2 * spread[2], spread[:2] + spread[:2:-1], 2 * places.mean(), _squash(places.mean() * np.sqrt(count)),
            _squash(2 * (blend.mean() - known.mean())), 2 * np.mean(np.sign(beyond) * (np.abs(beyond) > 1)),
        ]  # fmt: skip
        even = [
            1, np.log(count / rows) + 2, 3 * count / rows, np.log(count) / 2 - 1.5, spread[:2:-1] - spread[:2] - 1,
            np.log((blend.std() + 0.02) / (known.std() + 0.02)),
        ]  # fmt: skip
        if not width:
            return np.hstack([_pad(np.hstack(odd), HOLES[0]), _pad(np.hstack(even), HOLES[1])])

        # A hole that hides its own value depends on the other columns only through their prediction of that value.
        ranks, links = design.ranks[:, chosen], self.correlations
        pulls = flag @ ranks / rows
        solved = np.linalg.solve(ranks.T @ ranks / rows + 0.03 * np.eye(width), np.column_stack([pulls, links]))
        everything, through = pulls @ solved[:, 0], pulls @ solved[:, 1] / np.sqrt(links @ solved[:, 1] + 1e-6)
        rest = everything - through**2 - (width - 1) / rows
        odd += [_squash(5 * through), _squash(through * root / 2)]
        even += [_squash(10 * everything), _squash(10 * rest), _squash(rest * rows / np.sqrt(2 * width))]

        # A threshold on one other column separates the holes perfectly.
        for k in np.resize(np.argsort(-np.abs(pulls), kind="stable")[:2], 2):
            toward = ranks[:, k] * np.sign(pulls[k])
            utmost = (np.partition(toward, rows - count)[-count:].mean() - toward.mean()) / holes.std() * holes.mean()
            slack = np.log(np.clip(1 - abs(pulls[k]) / (utmost + 1e-9), 1e-3, 1))
            odd += [2 * links[k] * np.sign(pulls[k]), _squash(10 * links[k] * pulls[k])]
            even += [slack / 2, _squash(abs(pulls[k]) * root / 3), 2 * abs(links[k]), self.hole_rates[k] > 0]

        # Columns that hide their own tails lose related cells together, and unrelated cells independently.
        others = design.holes[:, chosen]
        rates = others.mean(0)
        together = flag @ others / rows / np.sqrt(rates * (1 - rates) + 1e-9)
        links, closest = links * (rates > 0), np.argmax(together)
        size, holed = np.linalg.norm(links) + 0.02, int(np.count_nonzero(rates)) or 1
        signed, unsigned = together @ links / size, together @ np.abs(links) / size
        odd += [_squash(10 * together @ (pulls * links))]
        even += [
            _squash(5 * unsigned), _squash(unsigned * root / 2), _squash(10 * together.sum() / holed),
            2 * together[closest], 2 * abs(links[closest]), np.mean(rates > 0), np.log(size + 0.1),
            _squash((together @ together * rows - holed) / np.sqrt(8 * holed)) / 2,
            _squash(5 * signed), _squash(signed * root / 2), 2 * links[closest],
        ]  # fmt: skip
        return np.hstack(odd + even)
