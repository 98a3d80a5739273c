"""Time, peak memory and error of cellfill beside its peers: `python -m benchmarks.speed --help`."""

from pathlib import Path

RUNS = Path(__file__).parent / "runs.csv"
