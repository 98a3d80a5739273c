import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from cellfill.cli import app


def cellfill(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def zeros(train, test):
    return np.nan_to_num(test)


def lazy(train, test):
    return test


def test_board_writes_a_row_a_run_and_a_plot(folder, tmp_path):
    out, plot = tmp_path / "runs.csv", tmp_path / "plot.png"
    methods = f"knn,{__name__}:zeros,{__name__}:lazy"
    result = cellfill("board", folder, "--methods", methods, "--folds", "0,1", "--rates", 20, "-o", out, "--plot", plot)
    rows = pl.read_csv(out)
    assert rows.columns[:8] == ["method", "table", "mechanism", "rate", "fold", "nrmse", "mae", "seconds"]
    assert len(rows) == 3 * 2 * 3 * 2
    assert set(rows["rate"]) == {20}
    assert rows["failure"].count() == 12
    assert "lazy failed 12 runs" in result.stderr
    assert "Wilcoxon" in result.stdout
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--methods", "mise"], "Unknown method 'mise'"),
        (["--methods", "absent:function"], "Cannot import"),
        (["--rates", "0.1"], "--rates takes whole numbers"),
        (["--folds", "5"], "numbered 0 to 4"),
        (["--mechanisms", "MNR"], "Unknown mechanism"),
        (["--plot", "plot.txt"], "ending in .png"),
    ],
)
def test_board_refuses_bad_options_before_writing(folder, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        cellfill("board", folder, "-o", tmp_path / "runs.csv", *options)
    assert not (tmp_path / "runs.csv").exists()


def test_board_refuses_an_incomplete_table(folder, tmp_path):
    (folder / "holes.csv").write_text("a,b\n1,x\n,y\n3,\n")
    with pytest.raises(ValueError, match=r"holes or infinities in a, b.*cellfill compare"):
        cellfill("board", folder, "-o", tmp_path / "runs.csv")


@pytest.fixture
def incomplete(folder, tmp_path):
    table = pl.read_csv(folder / "mixed.csv").with_row_index("patient_id")
    holed = table.with_columns(d=pl.when(pl.col("patient_id") % 7 > 0).then("d"))
    holed.write_csv(tmp_path / "data.csv", separator=";", decimal_comma=True)
    return tmp_path / "data.csv"


def test_compare_scores_cellfill_beside_the_baselines(incomplete, tmp_path):
    result = cellfill("compare", incomplete, "--rate", 20, "--out", tmp_path / "runs.csv")
    rows = pl.read_csv(tmp_path / "runs.csv")
    ours, mean = (rows.filter(method=method).mean() for method in ("cellfill-mar", "mean"))
    assert set(rows["method"]) == {"cellfill-mar", "mean", "knn", "mice"}
    assert not rows["failure"].count()
    assert ours["nrmse"][0] < 0.8 * mean["nrmse"][0]
    assert ours["accuracy"][0] > mean["accuracy"][0] + 0.1
    assert "Columns left out: 'patient_id'" in result.stdout


def test_compare_never_writes_into_a_file_that_is_not_its_own(incomplete):
    before = incomplete.read_bytes()
    with pytest.raises(ValueError, match="not a file of runs"):
        cellfill("compare", incomplete, "--out", incomplete)
    assert incomplete.read_bytes() == before
