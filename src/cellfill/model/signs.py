"""The signs that a column's holes hide one of its tails, for many columns at once. The hole reader weighs them.

As in `tokens`, every vector is laid out as (odd features, even features).
"""

import numpy as np
from scipy.special import ndtri

from cellfill.model.design import Design, standardise
from cellfill.model.evidence import FEWEST
from cellfill.model.tokens import QUANTILES, halves, squash

ROWS = 2000  # that are read
PARTNERS, REGRESSORS = 8, 20  # of the other columns: those shown one by one, and those that predict the holes
RELATED = 24  # the features that a column of a wide table is compared with, besides the likeliest cause of its holes
COLUMN, PARTNER = (41, 62), (6, 14)  # (odd, even) widths

Halves = tuple[list[np.ndarray], list[np.ndarray]]


def readable(design: Design, columns: list[int]) -> list[int]:
    """Those of some numeric columns that have holes, and known cells that vary."""
    cells = design.values[:ROWS, columns]
    fit = np.isnan(cells).any(0) & (np.isfinite(cells).sum(0) >= FEWEST) & (standardise(cells)[1] > 0)
    return np.array(columns, int)[fit].tolist()


def read_signs(design: Design, columns: list[int]) -> dict[str, np.ndarray]:
    """The hole reader's inputs for some `readable` columns of one table."""
    cells = design.values[:ROWS, columns]
    own = Design(cells, np.zeros(len(columns), int), np.ones(len(columns), bool), 0)
    pairs = _Pairs(own, design, _others(own, design, columns))
    odd, even = zip(_shapes(cells), pairs.totals(), pairs.regression(), strict=True)
    return {
        "columns": np.column_stack([feature for half in (*odd, *even) for feature in half]).astype(np.float32),
        "partners": pairs.partners().astype(np.float32),
    }


def _others(own: Design, design: Design, columns: list[int]) -> np.ndarray:
    """Columns x features: which to compare. Among thousands of features, some would follow any holes by chance."""
    others = design.source != np.array(columns)[:, None]
    if design.narrow:
        return others
    chosen, ranks = np.zeros_like(others), design.ranks[:ROWS]
    for cells, count in (own.ranks, min(RELATED, ranks.shape[1] - 1)), (own.holes - own.holes.mean(0), 1):
        np.put_along_axis(chosen, np.argpartition(-np.abs(cells.T @ ranks) * others, count)[:, :count], True, 1)
    return chosen & others


