"""Load run files, and turn results into Markdown."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from benchmarks.plan import OURS, RIVALS
from cellfill.boards.paired import Difference
from cellfill.boards.runs import KEYS
from cellfill.boards.summary import Grid

DOCS = Path(__file__).parents[2] / "docs"


class Unmeasured(LookupError):
    """The run files lack what a section needs."""


def load(*names: str) -> pl.DataFrame:
    """The rivals' rows and ours from the files of these names. Of two rows for one run, the first is kept."""
    paths = [path for name in names for folder in (RIVALS, OURS) if (path := folder / f"{name}.csv").exists()]
    if not paths:
        raise Unmeasured(names[0])
    rows = pl.concat([pl.read_csv(path, infer_schema=False) for path in paths])
    scores = rows.select(pl.exclude("method", *KEYS, "failure", "digest")).columns
    rows = rows.with_columns(pl.col("rate", "fold").cast(pl.Int64), pl.col(scores).cast(pl.Float64))
    return rows.unique(["method", *KEYS], keep="first", maintain_order=True)


def methods_in(rows: pl.DataFrame) -> list[str]:
    return rows["method"].unique(maintain_order=True).to_list()


def shared(rows: pl.DataFrame, methods: Sequence[str]) -> pl.DataFrame:
    """These methods' rows, on the runs that all of them made."""
    if absent := set(methods) - set(methods_in(rows)):
        raise Unmeasured(", ".join(sorted(absent)))
    kept = rows.filter(pl.col("method").is_in(methods)).filter(pl.len().over(KEYS) == len(methods))
    if kept.is_empty():
        raise Unmeasured(" together with ".join(methods))
    return kept


def slices(rows: pl.DataFrame, *anchors: str) -> list[pl.DataFrame]:
    """For each anchor that was measured, every method that made all of the anchor's runs, on those runs."""
    found = []
    for anchor in anchors:
        inside = rows.join(rows.filter(method=anchor), KEYS, "semi")
        part = inside.filter(pl.len().over("method") == len(rows.filter(method=anchor)))
        if len(part) and not any(part.equals(other) for other in found):
            found.append(part)
    return found


def extent(rows: pl.DataFrame) -> str:
    """Say which runs the rows cover."""
    tables, rates, folds = (sorted(rows[key].unique()) for key in ("table", "rate", "fold"))
    which = ", ".join(tables) if len(tables) <= 3 else f"{len(tables)} tables"
    where = f"fold {folds[0]}" if len(folds) == 1 else f"{len(folds)} folds"
    return f"{rows.select(KEYS).n_unique():,} runs: {which}, {'/'.join(map(str, rates))}% hidden, {where}"


def change(gap: Difference) -> str:
    return "{:+.1%} ({:+.1%} to {:+.1%})".format(gap.relative, *gap.relative_interval)


def offset(gap: Difference) -> str:
    return "{:+.3f} ({:+.3f} to {:+.3f})".format(gap.mean, *gap.interval)


def direction(gap: Difference, lower: str, higher: str, unclear: str) -> str:
    """Choose words by whether the interval lies below zero, above it or across it."""
    return lower if gap.interval[1] < 0 else higher if gap.interval[0] > 0 else unclear


def goals(*lines: tuple[str, str, bool]) -> str:
    return table(
        [["Goal", "Measured", "Met"], *([goal, value, "yes" if met else "**no**"] for goal, value, met in lines)]
    )


def table(grid: Grid) -> str:
    header, *lines = grid
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *lines))


def prose(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 120, break_long_words=False, break_on_hyphens=False)


def join(*parts: str) -> str:
    return "\n\n".join(part.strip() for part in parts if part)
