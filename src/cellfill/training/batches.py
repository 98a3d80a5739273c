"""Random batches from the shards, which are read from disk as they are needed. Half of the examples are negated."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cellfill.model.signs import COLUMN, PARTNER
from cellfill.model.tokens import HOLES, LABEL, ROW, VALUES

Batch = dict[str, Tensor]
Batches = Callable[[np.random.Generator, int], Batch]

# How many leading features change sign when a table is negated.
ODD = {
    "support": ROW[0], "queries": ROW[0], "labels": LABEL[0], "value_summary": VALUES[0], "hole_summary": HOLES[0],
    "frame": 1, "anchors": None, "truth": None, "tail": None, "columns": COLUMN[0], "partners": PARTNER[0],
}  # fmt: skip


def by_column(shards: list[Path]) -> Batches:
    records = [np.asarray(np.load(path, mmap_mode="r")) for path in shards]

    def batch(rng: np.random.Generator, count: int) -> Batch:
        chosen = [records[k] for k in rng.integers(len(records), size=count)]
        places = rng.integers([len(shard) for shard in chosen])
        return _tensors([shard[k : k + 1] for shard, k in zip(chosen, places, strict=True)], rng)

    return batch


def by_table(shards: list[Path]) -> Batches:
    tables: list[np.ndarray] = []
    for path in shards:
        records = np.asarray(np.load(path, mmap_mode="r"))
        tables += np.split(records, np.flatnonzero(np.diff(records["table"])) + 1)

    def batch(rng: np.random.Generator, count: int) -> Batch:
        chosen = [tables[k] for k in rng.integers(len(tables), size=count)]
        members = np.repeat(np.eye(count, dtype=np.float32), [len(table) for table in chosen], axis=1)
        return _tensors(chosen, rng) | {"members": torch.from_numpy(members)}

    return batch


def _tensors(examples: list[np.ndarray], rng: np.random.Generator) -> Batch:
    # As bytes, since NumPy joins structured arrays field by field.
    records = np.concatenate([example.view(np.uint8) for example in examples]).view(examples[0].dtype)
    signs = np.repeat(rng.choice([-1, 1], len(examples)), [len(example) for example in examples])
    batch = {name: torch.from_numpy(records[name].copy()).float() for name in records.dtype.names or ()}
    for name in ODD.keys() & batch.keys():
        batch[name][..., : ODD[name]] *= torch.from_numpy(signs).view(-1, *[1] * (batch[name].dim() - 1))
    return batch
