"""Run methods on runs, and keep one row for each in a CSV file."""

import csv
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from cellfill.boards import rivals
from cellfill.boards.metrics import score
from cellfill.boards.rivals import Fill
from cellfill.boards.runs import KEYS, Run

SCHEMA = pl.Schema(
    {"method": pl.String, "table": pl.String, "mechanism": pl.String, "rate": pl.Int64, "fold": pl.Int64}
    | dict.fromkeys(["nrmse", "mae", "seconds", "accuracy", "r"], pl.Float64)
    | {"failure": pl.String, "digest": pl.String}
)
Row = dict[str, Any]
Track = Callable[[Iterator[Row], int], Iterable[Row]]
"""Wraps the rows as they come, given how many there will be, to show progress."""

_warmed_up: set[tuple[str, bool]] = set()


def run_one(name: str, fill: Fill, run: Run) -> Row:
    """Score one method on one run. If it raises or leaves a hole, the row says so and has the column mean's scores."""
    learnable = run.learnable()
    train, test = (rows[:, learnable] for rows in run.masked())
    categorical = run.table.categorical[learnable]
    failure = None
    # Rivals warn freely about convergence and deprecations; their scores tell what matters.
    with warnings.catch_warnings(action="ignore"):
        _warm_up(name, fill, bool(categorical.any()))
        with threadpool_limits(1):
            start = time.process_time()
            try:
                fills = _checked(fill(train.copy(), test.copy(), categorical), test)
            except Exception as error:
                failure = " ".join(f"{type(error).__name__}: {error}".split())[:200]
                fills = rivals.mean(train, test, categorical)
            seconds = time.process_time() - start
    filled = np.full((len(test), len(learnable)), np.nan)
    filled[:, learnable] = fills
    scores = {metric: round(value, 8) for metric, value in score(run, filled).items()}
    facts = {"method": name, "seconds": round(seconds, 4), "failure": failure, "digest": run.digest}
    return dict(zip(KEYS, run.key, strict=True)) | scores | facts


def _checked(result: Any, test: np.ndarray) -> np.ndarray:
    fills = np.asarray(result, float)
    if fills.shape != test.shape:
        raise ValueError(f"returned shape {fills.shape} for {test.shape}")
    if not np.isfinite(fills).all():
        raise ValueError("cells left unfilled")
    return fills


def _warm_up(name: str, fill: Fill, labels: bool) -> None:
    """Once a process, so that imports and compilation are not timed. A broken method fails again, on the record."""
    if (name, labels) not in _warmed_up:
        _warmed_up.add((name, labels))
        values = np.random.default_rng(0).normal(size=(40, 3))
        values[:, 0] = values[:, 0] > 0
        values[::7, 0] = values[::9, 1] = np.nan
        with suppress(Exception):
            fill(values[:30], values[30:], np.array([labels, False, False]))


def run_board(
    methods: Mapping[str, Fill],
    runs: Iterable[Run],
    out: Path | None = None,
    n_jobs: int = 1,
    track: Track = lambda rows, _: rows,
) -> pl.DataFrame:
    """Score every method on every run. Rows already in `out` are reused; new ones are appended as they finish."""
    earlier = read_rows(out).to_dicts() if out and out.exists() and out.stat().st_size else []
    done = {(row["method"], *(row[key] for key in KEYS)): row for row in earlier}
    rows, jobs = [], []
    for run in runs:
        for name, fill in methods.items():
            row = done.get((name, *run.key))
            if row is None:
                jobs.append(delayed(run_one)(name, fill, run))
            elif row["digest"] in (run.digest, None):
                rows.append(row)
            else:
                raise ValueError(f"{out} holds runs of {row['table']} on other data, masks or seed. Use another file.")
    if out:
        _append(out, [])  # an unwritable path should fail before the work, not after
    for row in track(Parallel(n_jobs, return_as="generator_unordered")(jobs), len(jobs)):
        rows.append(row)
        if out:
            _append(out, [row])
    return pl.DataFrame(rows, SCHEMA)


def read_rows(path: Path) -> pl.DataFrame:
    """The rows of a file of runs. A last line that was cut short, by a full disk say, is removed from the file."""
    with path.open("r+b") as file:
        header = file.readline()
        if header.strip() != ",".join(SCHEMA).encode() or not header.endswith(b"\n"):
            raise ValueError(f"{path} is not a file of runs, so it is left alone. Use another file.")
        text = header + file.read()
        text = text[: text.rfind(b"\n") + 1]
        file.truncate(len(text))
    try:
        return pl.read_csv(text, schema=SCHEMA)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{path} has a damaged row: {str(error).splitlines()[0]}") from error


def _append(path: Path, rows: list[Row]) -> None:
    with path.open("a", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, SCHEMA.names(), lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerows(rows)
