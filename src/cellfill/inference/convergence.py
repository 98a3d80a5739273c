"""The list of drawn tables, with the record of how their chains settled."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

MAX_PLOTTED = 12


class Draws(list):
    """Completed tables. `traces[column]` is tables x sweeps x (mean, standard deviation) of the column's draws."""

    def __init__(self, tables: Iterable[Any] = (), traces: Mapping[Any, np.ndarray] | None = None) -> None:
        super().__init__(tables)
        self.traces = dict(traces or {})

    def plot_convergence(self, columns: Sequence[Hashable] | None = None) -> Any:
        """A Matplotlib figure with a line for each table. Settled lines cross freely and have no trend.

        By default it shows the twelve columns with the most holes.
        """
        try:
            from matplotlib.figure import Figure
        except ImportError as error:
            raise ImportError("The convergence plot needs Matplotlib: pip install matplotlib") from error

        names = list(self.traces)[-MAX_PLOTTED:] if columns is None else list(columns)
        if not names or not set(names) <= set(self.traces):
            raise ValueError(f"Only columns with drawn holes can be plotted: {list(self.traces)}.")
        figure = Figure(figsize=(9, 0.6 + 1.7 * len(names)), layout="constrained")
        for name, pair in zip(names, figure.subplots(len(names), 2, sharex=True, squeeze=False), strict=True):
            for axes, lines, title in zip(pair, self.traces[name].T, ("mean", "standard deviation"), strict=True):
                axes.plot(np.arange(1, len(lines) + 1), lines, linewidth=0.8)
                axes.set_title(f"{name}: {title} of the draws", fontsize="medium", parse_math=False)
        figure.supxlabel("sweep", fontsize="medium")
        return figure