def _shapes(cells: np.ndarray) -> Halves:
    """How each column's known values end, at either side."""
    x = np.sort(np.where(np.isinf(cells), np.nan, cells).T, axis=1)
    known = ~np.isnan(x)
    n, holes = known.sum(1, keepdims=True), np.isnan(cells).sum(0)[:, None]
    rows = n + holes
    low, high = x[:, :1], np.take_along_axis(x, n - 1, 1)
    size = np.maximum(-low, high)
    x, low, high = np.where(known, x, high) / size, low / size, high / size
    z = _standard(x, known)

    def at(places: np.ndarray) -> np.ndarray:
        return np.take_along_axis(z, places.clip(0, n - 1), 1)

    first, last, place = at(0 * n), at(n - 1), np.arange(len(cells))
    starts = np.diff(x, axis=1, prepend=-np.inf) > 0
    below = np.maximum.accumulate(starts * place, axis=1)  # the cells under each value
    above = np.minimum.accumulate(np.where(np.roll(starts, -1, 1), place + 1, n)[:, ::-1], axis=1)[:, ::-1].clip(0, n)
    shares, levels = (above - below) / n, starts.sum(1, keepdims=True)
    edges = np.hstack([0 * n, above[:, :1], np.take_along_axis(below, n - 1, 1) - 1, n - 1])
    exact, steps = QUANTILES * (n - 1), np.array([1, 3, 8, 24])
    quantiles = at(exact.astype(int)) * (1 - exact % 1) + at(exact.astype(int) + 1) * (exact % 1)
    bins = ((z - first) / (last - first) * 11.9999).astype(int) + 12 * np.arange(len(z))[:, None]
    gaps = np.hstack([(at(steps + 0 * n) - first) / steps, ((last - at(n - 1 - steps)) / steps)[:, ::-1]])
    margins = np.hstack([low, -high]) / (high - low)

    # Shapiro and Francia's test of a bell, in three units, if the holes are the low values, random, or the high ones.
    middles = (below + above) / 2
    scores = np.array([_standard(ndtri(u), known) for u in ((middles + holes) / rows, middles / n, middles / rows)])
    root = np.sign(x) * np.abs(x) ** 0.5
    logs = np.where(low * high > 0, np.sign(x) * np.log(np.abs(x) + 1e-12), np.arcsinh(20 * x))
    units = np.array([z, _standard(root, known), _standard(logs, known)])
    misfits = np.log(n[:, None] * (1 - (np.einsum("ucr,hcr->cuh", units, scores) / n[:, None]) ** 2).clip(0) + 0.3)
    misfits = np.concatenate([misfits, misfits.min(1, keepdims=True)], axis=1)

    profiles = [
        np.log(np.diff(quantiles) / np.diff(QUANTILES) + 0.3) / 2 - 0.6,
        np.sqrt(np.bincount(bins[known], minlength=12 * len(z)).reshape(-1, 12) / n) * 3 - 0.8,
        np.sqrt(np.take_along_axis(shares, edges, 1)) * 2, np.log(gaps * n + 1) / 2 - 1,
        np.log(np.diff(at(edges))[:, ::2] * (levels - 1) / (last - first) + 0.02).clip(max=4) / 2,
        squash(4 * margins) / 2, squash(margins * n / 3) / 3, 1.0 * (np.abs(margins) < 1e-9),
        *(misfits[:, :, ::2] - misfits[:, :, 1:2]).swapaxes(0, 1),
    ]  # fmt: skip
    odd, even = zip(*map(halves, profiles), strict=True)
    # A percentage or a share that stops short of its round end may have lost what lay beyond.
    short = 1 - size / 10 ** np.ceil(np.log10(size) - 1e-9)
    return [*odd, squash((z**2 * z).sum(1) / n[:, 0])], [
        *even, misfits[:, :, 1] / 2 - 1, np.log((z**2 * z**2).sum(1) / n[:, 0]) - 1, np.log(n / 200),
        np.log(holes / rows + 1e-3) + 2, 3 * holes / rows, np.log(holes + 1) / 2 - 1.5, np.log(levels) / 2 - 1,
        levels == 2, levels == 3, levels / n, 2 * shares.max(1), np.exp(-30 * short),
        np.exp(-30 * np.abs(short - holes / rows)),
    ]  # fmt: skip


def _standard(x: np.ndarray, known: np.ndarray) -> np.ndarray:
    """By row, with 0 where not `known`."""
    n = known.sum(1, keepdims=True)
    x = (x - (x * known).sum(1, keepdims=True) / n) * known
    return x / np.sqrt((x * x).sum(1, keepdims=True) / n + 1e-300)


