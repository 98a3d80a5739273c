"""What was learned about one column: its kind, and which values it can hold."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from cellfill.table.cells import FAMILIES, Cells, as_number, from_number
from cellfill.table.column import Column
from cellfill.table.midnights import DAY, all_midnights, to_midnights

MAX_LEVELS = 2_000

_FEW_VALUES = 12
_HUGE = 1e100  # a number beyond this is a marker, such as the largest float, and is read as an infinity
_PASS_THROUGH = ("id", "text", "other", "empty")
_DECIMAL_STEPS = tuple(10.0**-digits for digits in range(7))
_TIME_STEPS = (DAY, 3600.0, 60.0, 1.0, 1e-3, 1e-6)
_CALENDAR = as_number(datetime(1, 1, 2)), as_number(datetime(9999, 12, 30))
_NANOSECOND_CALENDAR = as_number(datetime(1677, 9, 21, 0, 13)), as_number(datetime(2262, 4, 11, 23, 47))
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|ssn|mrn|seqn)($|[\W_])|^(patient|subject|participant)$)|[a-z]I[Dd]$")
_NUMERAL = re.compile(r"\s*[-+]?\d*[.,]?\d+\s*")
_DATE = re.compile(r"\s*(\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}\b|\d\d?:\d\d).*")
_SERIAL_NAME = re.compile(r"(?i)^(index|rownames|unnamed: 0|)$|[\W_](number|no|nr|key|code)\W*$")


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    storage: str
    fill: bool = True
    predictor: bool = True
    labels: tuple[Any, ...] = ()  # a cell is coded as its position here
    step: float = 0.0  # valid values are `origin` plus whole steps; 0 allows any value
    origin: float = 0.0
    floor: float = -np.inf  # valid values lie between these
    ceiling: float = np.inf
    reason: str = ""  # why the kind is not what the dtype suggests
    repeats: bool = False  # an ID that may mark a group
    values: tuple[float, ...] = ()  # all that a scale, a code or a set of doses takes, in order
    smallest: float = 0.0  # of a column that is always positive
    zone: str = ""  # whose midnights are the valid values, in place of a grid

    @property
    def levels(self) -> int:
        """The number of labels for a learner, which takes ordered labels as numbers."""
        return 0 if self.kind == "ordered" else len(self.labels)

    @property
    def modelled(self) -> bool:
        return self.kind not in _PASS_THROUGH

    def encode(self, cells: Cells) -> np.ndarray:
        """The column of the matrix. A label that was not seen at fit is NaN."""
        if self.labels and cells.labels is not None:
            code = dict(zip(self.labels, range(len(self.labels)), strict=True))
            codes = np.array([*(code.get(label, np.nan) for label in cells.labels), np.nan])
            return codes[np.where(np.isnan(cells.values), -1, cells.values).astype(int)]
        huge = abs(cells.values) > _HUGE
        return np.where(huge, np.copysign(np.inf, cells.values), cells.values) if huge.any() else cells.values

    def accepts(self, storage: str) -> bool:
        """Whether a column stored this way can hold this field's values."""
        if self.labels and not isinstance(self.labels[0], str):
            return FAMILIES[storage] in ("labels", "numbers")
        return FAMILIES[storage] == FAMILIES[self.storage]

    def decode(self, values: np.ndarray, storage: str) -> np.ndarray | list[Any]:
        if self.labels:
            return [self.labels[code] for code in values.astype(int).tolist()]
        if storage == "float":
            return values
        if storage == "integer":
            return list(map(round, values.tolist()))
        if storage == "boolean":
            return (values > 0.5).tolist()
        return [from_number(value, storage) for value in values.tolist()]

    def snap(self, values: np.ndarray, step: float | np.ndarray, how: Any = np.rint) -> np.ndarray:
        """Move `values` onto the grid. Dividing by a whole number gives exactly the float that 0.3 is typed as."""
        if self.zone:
            return to_midnights(values, self.zone, how)
        steps = how(np.round((values - self.origin) / step, 6)) + 0.0  # no negative zero
        return self.origin + np.where(step < 1, steps / np.maximum(np.rint(1 / step), 1), steps * step)

    def familiar(self, guess: np.ndarray, how: Any = np.rint) -> np.ndarray:
        """Move predictions onto the column's few values, or else off zero if it is always positive."""
        if self.values:
            ranks = np.arange(len(self.values))
            return np.interp(how(np.interp(guess, self.values, ranks)), ranks, self.values)
        return np.where(guess <= self.step / 2, self.smallest, guess) if self.smallest and how is np.rint else guess


