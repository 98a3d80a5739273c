"""Read the files that people have, and write them back with only their holes changed."""

import shutil
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cellfill.files.compression import magic
from cellfill.files.delimited import Delimited
from cellfill.files.export import check_readable, format_of
from cellfill.files.outputs import STANDARD, is_stream
from cellfill.files.reading import FileError, Reading
from cellfill.files.source import Source
from cellfill.files.table import FileTable

__all__ = ["FileError", "FileTable", "Reading", "read"]


@contextmanager
def read(path: Path, reading: Reading) -> Iterator[FileTable]:
    """Open a CSV, TSV, Parquet or xlsx file, known by its first bytes. `-` is standard input."""
    check_readable(path)
    named = format_of(path)
    with ExitStack() as stack:
        if is_stream(path):  # a pipe can be read only once
            stream = sys.stdin.buffer if path == STANDARD else stack.enter_context(path.open("rb"))
            path = Path(stack.enter_context(TemporaryDirectory(prefix="cellfill-")), "input")
            with path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        yield FileTable(_source(path, reading), reading, named)


def _source(path: Path, reading: Reading) -> Source:
    start = magic(path)
    if start.startswith(b"PAR1"):
        from cellfill.files.parquet import Parquet

        return Parquet(path)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise FileError("The file is an old .xls workbook or has a password. Save it as .xlsx, without one.")
    if start.startswith(b"PK") and zipfile.is_zipfile(path) and zipfile.Path(path, "xl/workbook.xml").exists():
        from cellfill.files.workbook import Workbook

        return Workbook(path, reading)
    return Delimited(path, reading)
