"""CSV and TSV. Records are kept as they were typed, so that a copy differs only in its filled cells."""

import csv
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Generator, Iterator, Set
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from cellfill.files.compression import open_text
from cellfill.files.layout import HEAD, column_names, find_header, title_note
from cellfill.files.reading import FileError, Reading
from cellfill.files.source import Block, Fill, Write

_BOM = "\ufeff"


def _sniff(lines: list[str]) -> str:
    """The delimiter that cuts the most lines into equally many cells. A comma loses ties: it may be a decimal mark."""
    bare = re.sub('"[^"]*"', "", "".join(lines)).splitlines()

    def regularity(delimiter: str) -> tuple[int, bool]:
        widths = Counter(width for line in bare if (width := line.count(delimiter)))
        count = max(widths.values(), default=0)
        return count, (delimiter != ",") == bool(count)

    return max(",\t;|", key=regularity)


def _has_row_names(body: list[tuple[str | None, ...]], named: int) -> bool:
    """R's write.table leaves the column of row names out of the header."""
    rows = [row for row in body if any(row)]
    if min(named, len(rows)) < 2 or any(len(row) - row.count(None) != named + 1 for row in rows):
        return False
    return len({row[0] for row in rows}) == len(rows) and any(str(row[named]).strip() for row in rows)


