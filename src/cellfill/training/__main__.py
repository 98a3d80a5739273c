"""`python -m cellfill.training`: sample the prior, pre-train and export. The defaults give the shipped weights."""

import logging
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from cellfill.model.runtime import WEIGHTS
from cellfill.training.batches import by_column, by_table
from cellfill.training.episodes import SHARD_TABLES, SIGNS_TABLES, write_shard, write_signs
from cellfill.training.export import export
from cellfill.training.loop import train
from cellfill.training.network import SIZES
from cellfill.training.plans import network_plan, reader_plan

HELD_OUT = 2  # the first shards only measure progress


def main(
    folder: Annotated[Path, typer.Option(help="Holds the shards and the checkpoint. Run again to resume.")] = Path(
        "runs"
    ),
    out: Annotated[Path, typer.Option(help="Where the ONNX graphs go.")] = WEIGHTS,
    size: Annotated[str, typer.Option(help=f"One of {', '.join(SIZES)}.")] = "base",
    shards: Annotated[
        int,
        typer.Option(help=f"Each has {SHARD_TABLES} tables, and {SIGNS_TABLES} for the hole reader.", min=HELD_OUT + 1),
    ] = 120,
    steps: Annotated[int, typer.Option(help="For the network. The hole reader takes half as many.")] = 40_000,
    jobs: Annotated[int | None, typer.Option(help="Processes that write shards. Default: one a core.")] = None,
) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("cellfill").setLevel(logging.INFO)
    with ProcessPoolExecutor(jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
        columns = list(pool.map(partial(write_shard, folder / "shards"), range(shards)))
        signs = list(pool.map(partial(write_signs, folder / "shards"), range(shards)))
    network = train(
        network_plan(size, steps), by_column(columns[HELD_OUT:]), by_column(columns[:HELD_OUT]),
        folder / f"network-{size}-{shards}-{steps}.pt",
    )  # fmt: skip
    reader = train(
        reader_plan(size, max(steps // 2, 1)), by_table(signs[HELD_OUT:]), by_table(signs[:HELD_OUT]),
        folder / f"reader-{size}-{shards}-{steps}.pt",
    )  # fmt: skip
    export(network, reader, out)


if __name__ == "__main__":
    typer.run(main)
