"""The `Report`: plain data on how a table was understood and how far its fills can be trusted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cellfill.table.cells import FAMILIES, from_number
from cellfill.table.column import Column
from cellfill.table.detection import detect_relations
from cellfill.table.fields import Field
from cellfill.table.frames import spell, wrap
from cellfill.table.midnights import DAY
from cellfill.table.notes import Event, explain
from cellfill.table.schema import Batch, Limits, Schema

if TYPE_CHECKING:
    from cellfill.estimators.filler import Filler

_PATTERNS, _BANDS, _BINS, _PLOTTED_ROWS = 10, 100, 20, 2000
_UNITS = (("days", DAY), ("hours", 3600.0), ("minutes", 60.0), ("seconds", 1.0))


@dataclass(frozen=True)
class Histogram:
    """Counts from a sample of the observed cells and a sample of the fills; compare them as shares."""

    bins: list[str]
    observed: list[int]
    filled: list[int]


@dataclass(frozen=True)
class ColumnReport:
    name: str
    kind: str
    holes: int  # those that are not applicable included
    not_applicable: int
    filled: bool
    verdict: str
    method: str = ""
    metric: str = ""  # "RMSE" or "error rate", on known cells that were hidden
    error: float | None = None
    baseline_error: float | None = None  # the mean's, or the mode's
    unit: str = ""  # of the errors, if not the column's own
    gain: float | None = None  # 1 - error / baseline_error
    shift: str | None = None  # "high" or "low", if the holes seem to hide such values
    scores: dict[str, float] = field(default_factory=dict)  # by candidate: RMSE, or the root of Brier's score
    histogram: Histogram | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Pattern:
    """A set of columns that are holes together."""

    columns: tuple[str, ...]
    rows: int


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """`report["age"]` is a `ColumnReport`, and `pandas.DataFrame(report.records())` has one row for each."""

    rows: int
    columns: dict[str, ColumnReport]
    events: list[Event]
    patterns: list[Pattern]
    hole_map: np.ndarray  # bands of rows x columns: the share of holes
    recipe: str = ""
    scores: dict[str, float] = field(default_factory=dict)  # each candidate's error, where the mean's is about 1

    def __getitem__(self, name: Any) -> ColumnReport:
        return self.columns[spell(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def records(self) -> list[dict[str, Any]]:
        nested = ("scores", "histogram")
        return [{k: v for k, v in vars(column).items() if k not in nested} for column in self.columns.values()]

    def __repr__(self) -> str:
        lines = [f"{c.name} ({c.kind}, {c.holes:,} of {self.rows:,} empty): {c.verdict}" for c in self.columns.values()]
        return "\n".join([*lines, *(f"- {e.column + ': ' if e.column else ''}{e.message}" for e in self.events)])

    def _repr_html_(self) -> str:
        from cellfill.report.page import embed

        return embed(self)


def describe(
    table: Any,
    columns: Mapping[Any, Column] | None = None,
    target: Any = None,
    not_applicable: str = "detect",
    limits: Limits | None = None,
) -> Report:
    """How a table is understood, without fitting a model."""
    schema, batch = Schema.fit(wrap(table), columns or {}, target, not_applicable == "detect", limits)
    return _described(schema, batch, explain(schema, batch, detect_relations(batch.values, schema.fields)))


def fitted_report(filler: "Filler") -> Report:
    schema, support, choices = filler.schema, filler.support, filler.gate.choices
    events = explain(schema, support, filler.relations)
    events += [
        Event(None if e.column is None else schema.names[e.column], "gate", e.message) for e in filler.gate.events
    ]
    report = _described(schema, support, events)
    fills = filler.fills(support[_spread(np.flatnonzero((support.holes & schema.fillable).any(axis=1)))])
    shown = support.values[_spread(np.arange(report.rows))]
    for j, each in enumerate(schema.fields):
        if not each.fill:
            continue
        column = _judged(report[each.name], each, choices["winner"], choices["columns"].get(str(j)))
        if each.kind == "derived":
            column = replace(column, method="formula", verdict="Computed from its formula.")
        if limited := support.limited(j):
            which = "Fills lie" if limited == column.holes else f"{limited:,} of its holes lie"
            column = replace(column, verdict=f"{column.verdict} {which} beyond its detection limit.")
        if column.not_applicable == column.holes > 0:
            column = replace(column, verdict="Not filled: its holes are not applicable.")
        elif (shift := filler.shifts.get(j)) and not limited == column.holes > 0:
            side = "high" if shift.high >= shift.low else "low"
            note = (
                f"Its holes seem to hide {side} values, so its fills are shifted {'up' if side == 'high' else 'down'}"
            )
            column = replace(column, shift=side, verdict=f"{column.verdict} {note}; hidden cells cannot confirm this.")
            events.append(Event(each.name, "shift", f"{note}. This rests on the pattern of holes alone."))
        histogram = _histogram(each, shown[:, j], fills[j][1] if j in fills else np.empty(0))
        report.columns[each.name] = replace(column, histogram=histogram)
    recipe = filler.settings.recipe
    return replace(report, recipe=recipe if isinstance(recipe, str) else "custom", scores=choices["scores"])


def _described(schema: Schema, batch: Batch, events: list[Event]) -> Report:
    holes, skipped, columns = batch.holes, schema.inapplicable(batch.values), {}
    for j, (each, count) in enumerate(zip(schema.fields, holes.sum(axis=0).tolist(), strict=True)):
        inapplicable = int((skipped[j] & holes[:, j]).sum()) if j in skipped else 0
        verdict = "" if each.fill else f"Not filled: {_why_unfilled(schema, j)}."
        columns[each.name] = ColumnReport(each.name, each.kind, count, inapplicable, each.fill, verdict)
    packed = np.packbits(holes, axis=1)
    _, first, counts = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_counts=True)
    patterns = [
        Pattern(tuple(schema.names[j] for j in np.flatnonzero(holes[first[i]])), int(counts[i]))
        for i in np.argsort(-counts, kind="stable")[:_PATTERNS]
    ]
    bands = np.array([band.mean(axis=0) for band in np.array_split(holes, min(_BANDS, len(holes)))])
    return Report(len(holes), columns, events, patterns, bands)


def _why_unfilled(schema: Schema, j: int) -> str:
    if j == schema.target:
        return "it is the target"
    kind = schema.fields[j].kind
    return schema.fields[j].reason or (f"it is declared as {kind}" if schema.column(j).fill else "as declared")


def _judged(column: ColumnReport, of: Field, winner: str, trial: dict[str, Any] | None) -> ColumnReport:
    """Add what the gate's hidden cells showed."""
    if not trial:
        return replace(column, method=winner, verdict="Not checked: none of its known cells were hidden.")
    errors, scale, unit = trial["errors"], 1.0, "levels" if of.kind == "ordered" else ""
    if FAMILIES[of.storage] in ("dates", "times", "durations"):
        unit, scale = next((each for each in _UNITS if each[1] <= errors["mean"]), _UNITS[-1])
    if of.levels:
        error, baseline = (1 - trial["accuracy"][name] for name in ("gated", "mean"))
        rival, figures = "the commonest label", f"wrong {error:.0%} of the time against {baseline:.0%}"
    else:
        error, baseline = errors["gated"] / scale, errors["mean"] / scale
        rival, figures = (
            "the mean",
            f"typically off by {f'{_figure(error)} {unit}'.strip()} against {_figure(baseline)}",
        )
    gain = 1 - error / baseline if baseline and trial["varied"] else 0.0
    # The gate tunes on these same cells, so a column of noise shows a small gain by chance.
    real = errors["gated"] ** 2 < errors["mean"] ** 2 * (1 - 4 / trial["cells"])
    if trial["cells"] < 8:
        verdict = f"Hardly checked: only {trial['cells']} of its cells could be hidden; {figures} for {rival}."
    elif not trial["varied"]:
        verdict = "Constant, or nearly: every hidden cell held the same value."
    elif gain < 0.05 or not real:
        verdict = f"Cannot be predicted from the other columns: {figures} for {rival}."
    else:
        verdict = f"{'Good' if gain >= 0.5 else 'Fair' if gain >= 0.2 else 'Weak'}: {figures} for {rival}."
    return replace(
        column,
        verdict=verdict,
        method=winner if trial["alpha"] else "mean",
        metric="error rate" if of.levels else "RMSE",
        error=error,
        baseline_error=baseline,
        unit=unit,
        gain=gain,
        scores={name: score / scale for name, score in errors.items() if name != "gated"},
    )


