"""Find exact relations in incomplete rows.

A relation is proposed from a sample, then must hold in every row that can test it, in too many to be chance.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from math import log

import numpy as np

from cellfill.table.fields import Field
from cellfill.table.relations import Linear, Lookup, OneHot, Relation
from cellfill.table.skips import MARGIN, log_orderings, survivors

_SAMPLE_CELLS = 2_000_000
_SAMPLE_ROWS = 20_000
_SEARCH_ROWS = 400
_SPARE_ROWS = 5  # beyond the unknowns of an equation; also the fewest cells that must differ from a column's mode
_TOLERANCE = 1e-5  # of a standard deviation; float32 totals pass

Equation = tuple[np.ndarray, np.ndarray, float]  # columns, their weights (the first is 1), and the total


def detect_relations(values: np.ndarray, fields: Sequence[Field]) -> list[Relation]:
    usable = np.flatnonzero([field.predictor and field.kind not in ("derived", "group") for field in fields])
    stride = -(-len(values) // min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // len(fields), _SEARCH_ROWS)))
    sample = np.where(np.isinf(values[::stride]), np.nan, values[::stride])
    low, high = np.fmin.reduce(sample), np.fmax.reduce(sample)
    usable = usable[low[usable] < high[usable]]
    numeric = [j for j in usable.tolist() if not fields[j].levels or fields[j].kind == "boolean"]
    binary = [j for j in numeric if (low[j], high[j]) == (0, 1) and fields[j].step == 1]
    groups = list(_one_hot_groups(values, sample, np.array(binary, dtype=int)))
    spanned = {group.columns[0] for group in groups if group.full}
    equations = _equations(values, sample, [j for j in numeric if j not in spanned])
    return [*_lookups(values, sample, fields, usable), *groups, *_blocks(equations, sample)]


def _lookups(values: np.ndarray, sample: np.ndarray, fields: Sequence[Field], usable: np.ndarray) -> Iterator[Lookup]:
    for source in (j for j in usable.tolist() if fields[j].labels):
        order = np.argsort(sample[:, source], kind="stable")
        pairs = np.column_stack([order[:-1], order[1:]])[np.diff(sample[order, source]) == 0]
        if len(pairs) < _SPARE_ROWS:
            continue
        pairs = pairs[np.random.default_rng(0).permutation(len(pairs))]
        for column in survivors(sample, pairs, usable[usable != source], _pairs_agree).tolist():
            codes, cells = _complete(values, [source, column]).T
            table = np.full(len(fields[source].labels), np.nan)
            table[codes.astype(int)] = cells
            repeats = np.delete(cells, np.unique(codes, return_index=True)[1])  # a label's first row proves nothing
            if (table[codes.astype(int)] == cells).all() and _evidence(repeats) > MARGIN + 2 * log(len(usable)):
                yield Lookup(np.array([source, column]), table)


def _pairs_agree(cells: np.ndarray) -> np.ndarray:
    return ~(abs(cells[:, 0] - cells[:, 1]) > 0).any(axis=0)


def _one_hot_groups(values: np.ndarray, sample: np.ndarray, binary: np.ndarray) -> Iterator[OneHot]:
    ones = (sample[:, binary] == 1).astype(np.float32)
    counts, apart = ones.sum(axis=0), ones.T @ ones == 0
    free = np.ones(len(binary), bool)
    for first in range(len(binary)):
        if not free[first]:
            continue
        members, fitting, odds = [first], free & apart[first], 0.0
        while fitting.any():
            # The log odds against a column's ones all missing the group's by chance. Neighbours need none.
            missed = -counts * np.log1p(-min(counts[members].sum() / len(ones), 0.999))
            likely = fitting & ((missed > log(20 * len(binary))) | (np.arange(len(binary)) == members[-1] + 1))
            if not likely.any():
                break
            members.append(int(likely.argmax()))
            fitting, odds = fitting & apart[members[-1]], odds + missed[members[-1]]
        if odds > MARGIN + 2 * log(len(binary)) and (group := _one_hot(values, binary[members])):
            free[members] = False
            yield group


def _one_hot(values: np.ndarray, columns: np.ndarray) -> OneHot | None:
    cells = values[:, columns]
    ones, known = (cells == 1).sum(axis=1), np.isfinite(cells)
    complete = known.all(axis=1)
    if ones.max() > 1:
        return None
    shares = np.sum(cells, axis=0, where=known) / known.sum(axis=0)
    adds_up = complete.sum() >= 30 or shares.sum() > 1 - 2 * np.sqrt((1 - known.mean()) / len(cells))
    return OneHot(columns, full=bool(ones[complete].all() and adds_up))


def _equations(values: np.ndarray, sample: np.ndarray, columns: list[int]) -> list[Equation]:
    """Each equation takes one column out of the search, which goes on until it finds no more."""
    if len(columns) < 2:
        return []
    fullest = np.argsort(np.isnan(sample[:, columns]).sum(axis=1), kind="stable")[:_SEARCH_ROWS]
    sample, found, tried = sample[fullest], [], set()
    while True:
        spent: set[int] = set()
        proposals = _proposals(part := sample[:, columns])
        for proposal in [*_copies(part, proposals), *proposals]:
            terms = [columns[i] for i in proposal]
            if spent.isdisjoint(terms) and frozenset(terms) not in tried:
                tried.add(frozenset(terms))
                if equation := _confirm(values, np.array(terms), len(columns)):
                    found.append(equation)
                    spent.add(terms[0])
        columns = [j for j in columns if j not in spent]
        if not spent:
            return found


def _copies(sample: np.ndarray, proposals: list[list[int]]) -> Iterator[list[int]]:
    """Each copy with its first original. As equations of their own, they fill each other to the last bit."""
    paired = np.unique([terms for terms in proposals if len(terms) == 2])
    for k, j in enumerate(paired.tolist()):
        rows = np.flatnonzero(np.isfinite(sample[:, j]))
        for original in survivors(sample, rows, paired[:k], partial(_equals, sample[rows, j]))[:1].tolist():
            yield [j, original]


def _equals(column: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return ~(abs(cells - column[: len(cells), None]) > 0).any(axis=0)


def _proposals(sample: np.ndarray) -> list[list[int]]:
    """Short lists of columns that are linearly dependent in the sample, shortest first."""
    known = np.isfinite(sample)
    z = np.where(known, sample, 0.0)
    z /= np.maximum(abs(z).max(axis=0), 1e-300)
    count = np.maximum(known.sum(axis=0), 1)
    z = (z - z.sum(axis=0) / count) * known
    z /= np.maximum(np.sqrt((z * z).sum(axis=0) / count), 1e-300)
    complete, width = z[known.all(axis=1)], z.shape[1]
    if len(complete) > width + 1 and np.linalg.svdvals(complete - complete.mean(axis=0))[-1] > 100 * _TOLERANCE:
        return []
    depth = min(width - 1, 24 if width <= 100 else 8 if width <= 1000 else 2)
    batches = np.array_split(np.arange(width), -(-width // 250))
    return sorted((terms for targets in batches for terms in _pursue(z, known, targets, depth)), key=len)


def _pursue(z: np.ndarray, known: np.ndarray, targets: np.ndarray, depth: int) -> Iterator[list[int]]:
    """Matching pursuit for many targets at once, each on the rows that are complete in its own terms."""
    columns, present, z32, known32 = z.T.copy(), known.T.copy(), z.astype(np.float32), known.astype(np.float32)
    terms, rows, residuals = targets[:, None], present[targets], columns[targets]
    design = np.ones((len(targets), 1, len(z)))  # targets x terms x rows
    for size in range(2, depth + 2):
        left, used = residuals.astype(np.float32), rows.astype(np.float32)
        shared = used @ known32
        scores = (left @ z32) ** 2 * shared / ((used @ z32**2) * (left**2 @ known32) + 1e-20)
        scores[shared < size + _SPARE_ROWS] = -1
        np.put_along_axis(scores, terms, -1, axis=1)
        score, beside = scores.max(axis=1), np.hstack([terms - 1, terms + 1]).clip(0, len(columns) - 1)
        np.put_along_axis(scores, beside, 3 * np.take_along_axis(scores, beside, 1), 1)  # parts often stand together
        best = scores.argmax(axis=1)
        terms, rows = np.column_stack([terms, best]), rows & present[best]
        design = np.concatenate([design, columns[best, None]], axis=1) * rows[:, None]
        wanted = columns[terms[:, 0]] * rows
        weights = np.linalg.solve(design @ design.swapaxes(1, 2) + 1e-10 * np.eye(size), design @ wanted[:, :, None])
        residuals = wanted - (weights.swapaxes(1, 2) @ design)[:, 0]
        # A score is about chi-squared. With many rows and much still unexplained, a small one ends the search.
        count = rows.sum(axis=1)
        going = score >= np.where((count > 60) & ((residuals**2).sum(axis=1) > 0.1 * count), 7, 0)
        exact = abs(residuals).max(axis=1) < _TOLERANCE
        for found, weight in zip(terms[going & exact], weights[going & exact, 1:, 0], strict=True):
            if (needed := abs(weight) > _TOLERANCE).any():
                yield [int(found[0]), *found[1:][needed].tolist()]
        if not (going := going & ~exact).all():
            terms, rows, residuals, design = terms[going], rows[going], residuals[going], design[going]
        if not len(terms):
            return


def _confirm(values: np.ndarray, columns: np.ndarray, searched: int) -> Equation | None:
    cells = _complete(values, columns)
    with np.errstate(over="ignore"):
        scales = cells.std(axis=0)
    if not (np.isfinite(scales) & (scales > 0)).all():
        return None
    z = (cells - cells.mean(axis=0)) / scales
    weights = np.append(1.0, -np.linalg.lstsq(z[:, 1:], z[:, 0])[0] * scales[0] / scales[1:])
    weights = np.where(abs(weights - weights.round()) < 1e-4 * abs(weights), weights.round(), weights)
    sums, tolerance = cells @ weights, _TOLERANCE * (abs(weights) * scales).max()
    total = float(np.median(sums))
    total = round(total) if abs(total - round(total)) < tolerance / 10 else total
    if abs(sums - total).max() > tolerance:
        return None
    # With weights of 1, one varied column is proof. Free weights can absorb a rare column's few rows, so each must be.
    evidence = [_evidence(column) for column in cells[:_SAMPLE_ROWS].T]
    odds = max(evidence) if (abs(weights) == 1).all() else min(evidence) - len(columns) * log(len(cells))
    return (columns, weights, total) if odds > MARGIN + len(columns) * log(searched) else None


def _blocks(equations: list[Equation], sample: np.ndarray) -> Iterator[Linear]:
    """Gather the equations that share columns."""
    while equations:
        block, linked = equations[:1], set(equations[0][0].tolist())
        while len(block) < len(grown := [each for each in equations if not linked.isdisjoint(each[0].tolist())]):
            block, linked = grown, linked.union(*(each[0].tolist() for each in grown))
        equations = [each for each in equations if linked.isdisjoint(each[0].tolist())]
        columns, weights = np.array(sorted(linked)), np.zeros((len(block), len(linked)))
        for row, (terms, weight, _) in zip(weights, block, strict=True):
            row[np.searchsorted(columns, terms)] = weight
        totals, cells = np.array([total for *_, total in block], dtype=float), sample[:, columns]
        yield Linear(columns, weights, totals, np.nanmean(cells, axis=0), np.nanvar(cells, axis=0))


def _complete(values: np.ndarray, columns: np.ndarray | list[int]) -> np.ndarray:
    cells = values[:, columns]
    return cells[np.isfinite(cells).all(axis=1)]


def _evidence(cells: np.ndarray) -> float:
    counts = np.unique(cells, return_counts=True)[1]
    return log_orderings(counts) if len(cells) - counts.max(initial=0) >= _SPARE_ROWS else 0.0
