"""What is measured. Run as a module, this measures one case in a scratch folder and leaves its figures there."""

import pickle
import re
import resource
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import polars as pl

import cellfill
from benchmarks.plan import Boards
from benchmarks.speed.tables import CAP_MB, Table
from cellfill.boards import rivals

Figures = dict[str, Any]
SMALL, LARGE = Table(1_000, 12, mixed=True), Table(20_000, 12, mixed=True)


@dataclass(frozen=True)
class Case:
    run: Callable[[Any], Figures]  # takes the table, or else the boards' folder
    table: Table | None = None


def peak_mb(status: str | None = None) -> int:
    """Unlike `getrusage`, this leaves out the memory of the process that started this one."""
    return int(re.findall(r"VmHWM:\s*(\d+)", status or Path("/proc/self/status").read_text())[0]) * 1024 // 10**6


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[Any, Figures]:
    """The median of the repeats."""
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), _cpu()
        result = work()
        walls.append(time.perf_counter() - wall)
        cpus.append(_cpu() - cpu)
    return result, {"seconds": median(walls), "cpu_seconds": median(cpus), "peak_mb": peak_mb()}


def _cpu() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _ours(table: Table, values: np.ndarray) -> Any:
    return cellfill.impute(table.frame(values) if table.mixed else values, fill="mean", random_state=0)


def _knn(table: Table, values: np.ndarray) -> np.ndarray:
    from sklearn.impute import KNNImputer

    return KNNImputer().fit(values).transform(values[: table.scored_rows])


FILLERS: dict[str, Callable[[Table, np.ndarray], Any]] = {
    "cellfill": _ours,
    "miceforest": lambda table, values: rivals.miceforest(values[:0], values, table.categorical),
    "IterativeImputer": lambda _, values: rivals.mice_imputer().fit_transform(values),
    "KNNImputer": _knn,
}


def fill(method: str, table: Table) -> Figures:
    warm = Table(200, 6, mixed=table.mixed)
    FILLERS[method](warm, warm.values())
    filled, figures = timed(partial(FILLERS[method], table, table.values()))
    return figures | {"error": table.error(filled)}


def board(method: str, which: str, folder: Path) -> Figures:
    from cellfill.boards.harness import run_board
    from cellfill.boards.methods import find_method

    runs = getattr(Boards(folder), which)()
    rows = run_board({method: find_method(method)}, runs)
    failures = rows["failure"].count()
    figures = {"cpu_seconds": rows["seconds"].sum(), "peak_mb": peak_mb(), "error": rows["nrmse"].mean()}
    return figures | {"size": f"{len(runs)} runs", "note": f"{failures} runs failed" if failures else None}


def one_row(table: Table) -> Figures:
    frame = table.frame(table.values()).to_pandas()
    imputer = cellfill.Imputer(random_state=0).fit(frame)
    rows = [frame.iloc[[place]] for place in np.flatnonzero(frame.isna().any(axis=1))[:200]]
    for row in rows[:20]:
        imputer.transform(row)
    return timed(lambda: imputer.transform(rows.pop()), len(rows))[1]


def draws(method: str, table: Table) -> Figures:
    def draw(table: Table, m: int) -> list[Any]:
        frame = table.frame(table.values()).cast({pl.String: pl.Categorical}).to_pandas()
        if method == "cellfill":
            return cellfill.Imputer(random_state=0).fit(frame).sample(frame, m)
        from miceforest import ImputationKernel

        kernel = ImputationKernel(frame, num_datasets=m, random_state=0)
        kernel.mice(3, num_threads=1)
        return [kernel.complete_data(dataset) for dataset in range(m)]

    draw(Table(200, 6, mixed=True), 2)
    return timed(partial(draw, table, 20))[1]


def _fitted(table: Table, frame: pl.DataFrame) -> Any:
    """Fitted once for all the cases of a size."""
    path = Path(f"{table.rows}.pickle")
    if not path.exists():
        path.write_bytes(pickle.dumps(cellfill.Imputer(random_state=0).fit(frame)))
    return pickle.loads(path.read_bytes())


def _load(imputer: Any, _: pl.DataFrame) -> Callable[[], Any]:
    imputer.save("saved.cellfill")
    return partial(cellfill.load, "saved.cellfill")


def _predict(kind: str, column: int, _: Any, frame: pl.DataFrame) -> Callable[[], Any]:
    frame = frame.drop_nulls(frame.columns[column])
    features, target = frame.drop(frame.columns[column]), frame.to_series(column).to_numpy()
    return lambda: getattr(cellfill, kind)().fit(features, target).predict(features)


def _dask(imputer: Any, frame: pl.DataFrame) -> Callable[[], Any]:
    import dask.dataframe as dd

    parts = dd.from_pandas(frame.to_pandas(), npartitions=4)
    return lambda: imputer.transform(parts).compute(scheduler="synchronous")


