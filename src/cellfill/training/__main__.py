"""`python -m cellfill.training`: sample the prior, pre-train and export. The defaults give the shipped weights."""

import logging
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from cellfill.model.runtime import WEIGHTS
from cellfill.training.episodes import SHARD_TABLES, write_shard
from cellfill.training.export import export
from cellfill.training.loop import Examples, Plan, train
from cellfill.training.network import SIZES

HELD_OUT = 2  # the first shards only measure progress


def main(
    folder: Annotated[Path, typer.Option(help="Holds the shards and the checkpoint. Run again to resume.")] = Path(
        "runs"
    ),
    out: Annotated[Path, typer.Option(help="Where the ONNX graphs go.")] = WEIGHTS,
    size: Annotated[str, typer.Option(help=f"One of {', '.join(SIZES)}.")] = Plan.size,
    shards: Annotated[int, typer.Option(help=f"Each holds {SHARD_TABLES} tables, in 25 MB.", min=HELD_OUT + 1)] = 150,
    steps: int = Plan.steps,
    jobs: Annotated[int | None, typer.Option(help="Processes that write shards. Default: one a core.")] = None,
) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("cellfill").setLevel(logging.INFO)
    with ProcessPoolExecutor(jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
        write = partial(write_shard, folder / "shards")
        paths = list(pool.map(write, range(shards)))
        careless = list(pool.map(partial(write, careless=True), range(shards, shards + shards // 8)))
    name, held_out = f"{size}-{shards}-{steps}", Examples(paths[:HELD_OUT])
    network = train(Plan(size, steps), Examples(paths[HELD_OUT:]), held_out, folder / f"{name}.pt")
    # Holes that share rows look ignorable, so the hole reader is finished on a mix in which they need not be.
    finish, mixed = Plan(size, max(steps // 10, 1), rate=1e-3), Examples(paths[HELD_OUT:] + 2 * careless)
    export(train(finish, mixed, held_out, folder / f"{name}-finish.pt", trained=network), out)


if __name__ == "__main__":
    typer.run(main)
