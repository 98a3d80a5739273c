"""Workbooks and Parquet files, and changes of format."""

import zipfile
from datetime import date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.chart import BarChart, Reference

from cellfill.files import FileError

FILLS = {"size": 2.125, "seen": date(2024, 3, 5), "ok": True, "kind": "=a", "typed": 2.5}


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "=Data!B4"])
    sheet = book.create_sheet("Data")
    for row in [
        ["A title"],
        [],
        ["id", "size", "seen", "ok", "kind", "typed"],
        [1, 1.234, date(2024, 1, 31), True, "'", "1,5"],
        [2, None, "n/a", None, None, None],
        [3, "=B4*2", date(2024, 2, 1), False, "b", "3,5"],
        [4, 5.678, date(2024, 2, 2), False, "b", None],
    ]:
        sheet.append(row)
    sheet["B4"].number_format = sheet["B7"].number_format = "0.000"
    sheet.merge_cells("E7:F7")
    chart = BarChart()
    chart.add_data(Reference(sheet, 2, 4, 2, 7))
    sheet.add_chart(chart)
    book.save(tmp_path / "in.xlsx")
    return tmp_path / "in.xlsx"


def test_a_workbook_gets_typed_fills_and_keeps_all_else(workbook, refill):
    path = refill(workbook, FILLS, "out.xlsx")
    sheet = openpyxl.load_workbook(path)["Data"]
    assert [cell.value for cell in sheet[5]] == [2, 2.125, datetime(2024, 3, 5), True, "=a", "2,5"]
    assert (sheet["B5"].number_format, sheet["E5"].data_type) == ("0.000", "s")
    assert (sheet["A1"].value, sheet["B4"].value, sheet["B6"].value) == ("A title", 1.234, "=B4*2")
    with zipfile.ZipFile(workbook) as old, zipfile.ZipFile(path) as new:
        changed = {part for part in old.namelist() if old.read(part) != new.read(part)}
        assert changed <= {"xl/worksheets/sheet2.xml", "xl/workbook.xml"}
        assert new.read("xl/worksheets/sheet2.xml").count(b"2,5") == 1  # not under the merged cell


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("<f>A2*$B2</f>", "<f>A3*$B3</f>"),
        ("<f>PRODUCT(A2:B2)</f>", "<f>PRODUCT(A3:B3)</f>"),
        ('<f t="shared" ref="C2:C3" si="0">A2*B2</f>', '<f t="shared" si="0"/>'),
        ("<f>T[[#This Row],[a]]*T[[#This Row],[b]]</f>",) * 2,
    ],
)
def test_the_result_of_a_formula_that_reads_a_hole_is_not_taken_as_known(opened, refill, tmp_path, first, second):
    book = openpyxl.Workbook()
    for row in ["a", "b", "product", "next", "other"], [2, 3, 6, 7, 20], [4, None, 0, 1, 40]:
        book.active.append(row)
    book.save(tmp_path / "plain.xlsx")
    formulas = {6: first, 0: second, 1: "<f>C3+1</f>", 40: "<f>A3*10+Other!B3*B30</f>"}
    with zipfile.ZipFile(tmp_path / "plain.xlsx") as old, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as new:
        for part in old.namelist():
            text = old.read(part).decode()
            for value, formula in formulas.items():
                text = text.replace(f't="n"><v>{value}</v>', f't="n">{formula}<v>{value}</v>')
            new.writestr(part, text)
    table = opened(tmp_path / "in.xlsx")
    assert table.sample.rows() == [(2, 3, 6, 7, 20), (4, None, None, None, 40)]
    assert "In 'product', formulas" in " ".join(table.notes)
    sheet = openpyxl.load_workbook(refill(tmp_path / "in.xlsx", {"b": 5, "product": 20}, "out.xlsx")).active
    assert (sheet["B3"].value, sheet["C3"].data_type) == (5, "f")


def test_numbers_are_numbers_in_a_blank_column_and_among_labels(refill, tmp_path):
    book = openpyxl.Workbook()
    for row in ["id", "blank", "stage"], [1, "NA", 1], [2, None, 2], [3, None, "3+"], [4]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    kinds = {"blank": "number", "stage": "text"}
    filled = refill(tmp_path / "in.xlsx", {"blank": 2.5, "stage": "2"}, "out.xlsx", kinds=kinds)
    assert [cell.value for cell in openpyxl.load_workbook(filled).active[5]] == [4, 2.5, 2]


def test_choosing_a_sheet(workbook, opened):
    assert "'Data'" in " ".join(opened(workbook).notes)
    assert opened(workbook, sheet="Data").sample["size"].to_list() == [1.234, None, None, 5.678]
    with pytest.raises(FileError, match="Sheet, Data"):
        opened(workbook, sheet="data")


