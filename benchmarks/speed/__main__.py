"""Measure each case in a process of its own, on one thread (Linux only).

Cases already in the run file are skipped, except failures and cellfill's rows from other weights.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.plan import machine, weights_digest
from benchmarks.speed import RUNS
from benchmarks.speed.cases import CASES, Figures
from benchmarks.speed.section import latest

FIELDS = ["case", "size", "seconds", "cpu_seconds", "peak_mb", "error", "note", "failure", "weights", "machine"]
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS")


def measure(name: str, options: argparse.Namespace, folder: Path) -> Figures:
    python = options.hyperimpute if name.endswith("/hyperimpute") else sys.executable
    root = Path(__file__).parents[2]
    environment = os.environ | dict.fromkeys(THREADS, "1") | {"PYTHONPATH": f"{root}:{root / 'src'}"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    arguments = [python, "-m", "benchmarks.speed.cases", name, str(options.scale), str(options.boards)]
    done = subprocess.run(
        ["timeout", str(options.timeout), *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2][-200:]
        return {"failure": f"over {options.timeout} s" if done.returncode == 124 else last or f"exit {done.returncode}"}
    figures = json.loads((folder / "figures.json").read_text())
    return {key: float(f"{value:.5g}") if isinstance(value, float) else value for key, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="cases to run, such as 'tall-*' or '*/miceforest'")
    parser.add_argument("--list", action="store_true", help="name the cases that would run")
    parser.add_argument("--again", action="store_true", help="also run cases that are already measured")
    parser.add_argument("--boards", type=lambda text: Path(text).resolve(), help="the boards' folder, for 'board*'")
    parser.add_argument("--hyperimpute", type=os.path.abspath, help="the Python of HyperImpute's environment")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the tables, to try the benchmark out")
    parser.add_argument("--timeout", type=int, default=1800, help="seconds for one case")
    parser.add_argument("--out", type=Path, default=RUNS)
    options = parser.parse_args()
    if options.scale != 1 and options.out == RUNS:
        parser.error("--scale needs --out: the committed runs are full size")
    names = list(dict.fromkeys(name for pattern in options.patterns for name in CASES if fnmatchcase(name, pattern)))
    if not names:
        parser.error("no case matches; see --list")
    weights, earlier = weights_digest()[:12], {} if options.again else latest(options.out)
    with TemporaryDirectory(prefix="cellfill-speed-") as folder:
        for name in names:
            stamp = {"case": name, "weights": weights if "/cellfill" in name else "", "machine": machine()}
            if name in earlier and not earlier[name]["failure"] and stamp.items() <= earlier[name].items():
                continue
            if options.list:
                print(name)
            elif not (CASES[name].table or options.boards) or (
                name.endswith("/hyperimpute") and not options.hyperimpute
            ):
                print(name, "skipped: it needs --boards, and HyperImpute needs --hyperimpute")
            else:
                figures = measure(name, options, Path(folder))
                print(name, figures, flush=True)
                with options.out.open("a", newline="", encoding="utf-8") as file:
                    writer = csv.DictWriter(file, FIELDS, lineterminator="\n")
                    if not file.tell():
                        writer.writeheader()
                    writer.writerow(stamp | figures)


main()