def _histogram(of: Field, observed: np.ndarray, filled: np.ndarray) -> Histogram | None:
    observed = observed[np.isfinite(observed)]
    both = np.concatenate([observed, filled])
    distinct, counts = np.unique(both, return_counts=True)
    if not len(both):
        return None
    if of.labels or len(distinct) <= _BINS // 2:
        shown = np.sort(distinct[np.argsort(-counts, kind="stable")[:_BINS]])
        tallies = [(side[:, None] == shown).sum(axis=0) for side in (observed, filled)]
    else:
        low, high = both.min(), both.max()
        width = of.step * np.ceil(((high - low) / of.step + 1) / _BINS) if of.step else (high - low) / _BINS
        places = [np.minimum((side - low) / width + 1e-9, _BINS - 1).astype(int) for side in (observed, filled)]
        shown = low + width * np.arange(max(place.max(initial=0) for place in places) + 1)
        tallies = [np.bincount(place, minlength=len(shown)) for place in places]
    return Histogram([_spelled(of, value) for value in shown.tolist()], tallies[0].tolist(), tallies[1].tolist())


def _spelled(of: Field, value: float) -> str:
    if of.labels:
        return str(of.labels[int(value)])
    if FAMILIES[of.storage] == "numbers":
        return f"{value:.4g}" if abs(value) < 1000 else _figure(value)
    return str(from_number(value, of.storage)).removesuffix(" 00:00:00")


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def _spread(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _PLOTTED_ROWS + 1]
