"""Rows of runs, boiled down to small tables of text."""

from collections.abc import Sequence

import polars as pl

from cellfill.boards.masks import MECHANISMS
from cellfill.boards.paired import difference, means, pair

Grid = list[list[str]]
"""A header, then rows."""


def number(value: float | None, style: str = ".3f") -> str:
    return "-" if value is None else format(value, style)


def mechanisms_in(rows: pl.DataFrame) -> list[str]:
    order = {name: place for place, name in enumerate(MECHANISMS)}
    return sorted(rows["mechanism"].unique(), key=lambda name: (order.get(name, len(order)), name))


def scores(rows: pl.DataFrame, extras: Sequence[str] = ("mae", "accuracy")) -> Grid:
    """One line a method, the best first: NRMSE by mechanism and overall, other metrics, time and failures."""
    mechanisms = mechanisms_in(rows)
    mechanisms = mechanisms if len(mechanisms) > 1 else []
    titles = {"mae": "MAE", "accuracy": "Accuracy", "r": "r"}
    extras = [metric for metric in extras if rows[metric].count()]
    table = rows.group_by("method").agg(
        *(pl.col("nrmse").filter(pl.col("mechanism") == name).mean().alias(name) for name in mechanisms),
        pl.mean("nrmse", *extras, "seconds"),
        pl.count("failure"),
    )
    grid = [["Method", *mechanisms, "NRMSE", *(titles[metric] for metric in extras), "Seconds", "Failures"]]
    for method, *errors, seconds, failures in table.sort("nrmse", "method").iter_rows():
        grid.append([method, *map(number, errors), number(seconds, ".2f"), str(failures)])
    return grid


def differences(rows: pl.DataFrame, first: str, others: Sequence[str]) -> Grid:
    """`first` against each other method, on the runs that the two share. A cell is a table, mechanism and rate."""
    grid = [["Against", "Runs", "NRMSE difference", "95% interval", "Wilcoxon p", "Tables won", "Cells won"]]
    for other in others:
        pairs = pair(rows, first, other)
        gap, cells = difference(pairs), means(pairs, "table", "mechanism", "rate")
        grid.append(
            [
                other,
                str(len(pairs)),
                f"{gap.mean:+.3f} ({gap.relative:+.1%})",
                "{:+.3f} to {:+.3f}".format(*gap.interval) if gap.tables > 1 else "-",
                f"{gap.p:.2g}",
                f"{gap.lower}/{gap.tables}",
                f"{(cells['first'] < cells['second']).sum()}/{len(cells)}",
            ]
        )
    return grid
