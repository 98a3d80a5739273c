"""Write a new file from frames, for a change of format or a record of fills."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from cellfill.files.compression import CODECS, open_text
from cellfill.files.reading import FileError

Append = Callable[[pl.DataFrame], None]
_FORMATS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx"}
_OTHERS = (".json", ".jsonl", ".xls", ".ods", ".feather", ".arrow", ".dta", ".sav", ".rds", ".zst", ".html")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384


def split_name(path: Path) -> tuple[str, str]:
    """("data", ".csv.gz") for data.csv.gz."""
    extension = "".join(path.suffixes[-2:]) if path.suffix.lower() in CODECS else path.suffix
    return path.name.removesuffix(extension), extension


def format_of(path: Path) -> str | None:
    return _FORMATS.get(Path(path.stem if path.suffix.lower() in CODECS else path.name).suffix.lower())


def check_readable(path: Path) -> None:
    if path.suffix.lower() in _OTHERS:
        raise FileError(f"Cannot read {path.name}. Save it as CSV, TSV, Parquet or xlsx.")


def check_writable(path: Path) -> None:
    """A name must not promise a format that its file will not have."""
    if path.suffix.lower() in _OTHERS or (path.suffix.lower() in CODECS and format_of(path) in ("parquet", "xlsx")):
        raise FileError(
            f"Cannot write {path.name}. Use .parquet, .xlsx, or .csv or .tsv with any of {', '.join(CODECS)}."
        )


def export(path: Path, format: str) -> AbstractContextManager[Append]:
    if format in ("csv", "tsv"):
        return _delimited(path, "\t" if format == "tsv" else ",")
    return _parquet(path) if format == "parquet" else _workbook(path)


def _check_flat(frame: pl.DataFrame) -> None:
    for name, dtype in frame.schema.items():
        if dtype.is_nested() or dtype == pl.Binary or isinstance(dtype, pl.BaseExtension):
            raise FileError(f"Column {name!r} is of type {dtype}, which only Parquet can store.")


@contextmanager
def _delimited(path: Path, delimiter: str) -> Iterator[Append]:
    with open_text(path, "wb", "utf-8") as text:
        header = [True]

        def append(frame: pl.DataFrame) -> None:
            _check_flat(frame)
            frame = frame.with_columns(pl.col(pl.Duration).dt.to_string(), pl.col(pl.String).replace("", None))
            text.write(frame.write_csv(separator=delimiter, include_header=bool(header)))
            header.clear()

        yield append


@contextmanager
def _parquet(path: Path) -> Iterator[Append]:
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writers: list[Any] = []

        def append(frame: pl.DataFrame) -> None:
            table = frame.to_arrow()
            if not writers:
                writers.append(stack.enter_context(pq.ParquetWriter(path, table.schema)))
            writers[0].write_table(table)

        yield append


@contextmanager
def _workbook(path: Path) -> Iterator[Append]:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils.exceptions import IllegalCharacterError

    frames: list[pl.DataFrame] = []

    def append(frame: pl.DataFrame) -> None:
        _check_flat(frame)
        frames.append(frame)
        if sum(map(len, frames)) >= _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
            raise FileError(f"A sheet holds {_SHEET_ROWS:,} rows by {_SHEET_COLUMNS:,} columns. Write CSV or Parquet.")

    def cell(value: Any) -> Any:
        if isinstance(value, datetime) and value.tzinfo:
            value = value.isoformat()  # a workbook has no time zones
        try:
            made = WriteOnlyCell(sheet, value)
        except (IllegalCharacterError, ValueError):
            raise FileError(f"A workbook cannot hold {value!r}. Write Parquet instead.") from None
        if isinstance(value, str):
            made.data_type = "s"  # never a formula
        elif isinstance(value, int | float) and not abs(value) < 1e15:
            made = cell(str(value))  # a workbook keeps 15 digits and has no infinity
        return made

    yield append
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    try:
        for row in [frames[0].columns, *pl.concat(frames).iter_rows()]:
            sheet.append([cell(value) for value in row])
    finally:
        book.save(path)
