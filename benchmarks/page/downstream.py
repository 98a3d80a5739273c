"""How well a model predicts after each way of handling holes."""

import polars as pl

from benchmarks.page.text import direction, extent, goals, join, load, methods_in, offset, prose, shared, table
from cellfill.boards.paired import difference, pair
from cellfill.boards.runs import BOARD_MECHANISMS
from cellfill.boards.summary import number

DIRECT, TREES = "native | cellfill.Classifier", "native | boosted trees"
WITH, WITHOUT = "pre-trained with holes", "pre-trained without holes"


def aucs(rows: pl.DataFrame, method: str, mechanisms: tuple[str, ...]) -> list[str]:
    return [number(rows.filter(method=method, mechanism=name)["auc"].mean()) for name in mechanisms]


def after_filling() -> str:
    rows = load("downstream")
    rows = shared(rows, list(dict.fromkeys([*methods_in(rows), DIRECT, TREES])))
    grid = [["Model", "Holes handled by", *BOARD_MECHANISMS, "Gain over the mean fill, all mechanisms"]]
    better = []
    for method in sorted(methods_in(rows), key=lambda name: name.split(" | ")[1]):
        handling, model = method.split(" | ")
        gain = "-"
        if handling != "mean" and method != DIRECT:
            gap = difference(pair(rows, method, f"mean | {model}", "auc"))
            gain = offset(gap)
            better += [f"{handling} for {model}"] if gap.interval[0] > 0 else []
        grid.append([model, handling, *aucs(rows, method, BOARD_MECHANISMS), gain])
    gaps = {name: difference(pair(rows.filter(mechanism=name), DIRECT, TREES, "auc")) for name in BOARD_MECHANISMS}
    return join(
        prose(f"""ROC AUC for the real board's `target` (higher is better; {extent(rows)}). Training and test rows both
            have holes, and no imputer sees the label. The models are scikit-learn's `LogisticRegression` on
            standardised columns and `HistGradientBoostingClassifier`, at their defaults. The missing category is one
            more code in columns of up to ten whole values, which suits trees more than a linear model."""),
        table(grid),
        prose(f"Clearly better than the mean fill, with an interval above zero: {'; '.join(better) or 'none'}."),
        goals(
            *(
                (f"`Classifier` matches boosted trees under {name}", offset(gap), gap.mean >= 0)
                for name, gap in gaps.items()
            )
        ),
    )


def pretraining() -> str:
    rows = shared(load("pretraining"), [WITHOUT, WITH])
    mechanisms = ("none", *BOARD_MECHANISMS)
    gaps = {name: difference(pair(rows.filter(mechanism=name), WITH, WITHOUT, "auc")) for name in mechanisms}
    effects = [
        f"{direction(gaps[name], 'hurts', 'helps', 'makes no clear difference')} under {name}"
        for name in BOARD_MECHANISMS
    ]
    return join(
        prose(f"""Two small in-context classifiers (`benchmarks/holes_in_pretraining.py`) get the same start, synthetic
            tables and steps. One sees only complete tables, and is given mean-filled inputs at test time. The other
            has a channel that marks holes, and holes in its prior. The figures are ROC AUC for the real board's
            `target` ({extent(rows.filter(pl.col("rate") > 0))})."""),
        table(
            [
                ["Network", "No holes", *BOARD_MECHANISMS],
                ["Mean-filled inputs", *aucs(rows, WITHOUT, mechanisms)],
                ["Missing channel, holes in the prior", *aucs(rows, WITH, mechanisms)],
                ["Difference", *map(offset, gaps.values())],
            ]
        ),
        prose(f"""Pre-training with holes {effects[0]}, {effects[1]} and {effects[2]}. This is one training run of each
            small network: the intervals cover the choice of tables, not of seeds, and a large model may differ."""),
    )
