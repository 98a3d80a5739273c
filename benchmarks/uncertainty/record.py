"""Run files that grow by appending, so that a measurement resumes where it stopped."""

from pathlib import Path
from typing import Any

import polars as pl


def finished(out: Path, *keys: str) -> set[tuple[Any, ...]]:
    return set(pl.read_csv(out).select(keys).iter_rows()) if out.exists() else set()


def append(out: Path, rows: list[dict[str, Any]]) -> None:
    if rows:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("ab") as file:
            pl.DataFrame(rows).write_csv(file, include_header=not file.tell(), float_precision=4)
