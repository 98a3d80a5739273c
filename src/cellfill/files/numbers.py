"""Numbers as people type them: 1,234.5, 1.234,5, $12, (40), 12 %, <0.25."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal

import polars as pl

from cellfill.files.reading import FileError

_UNIT = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪₫฿¢]|USD|EUR|GBP|CHF|kr|zł|Kč)"
# Matched against a cell's shape: its text with every digit turned into 1, which leaves few distinct ones.
_SHAPE = re.compile(
    rf"(?:[<>]=? ?|[≤≥] ?)?(?P<bracket>\()?[-+]?(?P<prefix>{_UNIT} ?)?[-+]?"
    r"(?:(?P<whole>1{1,3}(?P<group>[,. '])(?:11(?P=group))*111(?:(?P=group)111)*|1+)"
    r"(?:(?P<mark>[.,])1*)?|(?P<bare>[.,])1+)"
    rf"(?P<exponent>[eE][-+]?1+)?(?P<suffix> ?(?:%|{_UNIT}))?(?(bracket)\))|[-+]?(?i:inf|infinity)"
)


_SIGNS = {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
Census = list[tuple[re.Match[str], int]]  # the shapes that are numbers, and how many cells have each


def _shapes(cells: pl.Series) -> pl.Series:
    shapes = cells.str.replace_many(_SIGNS | dict.fromkeys("023456789", "1"))
    return shapes.str.replace(rf"^({_UNIT} ?)\(", "($1")  # Excel's $(40) is ($40)


def _marks(parts: re.Match[str]) -> set[str]:
    """The decimal marks under which a shape is a number: 1,111 has both."""
    if mark := parts["mark"] or parts["bare"]:
        return {mark} - {parts["group"]}
    if parts["group"] and not re.fullmatch(r"1{1,3}[.,]111", parts["whole"]):
        return {".", ","} - {parts["group"]}
    return {".", ","}


def take_census(cells: pl.Series) -> Census:
    counts = sorted(_shapes(cells).alias("shape").value_counts().iter_rows())
    return [(parts, count) for shape, count in counts if (parts := _SHAPE.fullmatch(shape))]


def decimal_mark(cells: pl.Series, census: Census) -> str | None:
    """The mark that the cells prove, if they prove one."""
    votes: Counter[str] = Counter()
    for parts, count in census:
        if len(marks := _marks(parts)) == 1:
            votes[marks.pop()] += count
    if votes:
        return votes.most_common(1)[0][0]
    doubtful = {parts["group"] for parts, _ in census} & {".", ","}
    return next((mark for mark in sorted(doubtful) if cells.str.contains(rf"^-?0[{mark}]\d+$").any()), None)


@dataclass(frozen=True)
class Numbers:
    mark: str = "."
    group: str = ""
    prefix: str = ""
    suffix: str = ""
    least: int = 0  # decimals that every cell shows
    most: int = 0
    exponent: str = ""  # "e" or "E" if most cells have one
    brackets: bool = False  # accountants' negatives
    bare: bool = False  # most cells go without the prefix and the suffix

    @classmethod
    def infer(cls, census: Census, mark: str) -> "Numbers | None":
        census = [(parts, count) for parts, count in census if mark in _marks(parts)]
        if not census:
            return None

        def commonest(part: str) -> str:
            votes: Counter[str] = Counter()
            for parts, count in census:
                if parts[part] and (part != "group" or parts[part] != mark):
                    votes[parts[part]] += count
            return max(votes, key=votes.__getitem__, default="")

        decimals = [len(re.findall(rf"[{mark}](1*)|$", parts[0])[0]) for parts, _ in census if "1" in parts[0]] or [0]
        scientific = sum(count if parts["exponent"] else -count for parts, count in census) > 0
        bare = sum(-count if parts["prefix"] or parts["suffix"] else count for parts, count in census) > 0
        suffix = commonest("suffix")
        return cls(
            mark,
            commonest("group"),
            commonest("prefix"),
            "" if bare and "%" in suffix else suffix,  # among plain numbers, 12% may be 12 or 0.12
            least=min(decimals),
            most=max(decimals),
            exponent=commonest("exponent")[:1] if scientific else "",
            brackets=bool(commonest("bracket")),
            bare=bare,
        )

    def check_unambiguous(self, cells: pl.Series) -> None:
        """For a file that proves no decimal mark."""
        doubtful = cells.filter(cells.str.contains(r"\d[.,]\d"))
        if len(doubtful):
            raise FileError(
                f"Column {cells.name!r} has {doubtful[0]!r}, where the mark may separate thousands or decimals. "
                "Pass --decimal . or --decimal , to say which is the decimal mark."
            )

    def _fits(self, shape: str) -> bool:
        parts = _SHAPE.fullmatch(shape)
        if not parts or self.mark not in _marks(parts):
            return False
        units = {(unit or "").strip() for unit in (parts["prefix"], parts["suffix"])}
        return units <= {"", self.prefix.strip(), self.suffix.strip()}

    def read(self, cells: pl.Series) -> pl.Series:
        """The number in each cell, or null. That of `<0.25` is 0.25."""
        if self.mark == "." and (plain := cells.cast(pl.Float64, strict=False)).count() == cells.count():
            return plain.fill_nan(None)
        shapes = _shapes(cells)
        fits = shapes.is_in([shape for shape in shapes.drop_nulls().unique() if self._fits(shape)])
        bare = cells.str.replace_all(rf"{_UNIT}|[<>=≤≥%)'\u2019 {'.,'.replace(self.mark, '')}]", "")
        return bare.str.replace_many(_SIGNS | {"(": "-", ",": "."}).cast(pl.Float64, strict=False).set(~fits, None)

    def spell(self, values: pl.Series) -> pl.Series:
        distinct = values.unique().drop_nulls()
        spelled = pl.Series([self._spell(value) for value in distinct], dtype=pl.String)
        return values.replace_strict(distinct, spelled, default=None, return_dtype=pl.String)

    def _spell(self, value: float) -> str:
        """Fills come rounded to the column's precision, except expected values and those of very precise columns."""
        if self.exponent:
            digits = f"{abs(value):.{max(self.most, 2)}{self.exponent}}"
        else:
            size = Decimal(repr(abs(value)))  # 8.8, not 8.800000000000001
            decimals = self.most if self.most > 6 else max(self.most + 1, 5 - size.adjusted())
            needed = len(f"{size:.{decimals}f}".rstrip("0").partition(".")[2])
            digits = f"{size:,.{max(self.least, needed)}f}"
        digits = digits.translate({ord(","): self.group, ord("."): self.mark})
        text = digits if self.bare else self.prefix + digits + self.suffix
        if value >= 0:
            return text
        return f"({text})" if self.brackets else f"-{text}"

    def __str__(self) -> str:
        return replace(self, least=self.most)._spell(1234)
