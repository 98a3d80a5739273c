"""Excel workbooks.

Fills are written into the sheet's XML and every other part is copied. Saving through openpyxl instead would drop
charts, pictures and the results of formulas.
"""

import posixpath
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from copy import deepcopy
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

import openpyxl
import polars as pl
from lxml import etree
from openpyxl.formula.tokenizer import TokenizerError
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.utils import column_index_from_string, coordinate_to_tuple, get_column_letter
from openpyxl.utils.datetime import to_excel
from openpyxl.worksheet.cell_range import CellRange

from cellfill.files.columns import USUAL_HOLES
from cellfill.files.layout import HEAD, column_names, find_header, title_note
from cellfill.files.reading import FileError, Reading
from cellfill.files.source import Block, Fill, Write

_BOOK = "xl/workbook.xml"
_MOST_BYTES = 200_000_000  # of one sheet's XML: about five million cells, and 2.5 GB once parsed
_PARSER = etree.XMLParser(resolve_entities=False)
_REFERENCE = re.compile(r"(?<![\w!:$])\$?([A-Z]{1,3})\$?(\d+)(?::\$?([A-Z]{1,3})\$?(\d+))?(?![\w(])")
_GAPS = {*USUAL_HOLES} - {"none", "nil", "unknown"}  # those may well be labels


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


def _formulas(sheet: Any) -> Iterator[tuple[int, dict[int, str]]]:
    """Each row's number, and its formulas by column. A formula that was dragged is stored once, in its first cell."""
    shared: dict[str, Translator] = {}
    for number, row in _numbered(sheet.find("{*}sheetData"), "row").items():
        if row.find("{*}c/{*}f") is None:
            continue
        texts = {}
        for column, cell in _numbered(row, "c").items():
            if (formula := cell.find("{*}f")) is not None:
                texts[column] = formula.text or ""
                key, address = formula.get("si"), f"{get_column_letter(column)}{number}"
                with suppress(TokenizerError, TranslatorError):
                    if key and formula.text:
                        shared[key] = Translator("=" + formula.text, address)
                    elif key in shared:
                        texts[column] = shared[key].translate_formula(address)
        yield number, texts


def _inputs(formula: str, number: int, names: list[str]) -> set[int]:
    """The columns that a formula reads in its own row, by address or by their names in an Excel table."""
    columns = {at for at, name in enumerate(names, 1) if f"[#This Row],[{name}]" in formula}
    for left, top, right, bottom in _REFERENCE.findall(formula):
        if int(top) == int(bottom or top) == number:
            columns.update(range(column_index_from_string(left), column_index_from_string(right or left) + 1))
    return columns


def _as_stored(value: Any) -> Any:
    """A label that stands for a number is a number again."""
    with suppress(ValueError):
        if isinstance(value, str) and value[-1:].isdigit() and _text(float(value)) == value:
            return float(value)
    return value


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
        self._lock_merged(rows)
        self._lock_formulas(rows)
        self._cells = pl.DataFrame(rows[self._header :], dict.fromkeys(self.names, pl.String), orient="row")
        self.stored: Set[str] = set()
        self._blank: set[str] = set()  # columns with no value to follow
        for place, name in enumerate(self.names):
            cells = [row[place] for row in values[self._header :] if place < len(row) and row[place] is not None]
            typed = [cell for cell in cells if not isinstance(cell, str) or any(map(str.isdigit, cell))]
            if 2 * sum(isinstance(cell, str) for cell in typed) < len(typed):
                self.stored |= {name}
            if all(_text(cell).strip().lower() in _GAPS for cell in cells):
                self._blank.add(name)

    def _lock_merged(self, rows: list[list[Any]]) -> None:
        """The hidden parts of merged cells look like holes, but are not."""
        for merged in self._sheet.iter("{*}mergeCell"):
            for number, column in CellRange(merged.get("ref")).cells:
                row = rows[number - 1] if number <= len(rows) else []
                if column <= len(row) and (row[column - 1] or "").strip().lower() in _GAPS:
                    row[column - 1] = None

    def _lock_formulas(self, rows: list[list[Any]]) -> None:
        """A formula is never a hole. Nor is its result known if it reads one: Excel takes an empty weight for 0."""
        locked = set()
        for number, formulas in _formulas(self._sheet):
            row = rows[number - 1] if self._header < number <= len(rows) else []
            texts = {at: cell.strip().lower() for at, cell in enumerate(row, 1) if cell is not None}
            unknown = {at for at in formulas if texts.get(at) in USUAL_HOLES}
            if gaps := unknown | {at for at, text in texts.items() if text in _GAPS}:
                inputs = {at: _inputs(formulas[at], number, self.names) for at in formulas.keys() & texts.keys()}
                while stale := {at for at in inputs.keys() - unknown if inputs[at] & (gaps | unknown)}:
                    unknown |= stale
            for at in unknown:
                row[at - 1] = None
            locked |= unknown
        self.notes += [
            f"In {self.names[at - 1]!r}, formulas that have no result or read a hole stay as they are and inform no "
            "fill. Excel recomputes them; in another format they are empty."
            for at in sorted(locked)
        ]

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
                # In a blank column a date is text, since there is no style that would show its number as a date.
                typed = name in self.stored or (name in self._blank and not fill.values.dtype.is_temporal())
                values = map(_as_stored, fill.values) if typed else fill.spelled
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
