"""Excel workbooks.

Fills are written into the sheet's XML and every other part is copied. Saving through openpyxl instead would drop
charts, pictures and the results of formulas.
"""

import posixpath
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Set
from contextlib import contextmanager
from copy import deepcopy
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

import openpyxl
import polars as pl
from lxml import etree
from openpyxl.utils import coordinate_to_tuple, get_column_letter
from openpyxl.utils.datetime import to_excel
from openpyxl.worksheet.cell_range import CellRange

from cellfill.files.columns import USUAL_HOLES
from cellfill.files.layout import HEAD, column_names, find_header, title_note
from cellfill.files.reading import FileError, Reading
from cellfill.files.source import Block, Fill, Write

_BOOK = "xl/workbook.xml"
_MOST_BYTES = 200_000_000  # of one sheet's XML: about five million cells, and 2.5 GB once parsed
_PARSER = etree.XMLParser(resolve_entities=False)


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float():
            return f"{value:.15g}"
        case timedelta():
            return _text(value / timedelta(days=1))
        case datetime() if value.time() == time():
            return str(value.date())
    return str(value)


def _choose_sheet(archive: zipfile.ZipFile, wanted: str | None) -> tuple[str, str, list[str]]:
    """The sheet's name, its part of the archive, and a note if there was a choice."""
    links = etree.fromstring(archive.read("xl/_rels/workbook.xml.rels"), _PARSER)
    targets = {link.get("Id"): posixpath.join("/xl", link.get("Target"))[1:] for link in links}
    sheets = list(etree.fromstring(archive.read(_BOOK), _PARSER).iter("{*}sheet"))
    parts = {s.get("name"): targets[next(s.get(key) for key in s.attrib if key.endswith("}id"))] for s in sheets}
    visible = [sheet.get("name") for sheet in sheets if sheet.get("state", "visible") == "visible"]
    if wanted is not None and wanted not in parts:
        raise FileError(f"There is no sheet {wanted!r}. The sheets are: {', '.join(parts)}.")
    name = wanted or max(visible, key=lambda name: archive.getinfo(parts[name]).file_size)
    if archive.getinfo(parts[name]).file_size > _MOST_BYTES:
        raise FileError(
            f"Sheet {name!r} has over {_MOST_BYTES // 10**6} MB of cells. Save it as CSV, which has no limit."
        )
    chosen = not wanted and len(visible) > 1
    return name, parts[name], [f"The largest sheet, {name!r}, was read (--sheet picks another)."] * chosen


def _numbered(parent: Any, tag: str) -> dict[int, Any]:
    """Rows by their number or cells by their column. Either may leave its address to be inferred from its place."""
    found, number = {}, 0
    for element in parent.iterchildren("{*}" + tag):
        address = element.get("r")
        number = number + 1 if not address else int(address) if tag == "row" else coordinate_to_tuple(address)[1]
        found[number] = element
    return found


