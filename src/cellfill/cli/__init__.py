"""The `cellfill` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import os
import signal
import sys

import typer

from cellfill.cli.board import board
from cellfill.cli.compare import compare
from cellfill.cli.impute import impute
from cellfill.cli.inspect import inspect

app = typer.Typer(
    help="Fill the missing cells of a table, and say which fills to trust.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(impute)
app.command()(inspect)
app.command()(board)
app.command()(compare)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unwind, so that drafts are removed
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(1_000_000)  # collecting while libraries load, and again at exit, is a fifth of a small run
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own reserves 1 GB, which a memory cap counts
    try:
        app()
    except (ValueError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        sys.exit(f"Error: {error.filename}: {error.strerror}." if named else f"Error: {error}")  # type: ignore[union-attr]
    finally:
        gc.freeze()
