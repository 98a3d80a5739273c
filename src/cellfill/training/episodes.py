"""Pre-training examples: a table from the prior, its evidence, and the truth about some of its cells.

Evidence costs several times more to gather than to train on, so examples are written to shards and reused.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cellfill.model.design import SAMPLE, Design
from cellfill.model.evidence import FEWEST, Effort, Evidence
from cellfill.model.stack import BASES
from cellfill.model.tokens import HOLES, LABEL, ROW, VALUES
from cellfill.training.missingness import sample_holes
from cellfill.training.prior import Rng, log_uniform, sample_table

EFFORT = Effort(kernel_rows=320, trees=28, support_tokens=56, hole_tokens=24)
QUERIES = 44  # the hole tokens first, then cells of rows that the evidence never saw
SHARD_TABLES = 250

# One record for each target column. `kind` is 0 for padding, 1 for an ignorable cell and 2 for an informative hole.
RECORD = np.dtype([
    ("table", "i4"), ("tail", "i1"), ("spread", "f4"), ("frame", "f4", 3),
    ("support", "f2", (EFFORT.support_tokens, sum(ROW))), ("labels", "f2", (EFFORT.support_tokens, sum(LABEL))),
    ("support_used", "f2", EFFORT.support_tokens), ("holes_used", "f2", EFFORT.hole_tokens),
    ("value_summary", "f2", sum(VALUES)), ("hole_summary", "f2", sum(HOLES)),
    ("queries", "f2", (QUERIES, sum(ROW))), ("anchors", "f4", (QUERIES, 1 + len(BASES))),
    ("truth", "f4", QUERIES), ("kind", "i1", QUERIES),
])  # fmt: skip


def write_shard(folder: Path, index: int, tables: int = SHARD_TABLES, careless: bool = False) -> Path:
    """Write shard `index`, which depends on nothing but these arguments, unless it is there already."""
    path = folder / f"{'careless-' * careless}{index:05}.npy"
    if not path.exists():
        rng = np.random.default_rng(index)
        records = [record for table in range(tables) for record in _sample_records(rng, table, careless)]
        folder.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".part").open("wb") as file:
            np.save(file, np.array(records, RECORD))
        path.with_suffix(".part").replace(path)
    return path


def _sample_records(rng: Rng, number: int, careless: bool) -> Iterator[np.ndarray]:
    rows = int(log_uniform(rng, *[(14, 60), (60, 600), (600, SAMPLE)][rng.choice(3, p=[0.11, 0.8, 0.09])]))
    width = int(log_uniform(rng, 3, 50)) if rng.random() < 0.96 else int(rng.integers(1, 3))
    table = sample_table(rng, rows + QUERIES, width)
    holes, tails = sample_holes(rng, table, careless)
    values = np.where(holes, np.nan, table)
    if rng.random() < 0.03:  # an overflow at one end of a column
        column, sign = rng.integers(width), rng.choice([-1, 1])
        values[sign * values[:, column] > np.quantile(sign * table[:, column], 0.95), column] = sign * np.inf
    order = rng.permutation(len(table))
    table, values = table[order], values[order]
    design = Design(values[:rows], np.zeros(width, int), np.ones(width, bool), max_features=48)
    usable = [j for j in design.source if np.isfinite(values[:rows, j]).sum() >= FEWEST]
    holed_first = sorted(usable, key=lambda j: not holes[:, j].any())
    for j in holed_first[: rng.integers(4, 15)]:
        evidence = Evidence(design, j, values[:rows, j], EFFORT, rng)
        own = evidence.hole_rows[: EFFORT.hole_tokens]
        unseen = rows + np.arange(QUERIES - len(own))
        tokens, anchors = evidence.queries(values[unseen])
        asked = np.concatenate([own, unseen])
        record = np.zeros((), RECORD)
        for name, value in {
            **{name: value for name, value in evidence.context.items() if name != "holes"},
            "table": number, "tail": tails[j], "frame": evidence.tokeniser.frame,
            "spread": max(table[:, j].std() / evidence.scale, 1),
            "queries": np.vstack([evidence.context["holes"][: len(own)], tokens]),
            "anchors": np.vstack([evidence.hole_anchors[: len(own)], anchors]),
            "truth": (table[asked, j] - evidence.centre) / evidence.scale,
            "kind": np.where(np.isinf(values[asked, j]), 0, 1 + (np.isnan(values[asked, j]) & (tails[j] != 0))),
        }.items():  # fmt: skip
            record[name] = value
        yield record
