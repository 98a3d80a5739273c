"""What each part of the method adds."""

import polars as pl

from benchmarks.page.text import change, direction, extent, goals, join, load, methods_in, prose, shared, table
from cellfill.boards.paired import difference, pair
from cellfill.boards.runs import BOARD_MECHANISMS, KEYS
from cellfill.boards.summary import scores

ARMS = {
    "mean": "Column mean",
    "ridge": "Ridge chain alone",
    "gate-alone": "Paper's gate without the in-context learner",
    "chain": "Paper's in-context chain without the gate",
    "chain-one-sweep": "Paper's in-context chain, one sweep",
    "chain-mode": "Paper's in-context chain, mode",
    "cellfill-paper": "Paper recipe",
    "no-network": "Default with the closed-form inputs but no network",
    "no-gate": "Default without the gate",
    "cellfill-mar": 'Default, `mechanism="mar"`',
    "cellfill-valid": 'Default, `fill="valid"`',
    "cellfill": "Default",
}
CONTRASTS = {
    "Adding the network to the default": ("cellfill", "no-network"),
    "Adding the in-context learner to the paper's gate": ("cellfill-paper", "gate-alone"),
    "The paper recipe instead of the ridge chain": ("cellfill-paper", "ridge"),
    "The default instead of the paper recipe": ("cellfill", "cellfill-paper"),
    "Adding the gate to the paper's chain": ("cellfill-paper", "chain"),
    "Adding the gate to the default": ("cellfill", "no-gate"),
    'Reading the holes, instead of `mechanism="mar"`': ("cellfill", "cellfill-mar"),
    "Three sweeps instead of one": ("chain", "chain-one-sweep"),
    "The mode instead of the expected value": ("chain-mode", "chain"),
    '`fill="valid"` instead of `fill="mean"`': ("cellfill-valid", "cellfill"),
}


def section() -> str:
    rows = load("ablation", "real")
    network = shared(rows, ["cellfill", "no-network"])
    arms = shared(rows, [name for name in ARMS if name in methods_in(rows)])
    contrasts = [["Change in NRMSE from", *BOARD_MECHANISMS]] + [
        [title, *(change(difference(pair(arms.filter(mechanism=name), *two))) for name in BOARD_MECHANISMS)]
        for title, two in CONTRASTS.items()
        if set(two) <= set(methods_in(arms))
    ]
    verdicts = []
    for name in BOARD_MECHANISMS:
        gap = difference(pair(network.filter(mechanism=name), "cellfill", "no-network"))
        effect = direction(gap, "lowers the error", "raises the error", "makes no clear difference")
        verdicts.append(
            f"- Under {name} it {effect}: {change(gap)}, with a lower error on {gap.lower} of {gap.tables} tables."
        )
    removal = difference(pair(network.filter(pl.col("mechanism") != "MNAR"), "no-network", "cellfill"))
    earned = removal.relative >= 0.03 and removal.interval[0] > 0
    return join(
        prose(f"""The real board, {extent(arms)}. *r* is the correlation between filled and true deviations from the
            known mean, in standard units, over a run's holes."""),
        table(scores(arms.with_columns(pl.col("method").replace(ARMS)), ["mae", "r"])),
        table(contrasts),
        f"**What the network adds** to its closed-form inputs ({extent(network)}):",
        "\n".join(verdicts),
        goals(
            ("Under MCAR and MAR, removing the network raises the error by 3%, clear of zero", change(removal), earned)
        ),
        agreement(load("ablation").filter(method="cellfill")),
    )


def agreement(harness: pl.DataFrame) -> str:
    """Rows from the boards' own scorer have no digest."""
    both = harness.join(load("real").filter(pl.col("digest").is_null()), ["method", *KEYS])
    if both.is_empty():
        return ""
    worst = (both["nrmse"] - both["nrmse_right"]).abs().max()
    return prose(f"""The default's rows on the two boards come from the boards' own scorer. On the {len(both)} runs that
        this harness made again, the largest difference in NRMSE is {worst:.1g}.""")
