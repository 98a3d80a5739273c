"""Pre-training examples: a table from the prior, its evidence, and the truth about some of its cells.

Evidence costs several times more to gather than to train on, so examples are written to shards and reused.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from cellfill.model.design import SAMPLE, Design
from cellfill.model.evidence import FEWEST, Effort, Evidence
from cellfill.model.signs import COLUMN, PARTNER, PARTNERS, ROWS, read_signs, readable
from cellfill.model.stack import BASES
from cellfill.model.tokens import HOLES, LABEL, ROW, VALUES
from cellfill.training.missingness import sample_holes
from cellfill.training.prior import Rng, log_uniform, sample_subset, sample_table, sample_truncated

EFFORT = Effort(kernel_rows=320, trees=26, support_tokens=56, hole_tokens=24)
QUERIES = 44  # the hole tokens first, then cells of rows that the evidence never saw
SHARD_TABLES, SIGNS_TABLES = 400, 1400
REUSE = 4  # hole patterns that the reader sees on each table, each on other rows
TRUNCATED = 0.25  # of the reader's tables, so that a column's shape alone is weak evidence

# One record for each target column. `kind` is 0 for padding, 1 for an ignorable cell and 2 for an informative hole.
RECORD = np.dtype([
    ("tail", "i1"), ("spread", "f4"), ("frame", "f4", 3),
    ("support", "f2", (EFFORT.support_tokens, sum(ROW))), ("labels", "f2", (EFFORT.support_tokens, sum(LABEL))),
    ("support_used", "f2", EFFORT.support_tokens), ("holes_used", "f2", EFFORT.hole_tokens),
    ("value_summary", "f2", sum(VALUES)), ("hole_summary", "f2", sum(HOLES)),
    ("queries", "f2", (QUERIES, sum(ROW))), ("anchors", "f4", (QUERIES, 1 + len(BASES))),
    ("truth", "f4", QUERIES), ("kind", "i1", QUERIES),
])  # fmt: skip
# One record for each column with holes, for the hole reader.
SIGNS = np.dtype([
    ("table", "i4"), ("tail", "i1"), ("columns", "f2", sum(COLUMN)), ("partners", "f2", (PARTNERS, sum(PARTNER))),
])  # fmt: skip


def write_shard(folder: Path, index: int, tables: int = SHARD_TABLES) -> Path:
    """Write shard `index`, which depends on nothing but these arguments, unless it is there already."""
    rng = np.random.default_rng(index)
    return _write(folder / f"{index:05}.npy", (record for _ in range(tables) for record in _sample_records(rng)))


def write_signs(folder: Path, index: int, tables: int = SIGNS_TABLES) -> Path:
    """The same for the hole reader."""
    rng = np.random.default_rng([index, 1])
    return _write(folder / f"signs-{index:05}.npy", _sample_signs(rng, tables))


def _write(path: Path, records: Iterable[np.ndarray]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".part").open("wb") as file:
            np.save(file, np.hstack(list(records)))
        path.with_suffix(".part").replace(path)
    return path


def _sample_shape(rng: Rng, most_rows: int) -> tuple[int, int]:
    rows = int(log_uniform(rng, *[(14, 60), (60, 600), (600, most_rows)][rng.choice(3, p=[0.11, 0.8, 0.09])]))
    return rows, int(log_uniform(rng, 3, 50)) if rng.random() < 0.96 else int(rng.integers(1, 3))


def _sample_signs(rng: Rng, tables: int) -> Iterator[np.ndarray]:
    for number in range(tables):
        if not number % REUSE:
            rows, width = _sample_shape(rng, ROWS)
            whole = sample_table(rng, 2 * rows, width)
        take = sample_truncated if rng.random() < TRUNCATED else sample_subset
        table = take(rng, whole, int(rows * rng.uniform(0.6, 1.2)))
        holes, tails = sample_holes(rng, table)
        design = Design(np.where(holes, np.nan, table), np.zeros(width, int), np.ones(width, bool), max_features=48)
        if columns := readable(design, list(range(width))):
            records = np.zeros(len(columns), SIGNS)
            for name, value in (read_signs(design, columns) | {"table": number, "tail": tails[columns]}).items():
                records[name] = value
            yield records


def _sample_records(rng: Rng) -> Iterator[np.ndarray]:
    rows, width = _sample_shape(rng, SAMPLE)
    table = sample_table(rng, rows + QUERIES, width)
    holes, tails = sample_holes(rng, table)
    values = np.where(holes, np.nan, table)
    if rng.random() < 0.03:  # an overflow at one end of a column
        column, sign = rng.integers(width), rng.choice([-1, 1])
        values[sign * values[:, column] > np.quantile(sign * table[:, column], 0.95), column] = sign * np.inf
    order = rng.permutation(len(table))
    table, values = table[order], values[order]
    design = Design(values[:rows], np.zeros(width, int), np.ones(width, bool), max_features=48)
    usable = [j for j in design.source if np.isfinite(values[:rows, j]).sum() >= FEWEST]
    holed_first = sorted(usable, key=lambda j: not holes[:, j].any())
    for j in holed_first[: rng.integers(4, 9)]:
        evidence = Evidence(design, j, values[:rows, j], EFFORT, rng)
        own = evidence.hole_rows
        unseen = rows + np.arange(QUERIES - len(own))
        tokens, anchors = evidence.queries(values[unseen])
        asked = np.concatenate([own, unseen])
        record = np.zeros((), RECORD)
        for name, value in {
            **{name: value for name, value in evidence.context.items() if name != "holes"},
            "tail": tails[j], "frame": evidence.tokeniser.frame,
            "spread": max(table[:, j].std() / evidence.scale, 1),
            "queries": np.vstack([evidence.context["holes"][: len(own)], tokens]),
            "anchors": np.vstack([evidence.hole_anchors, anchors]),
            "truth": (table[asked, j] - evidence.centre) / evidence.scale,
            "kind": np.where(np.isinf(values[asked, j]), 0, 1 + (np.isnan(values[asked, j]) & (tails[j] != 0))),
        }.items():  # fmt: skip
            record[name] = value
        yield record
