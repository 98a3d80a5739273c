"""Make the run files behind the benchmarks page's sections on uncertainty. Every step resumes where it stopped."""

import argparse
from pathlib import Path

from benchmarks.plan import OURS, RIVALS, Boards
from benchmarks.uncertainty import cells, pooled

parser = argparse.ArgumentParser(prog="python -m benchmarks.uncertainty", description=__doc__)
steps = parser.add_subparsers(dest="step", required=True)
steps.add_parser("cells", help="all that depends on the shipped weights").add_argument("boards", type=Path)
steps.add_parser("rivals", help="the baselines' intervals").add_argument("boards", type=Path)
simulation = steps.add_parser("pooled", help="simulate studies and pool one method's draws; mice needs Rscript")
simulation.add_argument("method", choices=pooled.METHODS)
simulation.add_argument("--count", type=int, default=500, help="data sets for each model and mechanism")
simulation.add_argument("--models", nargs="+", choices=pooled.EFFECTS)
options = parser.parse_args()

if options.step == "pooled":
    pooled.measure(options.method, options.count, options.models)
elif options.step == "rivals":
    cells.intervals(cells.rival_quantiles, Boards(options.boards).runs("real", (20,), (0,)), RIVALS / "intervals.csv")
else:
    cells.intervals(cells.our_quantiles, Boards(options.boards).runs("real", (20,), (0,)), OURS / "intervals.csv")
    cells.groups(20, OURS / "groups.csv")
    cells.limits(Boards(options.boards).tables("real"), OURS / "limits.csv")