def infer(name: str, cells: Cells, declared: Column) -> Field:
    """Understand one column from its cells and what the user declared."""
    observed = cells.values[abs(cells.values) <= _HUGE]
    field = Field(name, declared.kind or "other", cells.storage, declared.fill, declared.predictor)
    if declared.kind in ("id", "text"):
        field = replace(field, predictor=False)
    elif not len(observed):
        empty = replace(field, kind="empty", predictor=False, reason="it has no values to learn from")
        field = replace(field, storage="float", predictor=False) if declared.derived else empty
    elif cells.storage == "other":
        field = replace(field, kind="other", predictor=False, reason="its values are not numbers, labels or dates")
    elif cells.labels is not None and declared.kind not in ("number", "integer", "derived"):
        field = _labelled(field, cells.labels, observed.astype(int), len(cells.values) - len(observed), declared)
    elif cells.labels is None and declared.kind not in ("category", "ordered", "group"):
        field = _numeric(field, observed, declared)
        if cells.zone not in ("", "UTC") and field.step >= 60 and all_midnights(observed, cells.zone):
            field = replace(field, step=DAY, zone=cells.zone)
    else:
        raise ValueError(f"Column {name!r} holds {FAMILIES[cells.storage]}, so its kind cannot be {declared.kind!r}.")
    if field.kind == "id" and _ID_NAME.search(name):
        field = replace(field, repeats=len(np.unique(observed)) <= len(observed) / 1.5)
    return replace(field, fill=False) if field.kind in (*_PASS_THROUGH, "group") else field


def _numeric(field: Field, observed: np.ndarray, declared: Column) -> Field:
    low, high = float(observed.min()), float(observed.max())
    floor, ceiling = 0.0 if low >= 0 else -np.inf, 0.0 if high <= 0 and low < 0 else np.inf
    if FAMILIES[field.storage] != "numbers":
        dated = FAMILIES[field.storage] == "dates"
        origin = float(np.floor(low)) if dated else 0.0  # so that midnight in any time zone is on the grid
        step = _step(observed - origin, _TIME_STEPS) or _TIME_STEPS[-1]
        calendar = _NANOSECOND_CALENDAR  # where it will do, since the dtype may hold no more
        calendar = calendar if calendar[0] - 60 < low and high < calendar[1] + 60 else _CALENDAR
        floor, ceiling = calendar if dated else (0.0, DAY - step) if field.storage == "time" else (floor, ceiling)
        kind = declared.kind or ("datetime" if field.storage == "instant" else field.storage)
        return replace(field, kind=kind, step=step, origin=origin, floor=floor, ceiling=ceiling)
    step = 1.0 if declared.kind == "integer" else _step(observed, _DECIMAL_STEPS)
    unstated = {declared.kind, declared.min, declared.max, declared.below, declared.above} == {None}
    if step == 1 and unstated and (reason := _numeric_id(field.name, observed)):
        return replace(field, kind="id", predictor=False, reason=reason)
    if declared.kind == "number" and field.storage == "float":
        step = 0.0
    if step == 1 and (low, high) == (0, 1):
        ceiling = 1.0
    elif unstated:
        field = replace(field, values=_few_values(observed), smallest=max(low, 0.0))
    floor, ceiling = floor if declared.min is None else -np.inf, ceiling if declared.max is None else np.inf
    kind = declared.kind or ("integer" if step == 1 else "number")
    return replace(field, kind=kind, step=step, floor=floor, ceiling=ceiling)


