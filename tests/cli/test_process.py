"""What only a whole process shows: pipes, signals, exit codes and imports."""

import gzip
import io
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest


def cellfill(*arguments, before="", stdin=b""):
    code = f"{before}\nfrom cellfill.cli import main\nmain()"
    return subprocess.run([sys.executable, "-c", code, *arguments], input=stdin, capture_output=True, check=False)


def without(*modules):
    """Code that fails the process if it ends with any of the modules imported."""
    return f"import atexit, os, sys\natexit.register(lambda: sys.modules.keys() & {set(modules)} and os._exit(9))"


def test_help_imports_nothing_heavy():
    result = cellfill("--help", before=without("numpy", "polars", "rich", "jinja2"))
    assert result.returncode == 0
    assert b"impute" in result.stdout


def test_a_pipe_carries_only_the_table_and_needs_no_slow_import(data):
    piped = gzip.compress(Path("data.csv").read_bytes())
    result = cellfill("impute", "-", stdin=piped, before=without("sklearn", "pandas", "pyarrow", "torch"))
    assert result.returncode == 0
    assert pl.read_csv(io.BytesIO(result.stdout)).drop_nulls().shape == data.shape
    assert b"Filled 28 cells" in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="no /dev/stdout")
def test_a_pipe_named_by_its_path_carries_only_the_table(data):
    result = cellfill("impute", "data.csv", "-o", "/dev/stdout", "--recipe", "fast")
    assert pl.read_csv(io.BytesIO(result.stdout)).shape == data.shape


def test_an_error_is_one_line(data):
    result = cellfill("inspect", "absent.csv")
    assert (result.returncode, result.stderr.decode().strip()) == (1, "Error: absent.csv: No such file or directory.")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_while_writing_leaves_the_old_output_and_nothing_else(data, number):
    Path("out.csv").write_text("old", "utf-8")
    interrupt = (
        "import signal\nfrom cellfill.files.table import Part\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"Part.record = lambda *_: signal.raise_signal({int(number)})"
    )
    result = cellfill("impute", "data.csv", "-o", "out.csv", "--record", "r.csv", "--recipe", "fast", before=interrupt)
    assert result.returncode == 128 + number
    assert b"Traceback" not in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "out.csv"]
    assert Path("out.csv").read_text("utf-8") == "old"
