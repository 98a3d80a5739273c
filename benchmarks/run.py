"""Make the run files behind docs/benchmarks.md, then the page. Every step resumes where it stopped.

With no step named, all that depends on the shipped weights is measured. Rows made with other weights are deleted.
"""

import argparse
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.plan import OURS, RIVALS, SILENT, SMALL, Boards, machine, weights_digest
from cellfill.boards.harness import SCHEMA, read_rows, run_board
from cellfill.boards.methods import find_method, with_cellfill
from cellfill.boards.rivals import HYPERIMPUTE_PLUGINS, Fill
from cellfill.boards.runs import KEYS, Run


def measure(methods: str | Mapping[str, Fill], runs: list[Run], out: Path) -> None:
    fills = {name: find_method(name) for name in methods.split()} if isinstance(methods, str) else methods
    rows = run_board(fills, runs, out)
    print(f"{out.name}: {', '.join(fills)}: {len(rows)} rows, {rows['failure'].count()} failures", flush=True)


def recipes(**named: Any) -> dict[str, Fill]:
    return {name.replace("_", "-"): partial(with_cellfill, recipe=recipe) for name, recipe in named.items()}


def negated(train: np.ndarray, test: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    signs = np.where(categorical, 1, -1)
    return signs * with_cellfill(signs * train, signs * test, categorical)


def rivals(boards: Boards) -> None:
    for board in "real", "synthetic":
        measure("mean knn mice datafiller", boards.runs(board), RIVALS / f"{board}.csv")
        measure("missforest miceforest softimpute", boards.runs(board, folds=(0,)), RIVALS / f"{board}.csv")


def development_rivals(boards: Boards) -> None:
    measure("mean mice datafiller", boards.development(), RIVALS / "development.csv")
    measure("knn missforest miceforest softimpute", boards.development(SMALL), RIVALS / "development.csv")


def hyperimpute(boards: Boards) -> None:
    measure(" ".join(HYPERIMPUTE_PLUGINS).lower(), boards.tiny(), RIVALS / "hyperimpute.csv")


def downstream_rivals(boards: Boards) -> None:
    from benchmarks import downstream

    downstream.measure(downstream.baselines, boards.downstream(), RIVALS / "downstream.csv")


def pretraining(boards: Boards) -> None:
    from benchmarks import downstream

    runs, out = boards.runs("real", (20,)), RIVALS / "pretraining.csv"
    predict = downstream.small_networks()
    out.unlink(missing_ok=True)  # all rows must come from one pair of networks
    downstream.measure(predict, runs + downstream.without_holes(runs), out)


def audit(boards: Boards) -> None:
    from benchmarks.audit import audit

    audit(boards.tables("real") + boards.tables("synthetic"), boards.development_tables, RIVALS / "audit.csv")


def default(boards: Boards) -> None:
    for board in "real", "synthetic":
        measure("cellfill", boards.runs(board), OURS / f"{board}.csv")


def paper(boards: Boards) -> None:
    measure("cellfill-paper", boards.first(), OURS / "real.csv")


def ablation(boards: Boards) -> None:
    from cellfill.learners.network import NetworkLearner
    from cellfill.recipes import Recipe, resolve

    chain = replace(resolve("paper"), candidates=("learner",), hidden_sets=0)
    arms = recipes(
        ridge=Recipe(candidates=("ridge",), hidden_sets=0),
        gate_alone=replace(resolve("paper"), candidates=("ridge", "trees", "knn", "mean")),
        no_gate=Recipe(candidates=("learner",), hidden_sets=0),
        chain=chain,
        chain_one_sweep=replace(chain, sweeps=1),
        chain_mode=replace(chain, learner=replace(chain.learner, mode=True)),
    )
    out = OURS / "ablation.csv"
    measure(recipes(no_network=Recipe(learner=NetworkLearner(network=False))), boards.first(), out)
    measure(arms | {"cellfill-valid": partial(with_cellfill, fill="valid")}, boards.tenth(), out)
    measure("cellfill cellfill-mar", boards.tenth(), out)
    measure("cellfill-paper", boards.tenth(), OURS / "real.csv")


def development(boards: Boards) -> None:
    runs = boards.development()
    measure("cellfill", runs, OURS / "development.csv")
    measure("cellfill-mar", [run for run in runs if run.mechanism in SILENT], OURS / "development.csv")
    measure({"cellfill-negated": negated}, boards.development(SMALL), OURS / "development.csv")


def downstream(boards: Boards) -> None:
    from benchmarks import downstream

    downstream.measure(downstream.with_cellfill, boards.downstream(), OURS / "downstream.csv")


def adopt(method: str, path: Path) -> None:
    """Take in the runs of an outside scorer: columns board, table, mechanism, rate, fold, nrmse, mae and seconds."""
    outside = pl.read_csv(path).with_columns(pl.col("nrmse", "mae").round(8), pl.col("seconds").round(4))
    for (board,), rows in outside.with_columns(method=pl.lit(method)).group_by("board"):
        out = OURS / f"{board}.csv"
        both = pl.concat([read_rows(out) if out.exists() else SCHEMA.to_frame(), rows.drop("board")], how="diagonal")
        both.unique(["method", *KEYS], keep="last", maintain_order=True).write_csv(out)


def forget_other_weights() -> None:
    stamp = OURS / "weights.sha256"
    if OURS.exists() and not (stamp.exists() and stamp.read_text().strip() == weights_digest()):
        shutil.rmtree(OURS)
    OURS.mkdir(parents=True, exist_ok=True)
    stamp.write_text(f"{weights_digest()}\n")
    (OURS / "machine.txt").write_text(f"{machine()}\n")


def by_name(*steps: Callable[[Boards], None]) -> dict[str, Callable[[Boards], None]]:
    return {step.__name__.replace("_", "-"): step for step in steps}


WITH_WEIGHTS = by_name(default, paper, ablation, development, downstream)
STEPS = WITH_WEIGHTS | by_name(rivals, development_rivals, hyperimpute, downstream_rivals, pretraining, audit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boards", type=Path, help="the folder that holds real/, synthetic/ and masks/")
    parser.add_argument("--steps", nargs="*", choices=STEPS, default=list(WITH_WEIGHTS))
    parser.add_argument("--adopt", nargs=2, action="append", default=[], metavar=("METHOD", "CSV"), help=adopt.__doc__)
    options = parser.parse_args()
    weighted = options.adopt or WITH_WEIGHTS.keys() & options.steps
    RIVALS.mkdir(parents=True, exist_ok=True)
    if weighted:
        forget_other_weights()
    for method, path in options.adopt:
        adopt(method, Path(path))
    boards = Boards(options.boards)
    for name in options.steps:
        STEPS[name](boards)
    if weighted:
        from benchmarks.page import write

        write()


if __name__ == "__main__":
    main()
