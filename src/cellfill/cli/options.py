"""The argument and options of every command that reads a user's table."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

if TYPE_CHECKING:
    from cellfill.files import FileTable
    from cellfill.table.column import Column

Jobs = Annotated[int, Option("--jobs", "-j", metavar="N", help="Threads to use; -1 is every core.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same result.")]


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise BadParameter(f"{name!r} is not an encoding. Try cp1252, latin-1 or utf-16.") from None
    return name


def _delimiter(text: str | None) -> str | None:
    text = "\t" if text in ("tab", r"\t") else text
    if text is not None and (len(text) != 1 or text in '"\r\n'):
        raise BadParameter("give one character, or 'tab'.")
    return text


@dataclass(frozen=True)
class Input:
    file: Annotated[Path, Argument(metavar="FILE", help="A CSV, TSV, Parquet or xlsx file; - is standard input.")]
    column: Annotated[
        list[str] | None,
        Option(
            "--column",
            "-c",
            metavar="NAME.KEY=VALUE",
            help="Declare a fact about a column, such as age.min=0 or zip.kind=category. The keys are kind, min, max, "
            "below, above, not_applicable, derived, order, fill and predictor. Repeatable.",
        ),
    ] = None
    target: Annotated[
        str | None, Option(metavar="NAME", help="The outcome: never filled and never a predictor, except in draws.")
    ] = None
    not_applicable: Annotated[
        Literal["detect", "declared"],
        Option(help="With 'detect', holes that coincide exactly with one answer in another column stay empty."),
    ] = "detect"
    na: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]TEXT",
            help="What marks a hole besides an empty cell, in place of the usual spellings. Repeatable.",
        ),
    ] = None
    exact_labels: Annotated[bool, Option("--exact-labels", help="Never merge labels that look alike.")] = False
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None
    dates: Annotated[Literal["dmy", "mdy"] | None, Option(help="The order of dates like 01/02/2024.")] = None
    header: Annotated[int | None, Option(min=0, metavar="ROW", help="The row of column names; 0 if there is none.")] = (
        None
    )
    delimiter: Annotated[str | None, Option(metavar="CHAR", callback=_delimiter, help="What separates cells.")] = None
    encoding: Annotated[str, Option(metavar="NAME", callback=_encoding, help="The encoding of a text file.")] = "utf-8"
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.  [default: the largest]")] = None
    sample_rows: Annotated[
        int | None,
        Option(min=1, metavar="N", help="The most rows to learn from.  [default: three million cells' worth]"),
    ] = None

    @contextmanager
    def open(
        self, kinds: Mapping[str, str] | None = None, labels: Mapping[str, Sequence[str]] | None = None
    ) -> Iterator[tuple["FileTable", dict[str, "Column"]]]:
        """The table and its declared columns. `kinds` and `labels` are what a saved imputer expects."""
        from cellfill.cli.declarations import Declarations
        from cellfill.files import Reading, read

        declared = Declarations(self.column or [])
        same = ("encoding", "delimiter", "header", "sheet", "decimal", "dates", "exact_labels", "sample_rows")
        settled = {name: getattr(self, name) for name in same}
        reading = Reading(**settled, na=self.na or (), kinds=kinds or declared.kinds, labels=labels or {})
        with read(self.file, reading) as table:
            yield table, declared.columns(table)


def takes_input(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Input` in place of the command's first parameter."""
    file, *shared = inspect.signature(Input).parameters.values()
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def run(**given: Any) -> None:
        command(Input(**{field.name: given.pop(field.name) for field in (file, *shared)}), **given)

    signature = inspect.Signature([file, *own, *shared])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    return run
