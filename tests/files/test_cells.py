"""Each way to type a column reads as the clean value, and a fill is typed the same way."""

import math
from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest

from cellfill.files import FileError
from cellfill.files.dates import Dates


def column(cells, delimiter=";"):
    return f"n{delimiter}x\n" + "".join(f"{n}{delimiter}{cell}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values", "fill", "typed"),
    [
        (["1.50", "2.25"], [1.5, 2.25], 3, "3.00"),
        (["1.5", "2.25", "3"], [1.5, 2.25, 3], 4.5, "4.5"),
        (["48.0", "7.0"], [48, 7], 30, "30.0"),
        (["48", "7"], [48, 7], 30.123456789, "30.1235"),
        (["0.123456789", "0.5"], [0.123456789, 0.5], 1 / 3, "0.333333333"),
        (["0.30000000000000004", "0.5"], [0.30000000000000004, 0.5], 8.8, "8.8"),
        (["1,5", "-2,25"], [1.5, -2.25], 1234.5, "1234,5"),
        (["0,125", "1,250"], [0.125, 1.25], 0.5, "0,500"),
        (["1,234.5", "12.0"], [1234.5, 12], 7654321, "7,654,321.0"),
        (["1.234,5", "2.000"], [1234.5, 2000], 7654.5, "7.654,5"),
        (["1\u202f234,5", "12,0"], [1234.5, 12], 7654, "7 654,0"),
        (["1'234.50", "12.00"], [1234.5, 12], 7654, "7'654.00"),
        (["1,23,456.5", "12.5"], [123456.5, 12.5], 7654.5, "7,654.5"),
        (["12.5%", "7.0%"], [12.5, 7], 9.1, "9.1%"),
        (["$1,200.00", "-$3.50"], [1200, -3.5], -1000, "-$1,000.00"),
        (["12,50 €", "3,00\xa0€"], [12.5, 3], 4, "4,00 €"),
        (["$5", "12", "7"], [5, 12, 7], 9, "9"),
        (["$(5.00)", "$6.00"], [-5, 6], -3, "($3.00)"),
        (["(40)", "15"], [-40, 15], -3, "(3)"),
        (["\u22124", "\uff11\uff12"], [-4, 12], 5, "5"),
        (["1.25e-09", "3.00e-08"], [1.25e-9, 3e-8], 4.567e-9, "4.57e-09"),
        (["inf", "1.5", "-Inf"], [math.inf, 1.5, -math.inf], 2, "2.0"),
        (["2024-01-31"], [date(2024, 1, 31)], date(2024, 3, 5), "2024-03-05"),
        (["2024/01/31"], [date(2024, 1, 31)], date(2024, 3, 5), "2024/03/05"),
        (["31/01/2024", "01/02/2024"], [date(2024, 1, 31), date(2024, 2, 1)], date(2024, 3, 5), "05/03/2024"),
        (["1/31/2024", "1/2/2024"], [date(2024, 1, 31), date(2024, 1, 2)], date(2024, 3, 5), "3/5/2024"),
        (["1/31/24"], [date(2024, 1, 31)], date(2024, 3, 5), "3/5/24"),
        (["01.02.2024"], [date(2024, 2, 1)], date(2024, 3, 5), "05.03.2024"),
        (["31 Jan 2024"], [date(2024, 1, 31)], date(2024, 3, 15), "15 Mar 2024"),
        (["31-Jan-24"], [date(2024, 1, 31)], date(2024, 3, 15), "15-Mar-24"),
        (["January 2, 2024"], [date(2024, 1, 2)], date(2024, 3, 5), "March 5, 2024"),
        (["2024-01"], [date(2024, 1, 1)], date(2024, 3, 1), "2024-03"),
        (["2024-01-31T08:30:00Z"], [datetime(2024, 1, 31, 8, 30)], datetime(2024, 3, 5, 9), "2024-03-05T09:00:00Z"),
        (["2024-01-31 08:30+02:00"], [datetime(2024, 1, 31, 6, 30)], datetime(2024, 3, 5, 9), "2024-03-05 09:00+00:00"),
        (["2024-01-31 08:30+02"], [datetime(2024, 1, 31, 6, 30)], datetime(2024, 3, 5, 9), "2024-03-05 09:00+00"),
        (["2024-01-31 08:30 UTC"], [datetime(2024, 1, 31, 8, 30)], datetime(2024, 3, 5, 9), "2024-03-05 09:00 UTC"),
        (["1/31/2024 1:05 PM"], [datetime(2024, 1, 31, 13, 5)], datetime(2024, 3, 5, 9), "3/5/2024 9:00 AM"),
        (["08:30:00.250000"], [time(8, 30, 0, 250000)], time(9), "09:00:00.000000"),
        (["08:30", "17:05"], [time(8, 30), time(17, 5)], time(9), "09:00"),
        (["TRUE", "FALSE", "true", "TRUE"], [True, False, True, True], False, "FALSE"),
        (["Yes", "yes ", "\tYES", "Yes", "Yes.", "no"], ["Yes"] * 5 + ["no"], "Yes", "Yes"),
        (["Zoé", "Zoé", "Zoe\u0301"], ["Zoé"] * 3, "Zoé", "Zoé"),
    ],
)
def test_a_column_is_read_and_filled_in_its_own_notation(opened, refill, cells, values, fill, typed):
    assert opened(column([*cells, ""])).sample["x"].to_list() == [*values, None]
    assert refill(column([*cells, ""]), {"x": fill}).read_bytes().decode() == column([*cells, typed])