@pytest.mark.parametrize(
    ("start", "message"), [(b"PAR1", "damaged"), (b"PK\3\4", "damaged"), (b"\xd0\xcf\x11\xe0", "xls")]
)
def test_a_broken_or_old_file_is_refused(opened, tmp_path, start, message):
    (tmp_path / "bad").write_bytes(start + bytes(100))
    with pytest.raises(FileError, match=message):
        opened(tmp_path / "bad")


def test_parquet_keeps_its_schema_and_its_observed_cells(refill, tmp_path):
    moment = datetime(2024, 1, 31, 8, tzinfo=ZoneInfo("Europe/Paris"))
    columns = {
        "big": (pa.int64(), 2**53 + 1, 5),
        "small": (pa.uint8(), 255, 3),
        "single": (pa.float32(), 0.5, 0.25),
        "money": (pa.decimal128(6, 2), Decimal("1.25"), Decimal("2.50")),
        "flag": (pa.bool_(), True, False),
        "label": (pa.string(), " a", "b"),
        "view": (pa.string_view(), "a", "b"),
        "coded": (pa.dictionary(pa.int8(), pa.string()), "x", "y"),
        "moment": (pa.timestamp("ms", "Europe/Paris"), moment, moment + timedelta(hours=1)),
        "span": (pa.duration("s"), timedelta(1), timedelta(2)),
        "list": (pa.list_(pa.int32()), [1], None),
    }
    old = pa.table(
        {name: pa.array([seen, None], kind) for name, (kind, seen, _) in columns.items()}, metadata={"k": "v"}
    )
    pq.write_table(old, tmp_path / "in.parquet")
    fills = {name: fill for name, (*_, fill) in columns.items() if fill is not None}
    new = pq.read_table(refill(tmp_path / "in.parquet", fills, "out.parquet"))
    assert new.schema.equals(pq.read_schema(tmp_path / "in.parquet"), check_metadata=True)
    assert new.to_pydict() == {name: [seen, fill] for name, (_, seen, fill) in columns.items()}


def test_parquet_from_pandas_keeps_its_index_and_the_order_of_labels(refill, tmp_path):
    frame = pd.DataFrame({"x": [1.0, -99], "grade": pd.Categorical(["high", None], ["low", "high"], True)}, ["p", "q"])
    frame.to_parquet(tmp_path / "in.parquet")
    filled = pd.read_parquet(refill(tmp_path / "in.parquet", {"x": 2, "grade": "low"}, "out.parquet", na=["-99"]))
    frame.loc["q"] = [2.0, "low"]
    pd.testing.assert_frame_equal(filled, frame)


def test_parquet_types_that_little_else_knows(opened, refill, tmp_path):
    pd.DataFrame({"month": pd.PeriodIndex(["2024-01", None], freq="M")}).to_parquet(tmp_path / "in.parquet")
    table = opened(tmp_path / "in.parquet")
    with table.writer(tmp_path / "out.parquet") as write:
        for part in table.parts():
            write(part, part.values[[0, 0]])
    assert list(pd.read_parquet(tmp_path / "out.parquet")["month"].astype(str)) == ["2024-01"] * 2
    for name in "out.csv", "out.xlsx":
        with pytest.raises(FileError, match=r"'month'.*only Parquet"):
            refill(tmp_path / "in.parquet", {}, name)
    pq.write_table(pa.table({"vast": pa.array([1], pa.decimal256(50))}), tmp_path / "in.parquet")
    with pytest.raises(FileError, match="'vast' has 256-bit"):
        opened(tmp_path / "in.parquet")


def test_a_change_of_format_types_the_values_and_loses_no_cell(refill):
    text = "Title\nx;zip;seen;slip;=f\n1,5;01234;31.01.2024;1;=1+1\n;01235;;2;b\n2,5;N/A;01.02.2024;ca. 3;b\n"
    fills = {"x": 2, "seen": date(2024, 3, 5)}
    rows = [(1.5, "01234", date(2024, 1, 31), "1", "=1+1"), (2, "01235", date(2024, 3, 5), "2", "b")]
    frame = pl.read_parquet(refill(text, fills, "out.parquet"))
    assert frame.rows() == [*rows, (2.5, None, date(2024, 2, 1), "ca. 3", "b")]
    sheet = openpyxl.load_workbook(refill(text, fills, "out.xlsx")).active
    assert [cell.value for cell in sheet[3]] == [2, "01235", datetime(2024, 3, 5), "2", "b"]
    assert sheet["E1"].data_type == sheet["E2"].data_type == "s"
    assert refill(text, fills, "out.tsv").read_text("utf-8").splitlines()[2] == "2,0\t01235\t05.03.2024\t2\tb"


def test_a_workbook_becomes_csv(workbook, refill):
    assert refill(workbook, FILLS).read_text("utf-8").splitlines()[2] == '2,2.125,2024-03-05,TRUE,=a,"2,5"'
