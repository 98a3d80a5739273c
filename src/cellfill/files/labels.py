"""Labels as people type them: those that differ only by case, stray spaces or a final period are one."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

_LONGEST = 300  # bytes in a label; longer cells are prose, and folding them would take many times their memory


def clean(cells: pl.Series) -> pl.Series:
    """Without outer spaces, and with no-break spaces, full-width letters and loose accents in their plain forms."""
    if cells.str.len_bytes().sum() != cells.str.len_chars().sum():
        cells = cells.zip_with(cells.str.contains(r"\p{No}"), cells.str.normalize("NFKC"))  # 10² is not 102
    return cells.str.strip_chars()


def fold(cells: pl.Series) -> pl.Series:
    return clean(cells).str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(r"([a-z])\.$", "$1")


@dataclass(frozen=True)
class Labels:
    own: pl.Series  # the file's commonest spelling of each label
    known: pl.Series  # the spelling that the imputer sees: a saved imputer's, or else the file's
    merged: list[str]  # spellings that were read as another
    boolean: bool

    @classmethod
    def infer(cls, cells: pl.Series, known: Sequence[str] = (), exact: bool = False) -> "Labels":
        counts = _short(cells).str.strip_chars().alias("label").drop_nulls().value_counts()
        spellings = counts.sort(["count", "label"], descending=[True, False])["label"]
        theirs, first = pl.Series(known, dtype=pl.String), fold(spellings).is_first_distinct()
        boolean = sorted(fold((theirs if known else spellings.filter(first)).head(3))) == ["false", "true"]
        if not boolean and (exact or fold(theirs).is_duplicated().any()):  # the saved imputer kept them apart
            return cls(spellings.clear(), spellings.clear(), [], boolean)
        own = spellings.filter(first)
        theirs = pl.concat([theirs, own])
        return cls(own, theirs.filter(fold(theirs).is_first_distinct()), list(spellings.filter(~first)), boolean)

    def read(self, cells: pl.Series) -> pl.Series:
        if self.boolean:
            return fold(cells).replace_strict({"false": False, "true": True}, default=None, return_dtype=pl.Boolean)
        return _respell(cells.str.strip_chars(), self.known)

    def spell(self, values: pl.Series) -> pl.Series:
        return _respell(values.cast(pl.String), self.own)

    def __str__(self) -> str:
        return ""


def _short(cells: pl.Series) -> pl.Series:
    return cells.filter(cells.str.len_bytes() <= _LONGEST)


def _respell(cells: pl.Series, spellings: pl.Series) -> pl.Series:
    others = _short(cells.filter(~cells.is_in(spellings.implode()))).unique()
    if others.is_empty():
        return cells
    return cells.replace(others, fold(others).replace_strict(fold(spellings), spellings, default=others))