# Each takes a fitted imputer and its table, and gives the call to time.
FUNCTIONS: dict[str, Callable[[Any, pl.DataFrame], Callable[[], Any]]] = {
    "impute": lambda _, frame: partial(cellfill.impute, frame, random_state=0),
    "fit": lambda _, frame: partial(cellfill.Imputer(random_state=0).fit, frame),
    "transform": lambda imputer, frame: partial(imputer.transform, frame),
    "transform-dask": _dask,
    "interval": lambda imputer, frame: partial(imputer.interval, frame),
    "probabilities": lambda imputer, frame: partial(imputer.probabilities, frame),
    "sample-2": lambda imputer, frame: partial(imputer.sample, frame, 2),
    "report": lambda imputer, _: lambda: imputer.report_._repr_html_(),
    "save": lambda imputer, _: partial(imputer.save, "saved.cellfill"),
    "load": _load,
    "ampute": lambda _, frame: partial(cellfill.ampute, frame.fill_null(strategy="backward"), random_state=0),
    "pool": lambda _, frame: partial(cellfill.pool, *np.random.default_rng(0).random((2, 20, len(frame) // 100))),
    "Classifier": partial(_predict, "Classifier", 5),
    "Regressor": partial(_predict, "Regressor", 0),
}


def function(name: str, table: Table) -> Figures:
    for each in (Table(120, 6, mixed=True), table):  # the first loads and compiles what the second needs
        frame = each.frame(each.values())
        figures = timed(FUNCTIONS[name](_fitted(each, frame), frame))[1]
    return figures


COMMANDS = {
    "impute": "impute in.csv -j 1",
    "impute-parquet": "impute in.parquet -j 1",
    "impute-xlsx": "impute in.xlsx -j 1",
    "impute-report-save": "impute in.csv -j 1 --report report.html --save out.cellfill --record record.csv",
    "impute-model": "impute in.csv -j 1 --model in.cellfill",
    "impute-draws-2": "impute in.csv -j 1 --draws 2",
    "inspect": "inspect in.csv",
    "compare": "compare in.csv",
    "board": "board tables -o runs.csv --methods cellfill --mechanisms MCAR --rates 10 --folds 0",
}
_MAIN = """import atexit, pathlib
atexit.register(lambda: pathlib.Path("status").write_text(pathlib.Path("/proc/self/status").read_text()))
from cellfill.cli import main
main()"""


def _process(line: str, repeats: int = 1, cap_mb: int | None = None) -> Figures:
    """A whole process, from the start of Python to its exit."""
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (cap_mb * 10**6,) * 2) if cap_mb else None
    arguments = [sys.executable, "-c", _MAIN, *shlex.split(line)]
    figures = timed(partial(subprocess.run, arguments, stdout=subprocess.DEVNULL, check=True, preexec_fn=cap), repeats)[
        1
    ]
    return figures | {"peak_mb": peak_mb(Path("status").read_text())}


def command(name: str, table: Table) -> Figures:
    from cellfill.files.export import export

    frame, line = table.frame(table.values()), COMMANDS[name]
    for format in re.findall(r"in\.(csv|parquet|xlsx)", line):
        with export(Path(f"in.{format}"), format) as append:
            append(frame)
    if "--model" in line:
        _fitted(table, frame).save("in.cellfill")
    if name == "board":
        Path("tables").mkdir(exist_ok=True)
        Path("runs.csv").unlink(missing_ok=True)
        pl.DataFrame(table.truth(table.rows), orient="row").write_csv("tables/table.csv")
    return _process(line, 5 if name == "impute" and table.rows <= SMALL.rows else 1)


def stream(format: str, table: Table) -> Figures:
    source, output = Path(f"long.{format}"), Path(f"long.filled.{format}")
    try:
        table.write_long(source)
        figures = _process(f"impute {source} -j 1 --fill mean", cap_mb=CAP_MB)
        filled = (pl.scan_csv if format == "csv" else pl.scan_parquet)(output).drop("note").collect(engine="streaming")
        if filled.drop_nulls().height != table.rows:
            raise RuntimeError("the output lacks rows or fills")
        return figures | {"error": table.error(filled), "note": f"{source.stat().st_size // 10**6} MB file"}
    finally:
        source.unlink(missing_ok=True)
        output.unlink(missing_ok=True)


def _fills(name: str, table: Table, *peers: str) -> dict[str, Case]:
    return {f"{name}/{method}": Case(partial(fill, method), table) for method in ("cellfill", *peers)}


_SIZES = {"small": SMALL, "large": LARGE}
_BOARD = ("cellfill", "cellfill-fast", "miceforest", "datafiller", "mice")
CASES = {
    "help/cellfill": Case(lambda _: _process("--help", 5) | {"size": None}, SMALL),
    "one-row/cellfill": Case(one_row, Table(1_000, 20)),
    **{
        f"draws-20/{method}": Case(partial(draws, method), Table(500, 6, mixed=True))
        for method in ("cellfill", "miceforest")
    },
    **{f"board/{method}": Case(partial(board, method, "tenth")) for method in _BOARD},
    **{f"board-tiny/{method}": Case(partial(board, method, "tiny")) for method in ("cellfill", "hyperimpute")},
    **_fills("mixed-2k", Table(2_000, 30, 0.2, mixed=True)),
    **_fills("mixed-100k", Table(100_000, 30, 0.2, mixed=True), "miceforest"),
    **_fills("tall-100k", Table(100_000, 20)),
    **_fills("tall-1m", Table(1_000_000, 20), "IterativeImputer"),
    **_fills("omics", Table(200, 5_000), "KNNImputer"),
    **_fills("wide", Table(20_000, 500, scored_rows=1_000), "KNNImputer"),
    **{
        f"stream-{format}/cellfill": Case(partial(stream, format), Table(1_000_000, 4)) for format in ("csv", "parquet")
    },
    **{f"command-{s}-{n}/cellfill": Case(partial(command, n), t) for s, t in _SIZES.items() for n in COMMANDS},
    **{f"function-{s}-{n}/cellfill": Case(partial(function, n), t) for s, t in _SIZES.items() for n in FUNCTIONS},
}

if __name__ == "__main__":
    import json
    import warnings

    name, scale, boards = sys.argv[1:]
    table = CASES[name].table and CASES[name].table.scaled(float(scale))
    with warnings.catch_warnings(action="ignore"):  # peers warn about convergence; their errors tell what matters
        Path("figures.json").write_text(json.dumps({"size": str(table)} | CASES[name].run(table or Path(boards))))
