"""The real and the synthetic board."""

from contextlib import suppress

import polars as pl

from benchmarks.page.text import DOCS, Unmeasured, extent, goals, join, load, methods_in, prose, shared, slices, table
from cellfill.boards.paired import means, pair
from cellfill.boards.rivals import RIVALS
from cellfill.boards.runs import BOARD_MECHANISMS
from cellfill.boards.summary import Grid, differences, number, scores

GOALS = {"real": (0.180, 0.212, 0.180), "synthetic": (0.168, 0.152, 0.148)}
PLOT = "benchmarks.png"


def rows_of(board: str) -> pl.DataFrame:
    """All methods' rows, on the runs that cellfill made."""
    rows = load(board, "hyperimpute") if board == "real" else load(board)
    return rows.join(shared(rows, ["cellfill"]), ["table", "mechanism", "rate", "fold"], "semi")


def rivals_in(rows: pl.DataFrame) -> list[str]:
    return [name for name in RIVALS if name in methods_in(rows)]


def section(board: str) -> str:
    rows = rows_of(board)
    parts = []
    for part in slices(rows, "cellfill", "cellfill-paper", "miceforest", "hyperimpute"):
        parts += [f"**{extent(part)}**", table(scores(part))]
        if len(parts) == 2:
            parts.append(table(by_rate(part)))
    ours = dict(rows.filter(method="cellfill").group_by("mechanism").agg(pl.mean("nrmse")).iter_rows())
    targets = zip(BOARD_MECHANISMS, GOALS[board], strict=True)
    return join(
        *parts,
        "cellfill minus each rival, on the runs that the rival made. A cell is one table, mechanism and rate.",
        table(differences(rows, "cellfill", rivals_in(rows))),
        f"![Differences between cellfill and each rival, by mechanism]({PLOT})" if board == "real" else "",
        goals(*((f"{name} at most {goal:.3f}", f"{ours[name]:.4f}", ours[name] <= goal) for name, goal in targets)),
        losses(rows),
    )


def by_rate(rows: pl.DataFrame) -> Grid:
    cells = [(name, rate) for name in BOARD_MECHANISMS for rate in sorted(rows["rate"].unique())]
    grid = [["Method", *(f"{name} {rate}%" for name, rate in cells)]]
    for method, *_ in scores(rows)[1:]:
        errors = (rows.filter(method=method, mechanism=name, rate=rate)["nrmse"].mean() for name, rate in cells)
        grid.append([method, *map(number, errors)])
    return grid


def lost(rows: pl.DataFrame, *by: str) -> pl.DataFrame:
    """The cells in which a rival's mean error is no higher than cellfill's."""
    each = [means(pair(rows, "cellfill", name), *by).with_columns(rival=pl.lit(name)) for name in rivals_in(rows)]
    return pl.concat(each).filter(pl.col("first") >= pl.col("second")).sort(*by, "second")


def losses(rows: pl.DataFrame) -> str:
    overall = [
        f"- {mechanism} {rate}%: {rival} {theirs:.4f} against {ours:.4f}"
        for mechanism, rate, ours, theirs, rival in lost(rows, "mechanism", "rate").iter_rows()
    ]
    cells = lost(rows, "table", "mechanism", "rate").unique(["table", "mechanism", "rate"], keep="first")
    grid = [["Table", *BOARD_MECHANISMS]]
    for name in sorted(cells["table"].unique()):
        found = (cells.filter(table=name, mechanism=mechanism).sort("rate") for mechanism in BOARD_MECHANISMS)
        grid.append([name, *(", ".join(f"{c['rate']}% {c['rival']}" for c in f.to_dicts()) for f in found)])
    total = rows.select("table", "mechanism", "rate").n_unique()
    return join(
        "Averaged over tables, cellfill ties or loses at these mechanisms and rates, on the rival's runs:"
        if overall
        else "Averaged over tables, cellfill has a lower error than every rival at every mechanism and rate.",
        "\n".join(overall),
        f"<details><summary>At least one rival ties or wins in {len(cells)} of the {total} cells</summary>",
        prose("Each is named with the winner that had the lowest error. A rival run on one fold often wins by chance."),
        table(grid),
        "</details>",
    )


def plot() -> None:
    from cellfill.boards.plots import plot_differences

    with suppress(Unmeasured):
        rows = rows_of("real")
        plot_differences(rows, "cellfill", rivals_in(rows)).savefig(DOCS / PLOT, dpi=90)
