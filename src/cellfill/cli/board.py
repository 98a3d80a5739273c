"""`cellfill board`: score imputers on a folder of complete tables."""

from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cellfill.cli.options import Seed

if TYPE_CHECKING:
    import polars as pl

METHODS = (
    "With commas between them: cellfill, cellfill-mar, cellfill-fast, cellfill-paper, mean, knn, mice; if installed, "
    "missforest, softimpute, miceforest, datafiller, hyperimpute, em, sinkhorn, miwae, gain, miracle; or your own "
    "module:function."
)
Jobs = Annotated[int, typer.Option("--jobs", "-j", metavar="N", help="Runs at a time; -1 is one for every core.")]
MECHANISMS = "MCAR, MAR, MNAR, logistic, self-masking, detection-limit, blocks, dropout"


def board(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="A folder of complete CSV tables.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="CSV file of one row a run. Runs already in it are kept.")],
    masks: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Frozen folds and masks, one NAME.npz a table.")
    ] = None,
    methods: Annotated[
        str, typer.Option(help=f"{METHODS} The first is compared with the rest.")
    ] = "cellfill,mean,knn,mice",
    mechanisms: Annotated[str, typer.Option(help=f"Some of: {MECHANISMS}.")] = "MCAR,MAR,MNAR",
    rates: Annotated[str, typer.Option(help="Percentages of cells to hide.")] = "5,10,20",
    folds: Annotated[str, typer.Option(help="Which of the five folds to run.")] = "0,1,2,3,4",
    tables: Annotated[str, typer.Option(help="Only these tables, by file name without .csv.")] = "",
    plot: Annotated[Path | None, typer.Option(help="Draw the paired differences to this PNG, SVG or PDF file.")] = None,
    jobs: Jobs = 1,
    seed: Seed = 0,
) -> None:
    """Hide cells of complete tables, fill them with each method, and score the fills."""
    from cellfill.boards.harness import run_board
    from cellfill.boards.runs import make_runs, read_tables
    from cellfill.boards.summary import differences, scores

    fills = find_methods(methods)
    first, *others = fills
    if plot and (not others or plot.suffix not in (".png", ".svg", ".pdf") or not find_spec("matplotlib")):
        raise ValueError("--plot needs two methods or more, a name ending in .png, .svg or .pdf, and matplotlib.")
    if out.suffix == ".csv" and out.resolve().parent == folder.resolve():
        raise ValueError(f"{out} would be taken for one of the tables next time. Write it outside {folder}.")
    design = items(mechanisms), _whole_numbers(rates, "--rates"), _whole_numbers(folds, "--folds")
    runs = [run for table in read_tables(folder, items(tables)) for run in make_runs(table, *design, masks, seed)]
    if not runs:
        raise ValueError("These settings hide no cell of any test row. Raise --rates.")
    rows = run_board(fills, runs, out, jobs, track)
    show(scores(rows), f"Mean of {len(runs)} runs (lower NRMSE and MAE are better)")
    if others and rows["nrmse"].count():
        show(differences(rows, first, others), f"{first} minus each other method")
        if plot:
            from cellfill.boards.plots import plot_differences

            plot_differences(rows, first, others).savefig(plot, dpi=130)
    tell_failures(rows)


def items(text: str) -> list[str]:
    return list(dict.fromkeys(text.replace(",", " ").split()))


def _whole_numbers(text: str, flag: str) -> list[int]:
    if not items(text) or not all(item.isdecimal() for item in items(text)):
        raise ValueError(f"{flag} takes whole numbers with commas between them, not {text!r}.")
    return [int(item) for item in items(text)]


def find_methods(names: str) -> dict[str, Any]:
    from cellfill.boards.methods import find_method

    return {name: find_method(name) for name in items(names) or [names]}


def track(rows: Iterator[Any], total: int) -> Iterable[Any]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    return progress.track(rows, "Scoring", total, console=console, transient=True, disable=not console.is_terminal)


def show(grid: list[list[str]], title: str) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    header, *lines = grid
    columns = (Column(Text(name), justify="right" if place else "left") for place, name in enumerate(header))
    table = Table(*columns, box=None, pad_edge=False)
    for line in lines:
        table.add_row(*map(Text, line))
    console = Console(width=1000)  # wider than any grid: a figure is never cut short
    console.print(Text(title, "bold"), table, "")


def tell_failures(rows: "pl.DataFrame") -> None:
    for (method,), failed in rows.drop_nulls("failure").group_by("method", maintain_order=True):
        cause = failed["failure"][0]
        typer.echo(f"{method} failed {len(failed)} runs, scored as the column mean. The first: {cause}", err=True)