def _few_values(observed: np.ndarray) -> tuple[float, ...]:
    """The distinct values, if they are few and repeat so often that a hole hardly hides another."""
    if len(np.unique(observed[:100])) > _FEW_VALUES:
        return ()
    values, counts = np.unique(observed, return_counts=True)
    few = 2 <= len(values) <= min(_FEW_VALUES, len(observed) / 5) and (counts == 1).sum() <= len(observed) / 50
    return tuple(values.tolist()) if few else ()


def _step(observed: np.ndarray, steps: tuple[float, ...]) -> float:
    """The first of `steps` that divides every value, to the precision of float32; 0 if none does."""

    def divides(values: np.ndarray, step: Any) -> Any:
        counts = values / step
        return (abs(counts - np.rint(counts)) <= np.minimum(abs(counts) * 2e-7, 0.01)).all(axis=-1)

    with np.errstate(over="ignore", invalid="ignore"):
        likely = np.compress(divides(observed[:16], np.array(steps)[:, None]), steps)
        return next((float(step) for step in likely if divides(observed, step)), 0.0)


def _numeric_id(name: str, observed: np.ndarray) -> str:
    if _ID_NAME.search(name) and np.ptp(observed) > 1:
        return "it is named like an ID"
    if _SERIAL_NAME.search(name) and len(np.unique(observed)) == len(observed) >= 20:
        return "it is named like a serial number and never repeats"
    return ""


def _labelled(field: Field, labels: list[Any], codes: np.ndarray, holes: int, declared: Column) -> Field:
    counts = np.bincount(codes, minlength=len(labels))
    seen = [label for label, count in zip(labels, counts.tolist(), strict=True) if count]
    kind = declared.kind or (field.storage if field.storage in ("boolean", "ordered") else "category")
    if declared.kind is None and field.storage in ("string", "category"):
        unique = [label for label, count in zip(labels, counts.tolist(), strict=True) if count == 1]
        if found := _text_or_id(field, len(codes), holes, len(seen), unique):
            return replace(field, kind=found[0], predictor=False, reason=found[1])
    if len(seen) > MAX_LEVELS and kind == "category":
        raise ValueError(
            f"Column {field.name!r} has {len(seen):,} labels; the limit for a category is {MAX_LEVELS:,}. Merge its "
            'rare labels, or declare it with kind="id" or kind="group".'
        )
    if declared.order is not None:
        if strays := set(seen) - set(declared.order):
            raise ValueError(f"Column {field.name!r} holds {strays.pop()!r}, which its declared order lacks.")
        labels = list(declared.order)
    elif kind == "ordered" and field.storage in ("string", "category"):
        raise ValueError(f"Column {field.name!r} is declared ordered. List its labels, lowest first, with order=.")
    elif field.storage != "ordered":
        labels = [False, True] if kind == "boolean" else sorted(seen, key=lambda label: (isinstance(label, str), label))
    return replace(field, kind=kind, labels=tuple(labels), step=1.0, floor=0.0, ceiling=len(labels) - 1.0)


def _text_or_id(field: Field, cells: int, holes: int, levels: int, unique: list[Any]) -> tuple[str, str] | None:
    """The share of cells whose label occurs once is the chance that a hole hides a label never seen."""
    unseen = len(unique) / cells
    if field.storage == "string" and unseen > 0.2 and np.mean([len(str(x).split()) for x in unique[:200]]) >= 4:
        return "text", "it holds sentences"
    if _ID_NAME.search(field.name) and levels > 2:
        return "id", "it is named like an ID"
    if field.storage == "string" and unseen > 0.5 and cells >= 8:
        if np.mean([bool(_NUMERAL.fullmatch(str(label))) for label in unique[:200]]) > 0.9:
            return "id", "its values are numbers held as text; convert them if they are measurements"
        if np.mean([bool(_DATE.fullmatch(str(label))) for label in unique[:200]]) > 0.9:
            return "id", "its values are dates or times held as text; convert them to have them filled"
        return "id", "most of its values occur only once"
    if field.storage == "string" and holes > max(cells, 8) and (levels == 1 or unseen > 0.5):
        return "text", "it is mostly empty and looks like a tick box or a place for remarks"
    if levels > MAX_LEVELS:
        return "id", f"it has {levels:,} labels, and the limit for a category is {MAX_LEVELS:,}"
    return None
