"""`cellfill compare`: hide known cells of the user's own table, and score cellfill beside the baselines."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellfill.cli.board import MECHANISMS, METHODS, Jobs, find_methods, show, tell_failures, track
from cellfill.cli.options import Input, Seed, takes_input

if TYPE_CHECKING:
    import polars as pl

    from cellfill.boards.runs import Table

MOST_ROWS = 3_000  # unless --sample-rows says otherwise
WIDEST_FOR_MICE = 100  # columns, counting one for each label: its time grows with their cube


@takes_input
def compare(
    given: Input,
    methods: Annotated[
        str | None, typer.Option(metavar="NAMES", help=f"{METHODS}  [default: cellfill, mean, knn and mice]")
    ] = None,
    mechanism: Annotated[str, typer.Option(metavar="NAME", help=f"How to hide cells: {MECHANISMS}.")] = "MCAR",
    rate: Annotated[int, typer.Option(min=1, max=50, metavar="PERCENT", help="How many known cells to hide.")] = 10,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Also write one row a run to this CSV file.")] = None,
    jobs: Jobs = 1,
    seed: Seed = 0,
) -> None:
    """Hide known cells of your own table, and score cellfill's fills beside other methods'.

    Each method is fitted on four fifths of the rows and fills the rest, five times over. Long tables are sampled
    down to 3,000 rows.
    """
    from cellfill.boards.harness import run_board
    from cellfill.boards.masks import IGNORABLE, mechanism_named
    from cellfill.boards.runs import make_runs
    from cellfill.boards.summary import scores

    mechanism = mechanism_named(mechanism)
    table, notes = _understand(replace(given, sample_rows=given.sample_rows or MOST_ROWS))
    if methods is None:
        # The table's own holes may be informative; a shift learned from them would be wrong for cells hidden at random.
        ignorable = mechanism in IGNORABLE
        methods = f"{'cellfill-mar' if ignorable else 'cellfill'},mean,knn"
        notes += ['cellfill-mar is cellfill with mechanism="mar", as suits cells hidden in this way.'] * ignorable
        if _coded_width(table) <= WIDEST_FOR_MICE:
            methods += ",mice"
        else:
            notes.append("mice is left out, since it is slow on a table this wide. --methods can add it.")
    runs = list(make_runs(table, [mechanism], [rate], seed=seed))
    if not runs:
        raise ValueError(f"The table has too few known cells to hide {rate}% of them and score the fills.")
    rows = run_board(find_methods(methods), runs, out, jobs, track)
    show(scores(rows), f"{rate}% of the known cells of {len(table.values):,} rows hidden by {mechanism}")
    legend = "NRMSE and MAE are errors in numeric columns, as shares of their range; accuracy is for labels."
    typer.echo("\n".join([*_verdict(rows), legend, *notes]))
    tell_failures(rows)


def _understand(given: Input) -> tuple["Table", list[str]]:
    """The columns that `cellfill impute` would both fill and learn from."""
    import numpy as np

    from cellfill.boards.runs import Table
    from cellfill.table.frames import wrap
    from cellfill.table.schema import Schema

    with given.open() as (file, columns):
        schema, batch = Schema.fit(wrap(file.sample), columns, given.target, given.not_applicable == "detect", None)
    used = schema.fillable & schema.predictors
    if used.sum() < 2:
        raise ValueError("A comparison needs two columns or more that can be filled. `cellfill inspect` shows why not.")
    values = np.where(np.isfinite(batch.values), batch.values, np.nan)[:, used]
    categorical = np.array([field.levels > 0 for field in schema.fields])[used]
    unused = [repr(name) for name, kept in zip(schema.names, used, strict=True) if not kept]
    notes = [*file.notes, *[f"Columns left out: {', '.join(unused)}."] * bool(unused)]
    return Table(given.file.stem, values, categorical), notes


def _coded_width(table: "Table") -> float:
    import numpy as np

    return (~table.categorical).sum() + np.nanmax(table.values[:, table.categorical], axis=0).sum()


def _verdict(rows: "pl.DataFrame") -> list[str]:
    """The best method for numbers and for labels, and how steadily it beat the runner-up."""
    import polars as pl

    from cellfill.boards.paired import pair

    lines = []
    for metric, title, sign in ("nrmse", "Lowest error", 1), ("accuracy", "Highest accuracy", -1):
        ranking = rows.group_by("method").agg(pl.mean(metric) * sign).drop_nulls().sort(metric, "method")["method"]
        if len(ranking) > 1:
            pairs = pair(rows, ranking[0], ranking[1], metric)
            wins = (sign * pairs["first"] < sign * pairs["second"]).sum()
            lines.append(f"{title}: {ranking[0]}, ahead of {ranking[1]} in {wins} of {len(pairs)} folds.")
    return lines
