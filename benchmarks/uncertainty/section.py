"""The benchmarks page's sections on uncertainty, from the run files."""

from collections.abc import Callable

import polars as pl

from benchmarks.page.text import Unmeasured, extent, goals, join, load, prose, table
from benchmarks.plan import OURS, RIVALS
from cellfill.boards.runs import BOARD_MECHANISMS, KEYS

STUDY = ["model", "mechanism"]
NAMES = {"mice": "R mice", "cellfill-ungrouped": "cellfill, group not declared"}


def _read(name: str) -> pl.DataFrame:
    for folder in OURS, RIVALS:
        if (path := folder / f"{name}.csv").exists():
            return pl.read_csv(path)
    raise Unmeasured(name)


def _means(rows: pl.DataFrame, by: str, value: str) -> dict[str, float]:
    return dict(rows.group_by(by, maintain_order=True).agg(pl.col(value).mean()).iter_rows())


def intervals() -> str:
    rows = load("intervals")
    methods = ["cellfill", "BayesianRidge", "quantile forest"]
    rows = rows.filter(pl.len().over(KEYS) == len(methods))
    if rows.is_empty():
        raise Unmeasured("intervals")
    coverage, crps = (
        {each: _means(rows.filter(mechanism=each), "method", value) for each in BOARD_MECHANISMS}
        for value in ("coverage", "crps")
    )
    grid = [["Method", *(f"{value}, {each}" for value in ("Coverage", "CRPS") for each in BOARD_MECHANISMS)]]
    for name in methods:
        grid.append([name, *(f"{c[name]:.1%}" for c in coverage.values()), *(f"{c[name]:.3f}" for c in crps.values())])
    ours, gains = coverage["MCAR"]["cellfill"], {n: 1 - crps["MCAR"]["cellfill"] / crps["MCAR"][n] for n in methods[1:]}
    return join(
        prose(
            f"""Coverage of 90% intervals on the real board's columns of more than 20 values ({extent(rows)}). CRPS is
            in the column's standard deviations, from ten quantiles. The baselines predict from MICE's fills; the
            forest has 100 trees with leaves of five rows. `python -m benchmarks.uncertainty cells BOARDS` measures
            cellfill here and in the next section, and `rivals` in place of `cells` the baselines."""
        ),
        table(grid),
        goals(
            ("Coverage of 87-93% under MCAR", f"{ours:.1%}", 0.87 <= ours <= 0.93),
            *((f"CRPS 10% below {n} under MCAR", f"{gain:.1%} below", gain >= 0.1) for n, gain in gains.items()),
        ),
    )


def limits() -> str:
    rows = _read("limits")
    by_rate = {rate: _means(rows.filter(rate=rate), "method", "error") for rate in sorted(rows["rate"].unique())}
    mean = _means(rows, "method", "error")
    grid = [["Fill", *(f"Lowest {rate}%" for rate in by_rate), "Mean"]]
    grid += [[name, *(f"{each[name]:.3f}" for each in (*by_rate.values(), mean))] for name in mean]
    ratio, best = (
        mean["cellfill"] / mean["MICE"],
        min(v for name, v in mean.items() if name not in ("cellfill", "MICE")),
    )
    return join(
        prose(
            f"""In {rows["table"].n_unique()} real-board tables, up to three random never-negative columns of more than
            20 values lose their lowest values, declared with `Column(below="smallest")`. Errors are root mean squares
            in the column's standard deviations."""
        ),
        table(grid),
        goals(
            ("At most half of MICE's error", f"{ratio:.2f} of it", ratio <= 0.5),
            ("Below every substitution", f"{mean['cellfill'] / best:.2f} of the best", mean["cellfill"] < best),
        ),
    )


