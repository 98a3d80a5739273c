"""The slices of the boards that each measurement covers, and where its rows are kept."""

import hashlib
import itertools
import platform
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import cellfill
from cellfill.boards.masks import MECHANISMS
from cellfill.boards.runs import FOLDS, RATES, Run, Table, make_runs, read_tables

RUNS = Path(__file__).parent / "runs"
RIVALS = RUNS / "rivals"  # rows that do not depend on the shipped weights
OURS = RUNS / "cellfill"  # rows that do
DEVELOPMENT_RATES = (10, 30, 50)
SILENT = ("MCAR", "MAR", "blocks", "dropout")  # holes that say nothing of their values
SMALL = 6_000  # cells: the development tables that the slow rivals run on


def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{named[1] if named else platform.machine()} ({platform.system()}, Python {platform.python_version()})"


def weights_digest() -> str:
    files = sorted(Path(cellfill.__file__).parent.rglob("*.onnx"))
    if not files:
        raise FileNotFoundError("The installed cellfill has no weights.")
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


@dataclass
class Boards:
    folder: Path  # holds real/, synthetic/ and masks/

    def tables(self, board: str) -> list[Table]:
        return read_tables(self.folder / board)

    def runs(self, board: str, rates: tuple[int, ...] = RATES, folds: tuple[int, ...] = FOLDS) -> list[Run]:
        masks = self.folder / "masks"
        return [run for table in self.tables(board) for run in make_runs(table, rates=rates, folds=folds, masks=masks)]

    def first(self) -> list[Run]:
        """Fold 0 of the real board."""
        return self.runs("real", folds=(0,))

    def tenth(self) -> list[Run]:
        """Fold 0 of the real board at the 10% rate."""
        return self.runs("real", (10,), (0,))

    def tiny(self) -> list[Run]:
        """The same, on the three real tables with the fewest cells."""
        return sorted(self.tenth(), key=lambda run: run.table.values.size)[:9]

    def downstream(self) -> list[Run]:
        return self.runs("real", (20,), (0,))

    @cached_property
    def development_tables(self) -> list[Table]:
        from benchmarks.development import write

        with TemporaryDirectory() as folder:
            write(Path(folder))
            return read_tables(Path(folder))

    def development(self, most_cells: float = float("inf")) -> list[Run]:
        """Fold 0 of every table under every mechanism, the rates taking turns."""
        runs = []
        for (i, table), (j, mechanism) in itertools.product(enumerate(self.development_tables), enumerate(MECHANISMS)):
            rate = DEVELOPMENT_RATES[(i + j) % len(DEVELOPMENT_RATES)]
            if table.values.size <= most_cells:
                # At 50%, MAR would hide the whole of every other column.
                runs += make_runs(table, [mechanism], [min(rate, 40) if mechanism == "MAR" else rate], [0])
        return runs
