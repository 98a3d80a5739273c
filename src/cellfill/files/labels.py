"""Labels as people type them: those that differ only by case, stray spaces or a final period are one."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl


def clean(cells: pl.Series) -> pl.Series:
    """Without outer spaces, and with no-break spaces, full-width letters and loose accents in their plain forms."""
    if cells.str.len_bytes().sum() != cells.str.len_chars().sum():
        cells = cells.str.normalize("NFKC")
    return cells.str.strip_chars()


def fold(cells: pl.Series) -> pl.Series:
    return clean(cells).str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(r"([a-z])\.$", "$1")


@dataclass(frozen=True)
class Labels:
    own: pl.Series  # the file's commonest spelling of each label
    known: pl.Series  # the spelling that the imputer sees: a saved imputer's, or else the file's
    merged: list[str]  # spellings that were read as another

    @classmethod
    def infer(cls, cells: pl.Series, known: Sequence[str] = (), exact: bool = False) -> "Labels":
        counts = cells.str.strip_chars().alias("label").drop_nulls().value_counts()
        spellings = counts.sort(["count", "label"], descending=[True, False])["label"].head(0 if exact else len(counts))
        first = fold(spellings).is_first_distinct()
        theirs = pl.concat([pl.Series([] if exact else known, dtype=pl.String), spellings.filter(first)])
        return cls(
            spellings.filter(first), theirs.filter(fold(theirs).is_first_distinct()), list(spellings.filter(~first))
        )

    def read(self, cells: pl.Series) -> pl.Series:
        if sorted(fold(self.known.head(3))) == ["false", "true"]:
            return fold(cells).replace_strict({"false": False, "true": True}, default=None, return_dtype=pl.Boolean)
        return _respell(cells.str.strip_chars(), self.known)

    def spell(self, values: pl.Series) -> pl.Series:
        return _respell(values.cast(pl.String), self.own)

    def __str__(self) -> str:
        return ""


def _respell(cells: pl.Series, spellings: pl.Series) -> pl.Series:
    others = cells.filter(~cells.is_in(spellings.implode())).unique()
    if others.is_empty():
        return cells
    return cells.replace(others, fold(others).replace_strict(fold(spellings), spellings, default=others))