class Delimited:
    stored: Set[str] = frozenset()

    def __init__(self, path: Path, reading: Reading) -> None:
        self._path, self._encoding = path, reading.encoding
        with closing(self._lines()) as lines:
            self._delimiter = reading.delimiter or _sniff(list(islice(lines, HEAD)))
        with closing(self._records()) as records:
            top = list(islice(records, HEAD + (reading.header or 0)))
        fields = self._split(pl.Series(top, dtype=pl.String).str.strip_prefix(_BOM))
        head = fields.select(_unquote(pl.all())).rows()
        header = find_header(head, reading.header)
        self._top = top[:header]
        self.format = "tsv" if self._delimiter == "\t" else "csv"
        self.mark = "." if self._delimiter == "," else None
        self.row_bytes = sum(map(len, top)) // len(top)
        self.notes = title_note(head, header)
        names = [cell for cell in head[header - 1] if cell is not None] if header else [""] * fields.width
        if _has_row_names(head[header:], len(names)):
            names.insert(0, "")
            self.notes.append("Every row has one more cell than the header, so the first was taken as the row's name.")
        self.names = column_names(names)
        if len(self.names) == 1:
            self.notes.append("Only one column was found. If there are more, pass --delimiter.")

    def _lines(self) -> Generator[str, None, None]:
        try:
            with open_text(self._path, "rb", self._encoding) as text:
                yield from text
        except UnicodeError:
            raise FileError(
                f"The file is not {self._encoding} text. Pass its encoding, such as --encoding cp1252 for a CSV from "
                "Excel on Windows or --encoding utf-16 for Excel's Unicode Text."
            ) from None
        except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise FileError(f"The compressed file is damaged: {error}") from None

    def _records(self) -> Generator[str, None, None]:
        """Lines, joined where a quoted cell holds a line break."""
        lines = self._lines()

        def taking(taken: list[str]) -> Iterator[str]:
            yield taken[0].removeprefix(_BOM)
            for line in lines:
                taken.append(line)
                yield line
            taken.append("")

        with closing(lines):
            for row, line in enumerate(lines, 1):
                if '"' not in line:
                    yield line
                    continue
                taken = [line]
                try:
                    next(csv.reader(taking(taken), delimiter=self._delimiter, skipinitialspace=True, strict=True))
                except csv.Error:
                    if len(taken) > 1:  # within one line, a stray quote is just text
                        raise FileError(f"A quote opens in row {row} and is not closed at the end of a cell.") from None
                yield "".join(taken)

    def _split(self, records: pl.Series) -> pl.DataFrame:
        """The fields of each record with their quotes and spaces, and nulls past its last."""
        bodies = records.str.strip_chars_end("\r\n")
        if not bodies.str.contains('"', literal=True).any():
            cuts = int(bodies.str.count_matches(self._delimiter, literal=True).max() or 0)  # type: ignore[arg-type]
            fields = bodies.str.split_exact(self._delimiter, cuts).struct.unnest()
            return fields.rename(lambda name: name.removeprefix("field_"))
        mark = pl.escape_regex(self._delimiter)
        found = (pl.first() + self._delimiter).str.extract_all(f'(?: *"(?:[^"]|"")*")?[^{mark}]*{mark}')
        found = found.list.eval(pl.element().str.strip_suffix(self._delimiter))
        # Polars reserves 16 bytes for each byte that it searches, so it gets a part at a time.
        lists = pl.concat(part.select(found) for part in bodies.to_frame().iter_slices(len(bodies) // 16 + 100))
        places = range(lists.select(pl.first().list.len().max()).item())
        return lists.select(pl.first().list.get(place, null_on_oob=True).alias(str(place)) for place in places)

    def blocks(self, rows: int) -> Iterator[Block]:
        start, width = len(self._top) + 1, len(self.names)
        with closing(self._records()) as every:
            body = islice(every, len(self._top), None)
            while len(records := pl.Series(list(islice(body, rows)), dtype=pl.String)):
                fields = self._split(records.str.strip_prefix(_BOM) if start == 1 else records)
                fields = fields.with_columns(
                    pl.lit(None, pl.String).alias(str(place)) for place in range(fields.width, width)
                )
                self._check_width(fields, start)
                cells = fields[:, :width]
                if width > 1:  # a short row lacks its last cells, but a line with no delimiter at all is a remark
                    cells = cells.select(pl.all().fill_null(pl.when(pl.nth(1).is_not_null()).then(pl.lit(""))))
                if records.str.contains('"', literal=True).any():
                    cells = cells.select(_unquote(pl.all()))
                cells.columns = self.names
                yield Block(start, cells, (records, fields))
                start += len(records)

    def _check_width(self, fields: pl.DataFrame, start: int) -> None:
        for extra in fields[:, len(self.names) :]:
            if len(rows := (extra.str.strip_chars(' \t"') != "").arg_true()):
                raise FileError(
                    f"Row {start + rows[0]} has more cells than the header's {len(self.names)}. Put quotes around any "
                    f"cell that holds {self._delimiter!r}, or pass --delimiter or --header if either was misjudged."
                )

    @contextmanager
    def rewrite(self, path: Path) -> Iterator[Write]:
        with open_text(path, "wb", self._encoding) as text:
            text.writelines(self._top)
            yield lambda block, fills: text.writelines(self._filled(block, fills))

    def _filled(self, block: Block, fills: dict[str, Fill]) -> pl.Series:
        records, fields = block.raw
        if not fills:
            return records
        columns, changed = fields.get_columns(), np.zeros(len(records), bool)
        styled = records.str.contains_any(['"', " "]).any()
        for place, name in enumerate(self.names):
            if fill := fills.get(name):
                columns[place] = columns[place].clone().scatter(fill.places, self._typed(fill, columns[place], styled))
                changed[fill.places] = True
        cells = pl.col(fields.columns[: len(self.names)]).fill_null("")  # a short row grows to hold its fills
        joined = pl.concat_str(cells, *fields.columns[len(self.names) :], separator=self._delimiter, ignore_nulls=True)
        rebuilt = records.str.extract(f"^({_BOM}?)") + joined + records.str.extract(r"([\r\n]*)$")
        return pl.DataFrame(columns).select(pl.when(pl.Series(changed)).then(rebuilt).otherwise(records)).to_series()

    def _typed(self, fill: Fill, fields: pl.Series, styled: bool) -> pl.Series:
        """Fills with the quotes and the leading space that most of the column's other fields have."""
        typed, quoted, spaced = fill.spelled, False, False
        if styled:
            others = fields.clone().scatter(fill.places, "")
            others = others.filter(others != "").head(1000)
            quoted, spaced = (2 * others.str.contains(start).sum() > len(others) for start in ('^ *"', "^ "))
        needs_quotes = typed.str.contains_any([self._delimiter, '"', "\r", "\n"]) | quoted
        if needs_quotes.any():
            typed = ('"' + typed.str.replace_all('"', '""', literal=True) + '"').zip_with(needs_quotes, typed)
        return " " + typed if spaced else typed


def _unquote(fields: pl.Expr) -> pl.Expr:
    inner = (
        fields.str.strip_chars(" ").str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
    )
    return pl.when(fields.str.contains(r'(?s)^ *".*" *$')).then(inner).otherwise(fields)
