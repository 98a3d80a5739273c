import re
import shlex
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from cellfill.cli import app

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


def run(line):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False, env={"COLUMNS": "300"})
    assert result.exit_code == 0, result.output
    return result.stdout


def fills(name, path="data.filled.csv"):
    return pl.read_csv(path)[name].filter(pl.read_csv("data.csv")[name].is_null())


def test_the_example_is_filled_with_no_flags(data):
    summary = run(f"impute '{PENGUINS}' -o out.csv")
    assert "Filled 19 cells in 344 rows" in summary
    assert "'NA'" in summary
    before, after = (pl.read_csv(path, infer_schema=False, null_values="NA") for path in (PENGUINS, "out.csv"))
    assert after.equals(pl.DataFrame([old.fill_null(new) for old, new in zip(before, after, strict=True)]))
    assert after["body_mass_g"].str.contains(r"^\d{4}$").fill_null(False).all()
    assert set(after["sex"]) == {"male", "female"}


def test_fills_are_accurate_recorded_and_judged(data):
    summary = run("impute data.csv --record record.csv --report report.html")
    assert (pl.read_csv("data.filled.csv")["y"] - data["y"]).abs().max() < 2
    assert pl.read_csv("record.csv").equals(pl.read_csv("data.csv").select(pl.all().is_null()))
    verdict = re.search(r"(Good|Fair): typically off by [\d.]+", summary)[0]
    assert verdict in Path("report.html").read_text("utf-8")


def test_streaming_gives_the_fills_of_one_block(data, monkeypatch):
    run("impute data.csv -o whole.csv --sample-rows 80")
    monkeypatch.setattr("cellfill.files.table._CELLS", 1)
    monkeypatch.setattr("cellfill.files.table._LEAST_ROWS", 50)
    assert "80 rows drawn from the whole file" in run("impute data.csv -o blocks.csv --sample-rows 80")
    assert Path("blocks.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_a_saved_imputer_fills_the_same_and_reads_one_row_as_it_learned(data):
    run("impute data.csv --save m.cellfill")
    run("impute data.csv --model m.cellfill -o again.csv --report r.html")
    assert "<h1>The table that m.cellfill learned from</h1>" in Path("r.html").read_text("utf-8")
    assert Path("again.csv").read_bytes() == Path("data.filled.csv").read_bytes()
    Path("new.csv").write_text("x;y;size\n13;NA;BIG\n", "utf-8")
    run("impute new.csv --model m.cellfill")
    x, y, size = pl.read_csv("new.filled.csv", separator=";").row(0)
    assert (x, size) == (13, "BIG")
    assert y == pytest.approx(26, abs=1.5)


def test_draws_differ_only_in_the_holes(data):
    run("impute data.csv --draws 2 -o d.csv.gz")
    first, second = (pl.read_csv(f"d_{draw}.csv.gz") for draw in (1, 2))
    assert first["y"].null_count() == 0
    assert (first["y"] != second["y"]).sum() > 5
    assert not ((first["y"] != second["y"]) & pl.read_csv("data.csv")["y"].is_not_null()).any()


def test_cells_typed_beyond_a_limit_are_filled_beyond_it(data):
    y = pl.col("y")
    typed = pl.when(y < 15).then(pl.lit("<15")).when(y > 25).then(pl.lit(">25")).otherwise(y.cast(pl.String))
    data.with_columns(y=typed).write_csv("data.csv")
    run("impute data.csv")
    filled = pl.read_csv("data.filled.csv")["y"]
    assert (filled < 15).equals(data["y"] < 15)
    assert (filled > 25).equals(data["y"] > 25)


def test_declarations(data):
    run("impute data.csv -c y.min=19 -c y.max=21 -c size.fill=no")
    assert fills("y").is_between(19, 21).all()
    assert fills("y").count() == 17
    assert fills("size").count() == 0
    run("impute data.csv -c 'y.derived=2 * x' -c size.order=small,big")
    x = pl.read_csv("data.csv").filter(pl.col("y").is_null())["x"]
    assert (fills("y") - 2 * x).abs().max() < 0.01
    run("impute data.csv -c y.not_applicable=size=small -c size.fill=false")
    assert (
        fills("y").is_null().equals(pl.read_csv("data.csv").filter(pl.col("y").is_null())["size"].eq_missing("Small"))
    )


def test_holes_that_do_not_apply_stay_and_the_summary_says_how_to_fill_them(data):
    data.with_columns(pl.when(pl.col("size") == "Big").then("y")).write_csv("data.csv", null_value="?")
    summary = run("impute data.csv")
    assert "Not filled: its holes are not applicable." in summary
    assert "--not-applicable declared" in summary
    assert Path("data.filled.csv").read_bytes() == Path("data.csv").read_bytes()
    run("impute data.csv --not-applicable declared")
    assert "?" not in Path("data.filled.csv").read_text("utf-8")


def test_an_empty_column_stays_and_is_named(data):
    data.with_columns(blank=None).write_csv("data.csv")
    assert "blank: Left as it is" in run("impute data.csv")
    assert Path("data.filled.csv").read_bytes() == Path("data.csv").read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o data.csv", "--overwrite"),
        ("-o link.csv", "--overwrite"),
        ("--overwrite --report data.csv", "is an input"),
        ("-o out.csv --record out.csv", "Two outputs"),
        ("-o nowhere/out.csv", "no such folder"),
        ("-o out.json", "Cannot write"),
        ("--record out.json", "Cannot write"),
        ("--draws 2 -o -", "one file each"),
        ("-c y=3", "NAME.KEY=VALUE"),
        ("-c z.min=3", "no column 'z'"),
        ("-c y.fill=maybe", "true or false"),
        ("-c y.kind=colour", "kind must be"),
        ("-c y.min=z", "'z'"),
        ("--target z", "'z'"),
        ("--model data.csv", "not an imputer"),
        ("--model m --fill mean", "its own settings"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_folder_as_it_was(data, flags, message):
    Path("link.csv").symlink_to("data.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(ValueError, match=message):
        run(f"impute data.csv {flags}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", ["impute", "inspect"])
def test_a_kind_of_file_that_is_not_read_is_named_as_the_cause(data, command):
    Path("survey.sav").write_bytes(b"$FL2\xff")
    with pytest.raises(ValueError, match=r"Cannot read survey\.sav"):
        run(f"{command} survey.sav")


def test_a_read_only_folder_is_refused_by_the_name_of_the_output(data, monkeypatch):
    def refuse(**_):
        raise PermissionError(13, "Permission denied", ".cellfill-draft")

    monkeypatch.setattr("cellfill.files.outputs.TemporaryDirectory", refuse)
    with pytest.raises(ValueError, match=r"Cannot write data\.filled\.csv: Permission denied"):
        run("impute data.csv")


def test_overwrite_fills_in_place_and_keeps_the_permissions(data):
    Path("data.csv").chmod(0o600)
    assert run("impute data.csv -o data.csv --overwrite --quiet") == ""
    assert pl.read_csv("data.csv")["y"].null_count() == 0
    assert Path("data.csv").stat().st_mode & 0o777 == 0o600


def test_inspect_shows_kinds_holes_and_patterns_and_no_markup(data):
    Path("data.csv").write_text(Path("data.csv").read_text("utf-8").replace("x,", "[/b]\x1b[2J,"), "utf-8")
    lines = [" ".join(line.split()) for line in run("inspect data.csv").splitlines()]
    assert {"120 rows, 3 columns, 28 holes", "y number 1234.0 17 14%", "size category 11 9%", "1 1% y, size"} <= set(
        lines
    )
    assert "[/b] [2J number 1234.0 0 0%" in lines