class Workbook:
    format = "xlsx"
    mark: str | None = "."
    row_bytes = 0  # the sheet is in memory anyway

    def __init__(self, path: Path, reading: Reading) -> None:
        self._path = path
        try:
            with zipfile.ZipFile(path) as archive:
                name, self._part, self.notes = _choose_sheet(archive, reading.sheet)
                self._sheet = etree.fromstring(archive.read(self._part), _PARSER)
            # openpyxl warns of the features that it would not save, and it saves nothing here.
            with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
                book[name].reset_dimensions()  # some programs write wrong ones
                self._epoch, values = book.epoch, list(book[name].iter_rows(values_only=True))
        except (KeyError, zipfile.BadZipFile, etree.XMLSyntaxError) as error:
            raise FileError(f"The workbook is damaged: {error}") from None
        width = max((place + 1 for row in values for place, value in enumerate(row) if value is not None), default=0)
        rows: list[list[Any]] = [[*map(_text, row[:width]), *[""] * (width - len(row))] for row in values]
        self._header = find_header(rows[: HEAD + (reading.header or 0)], reading.header)
        self.names = column_names(rows[self._header - 1] if self._header else [""] * width)
        self.notes += title_note(rows, self._header)
        self._lock(rows)
        self._cells = pl.DataFrame(rows[self._header :], dict.fromkeys(self.names, pl.String), orient="row")
        self.stored: Set[str] = set()
        for place, name in enumerate(self.names):
            cells = [row[place] for row in values[self._header :] if place < len(row) and row[place] is not None]
            typed = [cell for cell in cells if not isinstance(cell, str) or any(map(str.isdigit, cell))]
            if 2 * sum(isinstance(cell, str) for cell in typed) < len(typed):
                self.stored |= {name}

    def _lock(self, rows: list[list[Any]]) -> None:
        """Formulas with no result and the hidden parts of merged cells look like holes, but are not."""
        places = [cell for merged in self._sheet.iter("{*}mergeCell") for cell in CellRange(merged.get("ref")).cells]
        for number, row in _numbered(self._sheet.find("{*}sheetData"), "row").items():
            if row.find("{*}c/{*}f") is not None:
                places += [(number, at) for at, cell in _numbered(row, "c").items() if cell.find("{*}f") is not None]
        for number, column in places:
            if (
                number <= len(rows)
                and column <= len(self.names)
                and str(rows[number - 1][column - 1]).strip().lower() in USUAL_HOLES
            ):
                rows[number - 1][column - 1] = None

    def blocks(self, rows: int) -> Iterator[Block]:
        for offset in range(0, len(self._cells), rows):
            yield Block(self._header + 1 + offset, self._cells.slice(offset, rows))

    @contextmanager
    def rewrite(self, path: Path) -> Iterator[Write]:
        sheet = deepcopy(self._sheet)
        rows = _numbered(sheet.find("{*}sheetData"), "row")

        def write(block: Block, fills: dict[str, Fill]) -> None:
            for name, fill in fills.items():
                column = self.names.index(name) + 1
                kept = (block.cells[name] != "").scatter(fill.places, False).arg_true().tail(20)
                styles = Counter(_numbered(rows[block.start + at], "c")[column].get("s", "0") for at in kept)
                style = max(styles, key=styles.__getitem__, default="0")
                values = fill.values if name in self.stored else fill.spelled
                if (
                    name in self.stored
                    and values.dtype == pl.String
                    and not (codes := values.cast(float, strict=False)).has_nulls()
                ):
                    values = codes  # numbers that were declared to be labels
                for at, value in zip(fill.places, values, strict=True):
                    self._set(rows[block.start + at], block.start + at, column, value, style)

        yield write
        with zipfile.ZipFile(self._path) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
            book = etree.fromstring(old.read(_BOOK), _PARSER)
            for calculation in book.iter("{*}calcPr"):
                calculation.set("fullCalcOnLoad", "1")  # formulas may read the filled cells
            for part in old.namelist():
                tree = {self._part: sheet, _BOOK: book}.get(part)
                new.writestr(part, old.read(part) if tree is None else etree.tostring(tree, encoding="UTF-8"))

    def _set(self, row: Any, number: int, column: int, value: Any, style: str) -> None:
        cells, space = _numbered(row, "c"), row.tag.removesuffix("row")
        if column not in cells:
            row.insert(sum(other < column for other in cells), cells.setdefault(column, etree.Element(space + "c")))
            row.attrib.pop("spans", None)
        cell = cells[column]
        if cell.find("{*}f") is not None:
            raise FileError(f"Row {number} has a formula whose result was declared missing. Paste it as a value first.")
        cell[:] = []
        cell.set("r", f"{get_column_letter(column)}{number}")
        if cell.get("s", "0") == "0" or not isinstance(value, str | float):  # a date is a date only by its style
            cell.set("s", style)
        if isinstance(value, bool):
            cell.set("t", "b")
            etree.SubElement(cell, space + "v").text = str(int(value))
        elif isinstance(value, str):
            cell.set("t", "inlineStr")
            etree.SubElement(etree.SubElement(cell, space + "is"), space + "t").text = value
        else:
            cell.set("t", "n")
            etree.SubElement(cell, space + "v").text = _text(
                value if isinstance(value, float) else to_excel(value, self._epoch)
            )