def _summary(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each study and method. Its width is relative to cellfill's on the same data sets."""
    ours = rows.filter(method="cellfill").select(*STUDY, "number", "term", our_margin="margin")
    error = pl.col("error")
    terms = rows.join(ours, [*STUDY, "number", "term"]).group_by(*STUDY, "method", "term")
    terms = terms.agg(
        sets=pl.len(),
        coverage=(error.abs() <= pl.col("margin")).mean(),
        bias=error.mean().abs() / pl.col("std_error").mean(),
        width=pl.col("margin").mean() / pl.col("our_margin").mean(),
    )
    summary = terms.group_by(*STUDY, "method").agg(
        pl.max("sets", "bias"), pl.mean("width"), low=pl.min("coverage"), high=pl.max("coverage")
    )
    return summary.sort(*STUDY, "method", descending=[False, True, False])


def _studies(summary: pl.DataFrame) -> str:
    grid = [["Model", "Holes", "Method", "Data sets", "Coverage", "Largest bias", "Width"]]
    for row in summary.iter_rows(named=True):
        figures = "{sets} {low:.1%}-{high:.1%} {bias:.2f} {width:.2f}".format(**row).split()
        grid.append([row["model"], row["mechanism"], NAMES.get(row["method"], row["method"]), *figures])
    return table(grid)


def pooled() -> str:
    summary = _summary(_read("pooled").filter(pl.col("model") != "clustered"))
    ours, mice = summary.filter(method="cellfill"), summary.filter(method="mice", model="linear")
    if mice.is_empty():
        raise Unmeasured("mice")
    low, high, bias, width = ours["low"].min(), ours["high"].max(), ours["bias"].max(), 1 / mice["width"].min()
    return join(
        prose(
            """Each data set has 300 rows, three correlated normal predictors and an R² of 0.4 (on the latent scale
            in the logistic model). Each predictor has 30% holes, at random (MCAR) or more often where the outcome is
            high (MAR). Ten tables are drawn and pooled. Coverage is that of 95% intervals, from the worst-covered
            slope to the best. Bias is in standard errors, and width is relative to cellfill's on the same data sets.
            The interaction is declared to cellfill as derived; for the others the product is computed after the
            draws. R mice 3.19 runs at its defaults, and miceforest 6.0.5 for three sweeps. The slower methods ran on
            fewer data sets, so their figures are rougher: over n data sets a coverage has a standard error of
            22 / √n points, and a bias of 1 / √n. `python -m benchmarks.uncertainty pooled METHOD --count N` makes
            the rows."""
        ),
        _studies(summary),
        goals(
            ("At least 500 data sets for each study", str(ours["sets"].min()), ours["sets"].min() >= 500),
            ("Coverage of 92-98% for every slope", f"{low:.1%}-{high:.1%}", low >= 0.92 and high <= 0.98),
            ("Bias under a third of a standard error", f"at most {bias:.2f}", bias < 1 / 3),
            ("Linear model: at most 1.15 times as wide as R mice", f"at most {width:.2f}", width <= 1.15),
        ),
    )


def clustered() -> str:
    return join(
        prose(
            """Sixty patients have five visits each. The outcome has a random intercept, one predictor that varies
            between visits and one that does not. It has 30% holes, at random (MCAR) or more often where the first
            predictor is high (MAR). The columns are those of the previous table."""
        ),
        _studies(_summary(_read("pooled").filter(model="clustered"))),
    )


def group_fills() -> str:
    rows = _read("groups")
    error = _means(rows, "kind", "error")
    return prose(
        f"""Over {rows.select("mechanism", "number").n_unique()} of the random-intercept data sets, the fills' root
        mean square error is {error["group"]:.3f} with the patient declared as a group, {error["category"]:.3f} with it
        as a plain category, and {error["id"]:.3f} without it. The noise within a patient is 0.6."""
    )


PARTS: dict[str, Callable[[], str]] = {
    "Intervals": intervals,
    "Detection limits": limits,
    "Pooled inference": pooled,
    "Pooled inference with repeated measures": clustered,
    "Fills with repeated measures": group_fills,
}


def section() -> str:
    parts = ["## Uncertainty"]
    for title, part in PARTS.items():
        try:
            parts += [f"### {title}", part()]
        except Unmeasured as absent:
            parts += [f"### {title}", f"Not measured: the run files have no rows for {absent}."]
    return join(*parts)
