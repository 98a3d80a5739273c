"""Draw paired differences between methods."""

from collections.abc import Sequence

import polars as pl
from matplotlib.figure import Figure

from cellfill.boards.paired import difference, means, pair
from cellfill.boards.summary import mechanisms_in


def plot_differences(rows: pl.DataFrame, first: str, others: Sequence[str]) -> Figure:
    """One panel a mechanism: a dot for each table, and the mean difference with its 95% interval."""
    mechanisms = mechanisms_in(rows)
    figure = Figure(figsize=(1.5 + 2.8 * len(mechanisms), 1.3 + 0.4 * len(others)), layout="constrained")
    panels = figure.subplots(1, len(mechanisms), sharey=True, squeeze=False)[0]
    for panel, mechanism in zip(panels, mechanisms, strict=True):
        panel.axvline(0, color="0.3", linewidth=0.8)
        for height, other in enumerate(others):
            pairs = pair(rows.filter(mechanism=mechanism), first, other)
            tables, gap = means(pairs, "table"), difference(pairs)
            panel.plot(tables["first"] - tables["second"], [height] * len(tables), ".", color="0.6", alpha=0.6)
            panel.plot(gap.interval, [height] * 2, color="C0", linewidth=2.5)
            panel.plot(gap.mean, height, "o", color="C0")
        panel.set_title(mechanism)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(others)), others)
    panels[0].set_ylim(len(others) - 0.5, -0.5)
    figure.supxlabel(f"NRMSE of {first} minus the other's (left of zero: {first} is better)", fontsize="medium")
    return figure