@pytest.mark.parametrize(
    ("cells", "flag", "reading", "values"),
    [
        (["1.234", "5.678"], "--decimal", {"decimal": ","}, [1234, 5678]),
        (["1,234", "5,678"], "--decimal", {"decimal": ","}, [1.234, 5.678]),
        (["01/02/2024", "03/04/2024"], "--dates", {"dates": "mdy"}, [date(2024, 1, 2), date(2024, 3, 4)]),
        (
            ["13/02/2024", "14/02/2024", "02/13/2024"],
            "--dates",
            {"dates": "dmy"},
            [date(2024, 2, 13), date(2024, 2, 14), None],
        ),
    ],
)
def test_an_ambiguous_column_is_refused_until_a_flag_settles_it(opened, cells, flag, reading, values):
    with pytest.raises(FileError, match=f"'x'.*{flag}"):
        opened(column(cells))
    assert opened(column(cells), **reading).sample["x"].to_list() == values


def test_one_column_settles_another(opened):
    table = opened("a;b;c;d\n1,5;1.234;13/02/2024;01/02/2024\n")
    assert table.sample.row(0) == (1.5, 1234, date(2024, 2, 13), date(2024, 2, 1))


@pytest.mark.parametrize(
    "spelling", ["", " ", "NA", "N/A", "n/a", "NaN", "NULL", "?", "\t?", ".", "-", "#N/A", "#DIV/0!"]
)
@pytest.mark.parametrize("cells", [["1.5", "2.5"], ["red", "blue"], ["2024-01-31", "2024-02-01"]])
def test_usual_spellings_of_missing_are_holes_and_are_listed(opened, cells, spelling):
    table = opened(column([*cells, spelling]))
    assert table.first.cells["x"].holes.to_list() == [False, False, True]
    assert (repr(spelling.strip()) in " ".join(table.notes)) == bool(spelling.strip())


@pytest.mark.parametrize(
    "cells",
    [
        ["ZA", "NA", "BW"],
        ["EMEA", "NA", "APAC"],
        ["None", "Mild", "Unknown"],
        ["01234", "90210", "10001"],
        ["9007199254740993", "9007199254740995"],
        ["+", "-", "+"],
        ["<50", ">50", "<50"],
        ["0", "1", "2", "3+", "3+", "3+", "0", "1"],
    ],
)
def test_real_values_are_neither_holes_nor_rewritten(opened, cells):
    assert opened(column(cells)).sample["x"].to_list() == cells


def test_na_replaces_the_usual_spellings(opened):
    text = "code,x,y\nNA,-99.0,-99\nZA,1,N/A\nBW,2,b\n"
    assert "--na=-99" in " ".join(opened(text).notes)
    assert opened(text, na=["-99"]).sample.rows()[:2] == [("NA", None, None), ("ZA", 1, "N/A")]
    assert opened(text, na=["code=NA"]).sample.rows()[:2] == [(None, -99, "-99"), ("ZA", 1, None)]
    with pytest.raises(FileError, match="names no column"):
        opened(text, na=["cod=NA"])


def test_a_usual_spelling_that_na_turns_into_a_label_is_named(opened):
    assert "'?' was kept as a label" in " ".join(opened(column(["a", "?", "b"]), na=["-99"]).notes)


def test_exact_labels_stay_apart(opened):
    assert opened(column(["AA", "Aa", "aa"]), exact_labels=True).sample["x"].to_list() == ["AA", "Aa", "aa"]
    assert opened(column(["True", "False"]), exact_labels=True).sample["x"].to_list() == [True, False]


@pytest.mark.parametrize(
    ("known", "cells", "values"),
    [
        (["NA", "ZA"], ["NA"], ["NA"]),
        (["BW", "ZA"], ["NA"], ["NA"]),
        (["+", "-"], ["-"], ["-"]),
        (["found", "missing"], ["missing"], ["missing"]),
        (["red", "blue"], ["NA", "XL"], [None, "XL"]),
        (["AA", "Aa", "aa"], ["aa", "Aa"], ["aa", "Aa"]),
        (["False", "True"], ["TRUE", "maybe"], [True, None]),
        (["True"], ["True", "False"], ["True", "False"]),
    ],
)
def test_a_few_rows_are_read_by_the_labels_that_a_saved_imputer_knows(opened, known, cells, values):
    assert opened(column(cells), kinds={"x": "text"}, labels={"x": known}).sample["x"].to_list() == values


def test_a_column_with_no_date_to_follow_gets_plain_iso(refill):
    filled = refill(column([""]), {"x": date(2024, 3, 5)}, kinds={"x": "date"})
    assert filled.read_text("utf-8") == column(["2024-03-05"])
    assert Dates().spell(pl.Series([datetime(2024, 3, 5, 9)]))[0] == "2024-03-05 09:00:00"


@pytest.mark.parametrize("slip", ["10²", "0.5¹", "12%"])
def test_a_power_a_footnote_mark_or_a_stray_percentage_is_no_plain_number(opened, slip):
    assert opened(column(["0.1", slip, "0.3"])).first.cells["x"].unreadable.to_list() == [False, True, False]


@pytest.mark.parametrize("slip", ["about 5", "€5"])
def test_a_cell_that_cannot_be_read_is_kept_and_named(opened, refill, slip):
    cells = ["$1", "$2", slip, "$4"]
    assert f"{slip!r} in row 4" in " ".join(opened(column(cells)).notes)
    assert refill(column([*cells, ""]), {"x": 3}).read_text("utf-8") == column([*cells, "$3"])


def test_cells_beyond_a_limit_are_holes_with_their_own_limits(opened):
    table = opened(column(["0,5", "<0,25", "1,5", "> 100", "2,5", ""]))
    assert table.sample["x"].to_list() == [0.5, None, 1.5, None, 2.5, None]
    nan = np.nan
    np.testing.assert_array_equal(
        table.first.limits["x"], [[nan, nan, nan, 100, nan, nan], [nan, 0.25, nan, nan, nan, nan]]
    )