class _Pairs:
    """Each column beside each feature of the design, on ranks. The arrays are columns x features.

    Holes that hide their own tail lie where related columns predict that tail, and coincide with those columns' holes.
    Holes that another column causes follow that column alone.
    """

    def __init__(self, own: Design, design: Design, other: np.ndarray) -> None:
        # Columns of zeros stand in where the table has too few.
        used, spare = other.any(0), [(0, 0), (0, max(PARTNERS - int(other.sum(1).min()), 0))]
        self.x, lacks, self.other = (np.pad(a[:ROWS, used], spare) for a in (design.ranks, design.holes, other))
        self.y, self.holes = own.ranks, own.holes
        x, y, rows = self.x, self.y, len(self.y)
        lacks, holes, squares = lacks.astype(float), own.holes.astype(float), x * x
        self.lacking, self.count = lacks.sum(0), holes.sum(0)[:, None]
        neither = holes.T @ lacks
        self.shown = self.count - neither  # holes where the feature is known
        lone, both = self.lacking - neither, (rows - self.lacking - self.shown).clip(1)
        at_holes, squares_at_holes, at_lacks = holes.T @ x, holes.T @ squares, y.T @ lacks
        x_mean, y_mean = (x.sum(0) - at_holes) / both, (y.sum(0)[:, None] - at_lacks) / both
        x_variance = ((squares.sum(0) - squares_at_holes) / both - x_mean**2).clip(0)
        y_variance = (((y * y).sum(0)[:, None] - (y * y).T @ lacks) / both - y_mean**2).clip(0)
        self.link = self.other * (y.T @ x / both - x_mean * y_mean) / np.sqrt(x_variance * y_variance + 0.01)
        self.link_z = self.link * np.sqrt(both)

        self.mean_at_holes = at_holes / self.shown.clip(1)
        self.spread = np.log((squares_at_holes / self.shown.clip(1) - self.mean_at_holes**2).clip(0) + 0.05)
        self.pull = self.other * (self.shown > 0) * (self.mean_at_holes - x_mean)
        self.pull_z = self.pull * np.sqrt(self.shown * both / (self.shown + both) * (1 - self.lacking / rows))
        self.back = self.other * (lone > 0) * (at_lacks / lone.clip(1) - y_mean)  # the feature's holes, on the column
        self.back_z = self.back * np.sqrt(lone * both / (lone + both) * (1 - self.count / rows))
        variances = self.count * (rows - self.count) * self.lacking * (rows - self.lacking)
        self.together = self.other * (neither * rows - self.count * self.lacking) / np.sqrt(variances + 1)
        self.together_z = self.together * np.sqrt(rows)
        interest = np.abs(self.link_z) + np.abs(self.pull_z) + np.abs(self.together_z) / 3 + self.other
        self.order = np.argsort(-interest, axis=1, kind="stable")[:, :REGRESSORS]

    def partners(self) -> np.ndarray:
        chosen = self.order[:, :PARTNERS]

        def of(pairs: np.ndarray) -> np.ndarray:
            return np.take_along_axis(np.broadcast_to(pairs, self.link.shape), chosen, 1)

        link, pull, shown, rate = of(self.link), of(self.pull), of(self.shown).astype(int), of(self.lacking)
        # A threshold on the partner takes the utmost cells that there are.
        used, places = np.unique(chosen, return_inverse=True)
        sums = np.pad(np.sort(self.x[:, used], axis=0).cumsum(0), [(1, 0), (0, 0)])
        utmost = np.where(pull < 0, sums[shown, places], sums[-1, places] - sums[-1 - shown, places]) / shown.clip(1)
        slack = np.log((np.abs(utmost - of(self.mean_at_holes)) / (np.abs(utmost) + 1e-6)).clip(2e-3, 2))
        sign, together, together_z = np.sign(link), of(self.together), squash(of(self.together_z) / 2)
        features = [
            sign * pull, sign * squash(of(self.pull_z) / 2), pull, squash(of(self.pull_z) / 2),
            of(self.back), squash(of(self.back_z) / 2),
            np.ones(link.shape), 2 * link, 2 * np.abs(link), squash(np.abs(of(self.link_z)) / 2),
            3 * together, together_z, 3 * sign * together, sign * together_z, slack / 2, of(self.spread) / 2,
            rate > 0, 3 * rate / len(self.x), np.log(shown + 1) / 2 - 1, np.abs(pull),
        ]  # fmt: skip
        return np.stack(features, axis=2) * of(self.other)[:, :, None]

    def totals(self) -> Halves:
        holed = self.other & (self.lacking > 0)
        link = self.link * (1 - 1 / (1 + self.link_z**2 / 2))  # chance correlations count for less

        def along(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
            return squash((z * weights).sum(1) / (np.linalg.norm(weights, axis=1) + 1e-6) / 2)

        def excess(z: np.ndarray, counted: np.ndarray) -> np.ndarray:
            return squash(((z * z).sum(1) - counted.sum(1)) / np.sqrt(8 * counted.sum(1) + 1)) / 2

        odd = [
            along(self.pull_z, link), along(self.back_z, link * holed), along(self.together_z, self.back),
            along(self.together_z, self.pull * link * holed), along(self.pull_z, 1.0 * self.other),
        ]  # fmt: skip
        even = [
            along(self.together_z, link * holed), along(self.together_z, np.abs(link) * holed),
            along(self.together_z, 1.0 * holed), along(self.pull_z, self.back),
            excess(self.pull_z, self.other), excess(self.together_z, holed), excess(self.link_z, self.other),
            np.log(self.other.sum(1) + 1) - 2, 2 * holed.sum(1) / self.other.sum(1).clip(1),
            np.log(np.linalg.norm(link, axis=1) + 0.1), 2 * self.together.max(1),
        ]  # fmt: skip
        return odd, even

    def regression(self) -> Halves:
        """Where a ridge regression on the known rows puts the holes, and what else sets their rows apart."""
        live = np.take_along_axis(self.other, self.order, 1)
        x = self.x.T[self.order] * live[:, :, None]  # columns x regressors x rows
        x -= x.mean(2, keepdims=True)
        rows, holes, known, y = x.shape[2], self.holes.T, ~self.holes.T, self.y.T
        flag, eye = _standard(1.0 * holes, np.ones_like(holes)), np.eye(x.shape[1])
        n, count = known.sum(1), holes.sum(1).clip(1)
        seen = (x - (x @ known[:, :, None]) / n[:, None, None]) * known[:, None]
        slopes = np.linalg.solve(seen @ seen.swapaxes(1, 2) + (10 + 0.02 * rows) * eye, seen @ y[:, :, None])
        guess = (slopes.swapaxes(1, 2) @ x)[:, 0]
        miss = _standard(y - guess, known)
        spread, guess = guess.std(1), _standard(guess, np.ones_like(holes))
        pulls = (x @ flag[:, :, None]) / rows
        everything = (pulls * np.linalg.solve(x @ x.swapaxes(1, 2) / rows + 0.03 * eye, pulls)).sum((1, 2))
        through = (guess * flag).mean(1)
        rest = everything - through**2 - (live.sum(1) - 1) / rows

        # The same, once the likeliest cause of the holes is allowed for.
        cause = _standard(x[np.arange(len(x)), np.abs(pulls[:, :, 0]).argmax(1)], np.ones_like(holes))
        pull, shared = (cause * flag).mean(1), (cause * guess).mean(1)
        beside = (through - pull * shared) / np.sqrt(1.01 - shared**2)
        at_holes = (guess * holes).sum(1) / count
        ends = np.column_stack([guess.min(1, where=known, initial=9), guess.max(1, where=known, initial=-9)])
        beyond = ((guess > ends[:, 1:]) * holes).sum(1) - ((guess < ends[:, :1]) * holes).sum(1)
        root, centred = np.sqrt(rows), _standard(guess, known)
        odd = [
            3 * through, squash(through * root / 2), 4 * beside, squash(beside * root / 2), at_holes,
            2 * beyond / count,
            *(squash((term * known).sum(1) / np.sqrt(8 * n)) for term in (miss**2 * centred, miss * centred**2)),
        ]  # fmt: skip
        even = [
            squash(10 * everything), squash(10 * rest), squash(rest * rows / np.sqrt(2 * live.sum(1) + 1)),
            squash((everything - pull**2) * rows / (live.sum(1) + 1) - 1), 3 * np.abs(pull), 2 * np.abs(shared),
            2 * spread, np.log(((guess - at_holes[:, None]) ** 2 * holes).sum(1) / count + 0.05) / 2,
        ]  # fmt: skip
        return odd, even
