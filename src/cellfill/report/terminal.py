"""The summary of `cellfill impute` and the tables of `cellfill inspect`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cellfill.estimators.summary import Report
from cellfill.report.words import count, lacking, share, told

_MOST = 50  # columns or notes in a summary
_FLAGS = {
    "not applicable": " To fill them anyway, pass --not-applicable declared.",
    "group": " The option is --column NAME.kind=group.",
}


def _plain(text: object) -> Text:
    """Names and labels are users' text: neither Rich's markup nor the terminal's control codes."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text)))


def _table(console: Console, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(
            header, justify="right" if header in ("Filled", "Holes", "Share", "Rows") else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(_plain, row))
    if table.rows:
        console.print()
        console.print(table)


def _notes(console: Console, report: Report, notes: Sequence[str], most: int | None = None) -> None:
    events = [event for event in report.events if event.topic != "gate" or event.column is None]
    lines = [*notes, *(told(event) + _FLAGS.get(event.topic, "") for event in events)]
    if lines:
        console.print()
    for line in lines[:most]:
        console.print(_plain(f"- {line}"), soft_wrap=True)
    if most and len(lines) > most:
        console.print(f"- --report lists {len(lines) - most:,} more.")


def summarise(
    report: Report, filled: Mapping[str, int], rows: int, written: str, notes: Sequence[str], stderr: bool
) -> None:
    console = Console(stderr=stderr, highlight=False)
    columns = [column for column in report.columns.values() if column.holes or filled[column.name]]
    done = f"Filled {count(sum(filled.values()), 'cell')} in {count(rows, 'row')}. Wrote {written}."
    console.print(_plain(done), style="bold", soft_wrap=True)
    verdicts = ((c.name, f"{filled[c.name]:,}", c.verdict) for c in columns[:_MOST])
    _table(console, ("Column", "Filled", "Verdict"), verdicts)
    if len(columns) > _MOST:
        console.print(f"--report shows {count(len(columns) - _MOST, 'more column')}.")
    _notes(console, report, notes, _MOST)


def describe(report: Report, spellings: Mapping[str, str], notes: Sequence[str]) -> None:
    console, rows = Console(highlight=False), report.rows
    holes = count(sum(column.holes for column in report.columns.values()), "hole")
    console.print(f"{count(rows, 'row')}, {count(len(report.columns), 'column')}, {holes}", style="bold")
    columns = (
        (c.name, c.kind, spellings[c.name], f"{c.holes:,}", share(c.holes, rows)) for c in report.columns.values()
    )
    _table(console, ("Column", "Kind", "Written like", "Holes", "Share"), columns)
    patterns = (
        (f"{pattern.rows:,}", share(pattern.rows, rows), lacking(pattern, 6)) for pattern in report.patterns[:8]
    )
    _table(console, ("Rows", "Share", "Lack"), patterns)
    _notes(console, report, notes)


@contextmanager
def rows_bar(total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not (shown and console.is_terminal)
    ) as bar:
        task = bar.add_task(f"Filling {total:,} rows", total=total)
        yield lambda rows: bar.advance(task, rows)
