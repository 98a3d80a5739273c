"""However a text file was saved, it reads as the clean one, and its copy differs only in the filled cells."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellfill.files import FileError, Reading, read

# @ marks the cell under test: empty in the input and 2.5 in the output.
CLEAN = "name,size,age\nann,1.5,30\nbob,@,41\ncy,3.5,52\n"
ROWS = [("ann", 1.5, 30), ("bob", None, 41), ("cy", 3.5, 52)]
WAYS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed ends": CLEAN.replace("\n", "\r\n", 3),
    "no last end": CLEAN[:-1],
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Survey of 2024\n\n" + CLEAN,
    "padded title": '\ufeff"Survey, 2024",,\n,,\n' + CLEAN,
    "export details": "Exported,2024-01-31\nRows,3\n" + CLEAN,
    "group names": "Who,Measured,\n" + CLEAN,
    "units": CLEAN.replace("age\n", "age\n-,cm,years\n"),
    "empty rows": CLEAN.replace("30\n", "30\n\n,,\n  \n") + ",,\n\n",
    "repeated header": CLEAN.replace("cy", "name,size,age\ncy"),
    "comment": CLEAN.replace("cy", "# second wave\ncy"),
    "totals": CLEAN + "Total,,123\n",
    "comment with a comma": CLEAN.replace("cy", "# second wave, see notes\ncy"),
    "statistics": CLEAN + "Mean,,41\nSD,,11\nMax,,52\n",
    "footnote right below": CLEAN + "* estimated,,\nSource: our survey,,\n",
    "totals and a footnote with a comma": CLEAN + "Total,,123\nSource: ONS, 2024\n",
    "footnote": CLEAN + ",,\nSource: our survey,,\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n").replace("age,", "age"),
    "spaces in names": CLEAN.replace("size,", "size ,"),
    "some quotes": CLEAN.replace("bob", '"bob"').replace("41", '"41"'),
}


@pytest.mark.parametrize("text", WAYS.values(), ids=WAYS)
def test_every_way_reads_the_same_and_comes_back_as_typed(opened, refill, text):
    table = opened(text.replace("@", ""))
    assert (table.sample.columns, table.sample.rows(), table.rows) == (["name", "size", "age"], ROWS, 3)
    assert refill(text.replace("@", ""), {"size": 2.5, "age": 1}).read_bytes().decode() == text.replace("@", "2.5")


@pytest.mark.parametrize(
    ("before", "fills", "after"),
    [
        ("a;b\n1,5;2,5\n3,5;\n", {"b": 4.5}, "a;b\n1,5;2,5\n3,5;4,5\n"),
        ('"a","b"\n1,"x"\n2,NA\n', {"b": "x"}, '"a","b"\n1,"x"\n2,"x"\n'),
        ("a, b\n1, 2\n3, \n", {"b": 4}, "a, b\n1, 2\n3, 4\n"),
        ('a,b\n1,"1,200"\n2,5\n3,6\n4,\n', {"b": 3000}, 'a,b\n1,"1,200"\n2,5\n3,6\n4,"3,000"\n'),
        ('a,b\n"x\r\n""y""",\nz,1\n', {"b": 2}, 'a,b\n"x\r\n""y""",2\nz,1\n'),
        ('a\tb\n5" nail\t\n"Bo" Li\t1\n', {"b": 2}, 'a\tb\n5" nail\t2\n"Bo" Li\t1\n'),
        ("a,b,c,d\n1,2,3,4\n5,6\n", {"d": 8}, "a,b,c,d\n1,2,3,4\n5,6,,8\n"),
        ("a,b\n1,2\nNA,NA\n", {"a": 3}, "a,b\n1,2\n3,NA\n"),
        ("a,a,\n1,2,3\n4,,\n", {"a (2)": 5, "column 3": 6}, "a,a,\n1,2,3\n4,5,6\n"),
        (",2019,2020\nx,1,2\ny,,3\n", {"2019": 4}, ",2019,2020\nx,1,2\ny,4,3\n"),
        ("sex,n\nTotal,1\nMale,2\nTotal,\n", {"n": 3}, "sex,n\nTotal,1\nMale,2\nTotal,3\n"),
        ("*,^a$\n1,2\n3,\n", {"[^a$]": 4}, "*,^a$\n1,2\n3,4\n"),
        ("name,n\nAnn,1\nMax,\n", {"n": 3}, "name,n\nAnn,1\nMax,3\n"),
        ("a\tb\tc\nr1\t1\t2\t3\nr2\tNA\t4\t5\n", {"a": 3}, "a\tb\tc\nr1\t1\t2\t3\nr2\t3\t4\t5\n"),
        ("a\n1\nNA\n", {"a": 2}, "a\n1\n2\n"),
    ],
)
def test_fills_follow_the_dialect(refill, before, fills, after):
    assert refill(before, fills).read_bytes().decode() == after


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Row 3 has more cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "quote opens in row 3"),
        ("5.1,3.5,4,x\n4.9,3.0,4,y\n", "--header 0"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(opened, text, message):
    with pytest.raises(FileError, match=message):
        opened(text)


def test_a_long_outage_at_the_end_is_not_a_footnote(opened):
    text = "time,x\n" + "".join(f"2024-01-31 08:{minute:02},{minute if minute < 30 else ''}\n" for minute in range(60))
    assert opened(text).rows == 60


def test_a_file_without_names(refill):
    filled = refill("\ufeff,3,4\n5,1,2\n", {"column 1": 7}, header=0)
    assert filled.read_text("utf-8") == "\ufeff7,3,4\n5,1,2\n"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_flag_and_is_kept(opened, refill, saved, encoding):
    path = saved("a,b\nZoé,1\n,2\n", encoding=encoding)
    with pytest.raises(FileError, match=f"--encoding {encoding}"):
        opened(path)
    assert refill(path, {"a": "Zoé"}, encoding=encoding).read_bytes() == "a,b\nZoé,1\nZoé,2\n".encode(encoding)


@pytest.mark.parametrize(("suffix", "codec"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_compressed_files(opened, refill, tmp_path, suffix, codec):
    path = tmp_path / "unnamed"
    path.write_bytes(codec.compress(b"a;b\n1;2\n3;\n"))
    assert codec.decompress(refill(path, {"b": 4}, "out.csv" + suffix).read_bytes()) == b"a;b\n1;2\n3;4\n"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(FileError, match="damaged"):
        opened(path)


def test_a_zipped_file(opened, refill):
    path = refill("a,b\n1,2\n3,\n", {"b": 4}, "out.csv.zip")
    assert zipfile.Path(path, "out.csv").read_text("utf-8") == "a,b\n1,2\n3,4\n"
    assert opened(path).sample.rows() == [(1, 2), (3, 4)]


def test_blocks_make_no_difference_and_the_sample_spans_the_file(opened, refill, monkeypatch):
    text = "n,x\n" + "".join(f"{n},{'@' if n % 3 else 7}\n" + "\n" * 20 * (n == 50) for n in range(100)) + "Total,\n"
    monkeypatch.setattr("cellfill.files.table._CELLS", 1)
    monkeypatch.setattr("cellfill.files.table._LEAST_ROWS", 10)
    table = opened(text.replace("@", ""), sample_rows=40)
    assert table.rows == 100
    assert 39 <= len(table.sample) <= 40
    assert set(table.sample["n"] // 20) == {0, 1, 2, 3, 4}
    assert refill(text.replace("@", ""), {"x": 5}, sample_rows=40).read_text("utf-8") == text.replace("@", "5")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.text('ab ,;"\n\té'), st.booleans()), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_text_survives_beside_a_fill(tmp_path_factory, rows, delimiter, quoting):
    def written(hole):
        text = io.StringIO()
        body = [("x" + words, 1, hole if holed else 7) for words, holed in [("", False), *rows]]
        csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("text", "n", "x"), *body])
        return text.getvalue().encode()

    path = tmp_path_factory.mktemp("any") / "in.csv"
    path.write_bytes(written(""))
    with read(path, Reading()) as table, table.writer(path.with_name("out.csv")) as write:
        for part in table.parts():
            write(part, part.values.fill_null(7.0))
    assert path.with_name("out.csv").read_bytes() == written(7)
