"""The speed section of docs/benchmarks.md."""

import csv
from collections.abc import Iterator
from math import isnan, nan
from pathlib import Path

from benchmarks.page.text import goals, join, prose, table
from benchmarks.speed import RUNS
from benchmarks.speed.tables import CAP_MB

Rows = dict[str, dict[str, str]]
# The goal, our case, and for each figure either a ceiling or a multiple of another case's figure.
GOALS: list[tuple[str, str, dict[str, float | tuple[float, str]]]] = [
    ("Real board: half of miceforest's time", "board/cellfill", {"time": (0.5, "board/miceforest")}),
    ("Real board: a tenth of HyperImpute's time", "board-tiny/cellfill", {"time": (0.1, "board-tiny/hyperimpute")}),
    (
        "`fast`: datafiller's time, lower error",
        "board/cellfill-fast",
        dict.fromkeys(("time", "error"), (1, "board/datafiller")),
    ),
    ("`fast`: lower error than MICE", "board/cellfill-fast", {"error": (1, "board/mice")}),
    (
        "100,000 x 30: half of miceforest's time, no higher error",
        "mixed-100k/cellfill",
        {"time": (0.5, "mixed-100k/miceforest"), "error": (1, "mixed-100k/miceforest")},
    ),
    (
        "1,000,000 x 20: a quarter of IterativeImputer's time, lower error, 2 GB",
        "tall-1m/cellfill",
        {"time": (0.25, "tall-1m/IterativeImputer"), "error": (1, "tall-1m/IterativeImputer"), "memory": 2000},
    ),
    *(
        (
            f"{size}: two minutes, 4 GB, lower error than KNNImputer",
            f"{name}/cellfill",
            {"time": 120, "memory": 4000, "error": (1, f"{name}/KNNImputer")},
        )
        for name, size in (("omics", "200 x 5,000"), ("wide", "20,000 x 500"))
    ),
    ("One row: 10 ms", "one-row/cellfill", {"time": 0.01}),
    ("`cellfill impute` on 1,000 rows: 2 s", "command-small-impute/cellfill", {"time": 2}),
    ("`cellfill --help`: 0.3 s", "help/cellfill", {"time": 0.3}),
    ("20 draws: half of miceforest's time", "draws-20/cellfill", {"time": (0.5, "draws-20/miceforest")}),
    ("Error at 100,000 rows: 3% below that at 2,000", "mixed-100k/cellfill", {"error": (0.97, "mixed-2k/cellfill")}),
    (
        "Ten times the rows: at most tenfold",
        "tall-1m/cellfill",
        dict.fromkeys(("time", "memory"), (10, "tall-100k/cellfill")),
    ),
    *(
        (f"A {name} file several times a {CAP_MB:,} MB cap", f"stream-{name.lower()}/cellfill", {"memory": CAP_MB})
        for name in ("CSV", "Parquet")
    ),
]


def latest(path: Path) -> Rows:
    """The last row of each case."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {row["case"]: row for row in csv.DictReader(lines)}


def _figure(rows: Rows, case: str, what: str) -> float:
    row = rows.get(case, {})
    fields = {
        "time": row.get("seconds") or row.get("cpu_seconds"),
        "memory": row.get("peak_mb"),
        "error": row.get("error"),
    }
    return float(fields[what] or nan)


def _shown(rows: Rows, case: str, what: str) -> str:
    if isnan(value := _figure(rows, case, what)):
        return ""
    if what == "time":
        return f"{value * 1000:.3g} ms" if value < 0.1 else f"{value:.3g} s" if value < 100 else f"{value:,.0f} s"
    return f"{value:,.0f} MB" if what == "memory" else f"{value:.3f}"


def _verdicts(rows: Rows) -> Iterator[tuple[str, str, bool]]:
    for goal, case, limits in GOALS:
        others = [limit[1] for limit in limits.values() if isinstance(limit, tuple)]
        if absent := [name for name in (case, *others) if name not in rows or rows[name]["failure"]]:
            yield goal, f"`{absent[0]}` " + ("failed" if absent[0] in rows else "was not measured"), False
            continue
        said, met = [], True
        for what, limit in limits.items():
            against = f" against {_shown(rows, limit[1], what)}" if isinstance(limit, tuple) else ""
            said.append(f"{what} {_shown(rows, case, what)}{against}")
            ceiling = limit[0] * _figure(rows, limit[1], what) if isinstance(limit, tuple) else limit
            met &= _figure(rows, case, what) <= ceiling
        yield goal, "; ".join(said), met


def _calls(rows: Rows, kind: str) -> str:
    cases = {case: case.split("/")[0].split("-", 2)[1:] for case in rows if case.startswith(f"{kind}-")}
    sizes = {size: rows[case]["size"] for case, (size, _) in cases.items() if rows[case]["size"]}

    def cell(case: str) -> str:
        if case not in rows or rows[case]["failure"]:
            return "failed" if case in rows else "not measured"
        return f"{_shown(rows, case, 'time')}, {_shown(rows, case, 'memory')}"

    names = dict.fromkeys(name for _, name in cases.values())
    lines = [[name, *(cell(f"{kind}-{size}-{name}/cellfill") for size in sizes)] for name in names]
    return table([[kind.capitalize(), *sizes.values()], *lines]) if lines else ""


def section(path: Path = RUNS) -> str:
    if not (rows := latest(path)):
        return "## Speed\n\nNot measured: `python -m benchmarks.speed` makes the run file."
    machines, weights = (
        ", ".join(sorted({row[key] for row in rows.values()} - {""})) for key in ("machine", "weights")
    )
    method = f"""`python -m benchmarks.speed --boards BOARDS` measures each case in its own process, on one thread of
        {machines}; the weights' SHA-256 starts `{weights}`. Times are elapsed, after a warm-up on a tiny table, except
        on the boards, where they are processor time summed over fold 0 at the 10% rate (`board-tiny`: its three
        smallest tables). Commands are timed as whole processes. Memory is the process's peak, table included.
        On the boards the error is NRMSE. The other tables are generated, with holes at random: `mixed` is non-linear
        with counts and labels, and the rest are linear in ten factors. There, filling with the mean or mode scores
        about 1. On `wide`, the first 1,000 rows are scored and KNNImputer fills only those."""
    measured = [
        [
            case,
            row["size"],
            *(_shown(rows, case, what) for what in ("time", "memory", "error")),
            row["failure"] or row["note"],
        ]
        for case, row in sorted(rows.items())
        if not case.startswith(("function-", "command-"))
    ]
    grid = table([["Case", "Size", "Time", "Peak memory", "Error", "Note"], *measured])
    return join(
        "## Speed", prose(method), goals(*_verdicts(rows)), grid, _calls(rows, "command"), _calls(rows, "function")
    )
