"""What a user can declare about a column."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import date, time, timedelta
from numbers import Real
from typing import Any

from cellfill.table.cells import as_number, plain
from cellfill.table.formula import Formula

KINDS = ("number", "integer", "category", "ordered", "id", "text", "group", "derived")
Bound = float | str | date | time | timedelta | None


@dataclass(frozen=True, repr=False)
class Column:
    """Facts about one column that its cells cannot tell. Whatever is left out is inferred.

    Parameters
    ----------
    kind
        "number", "integer", "category", "ordered", "id" or "text" (both pass through), "group" (a patient or a site
        whose rows resemble one another) or "derived".
    min, max
        Fills stay within these: a number, a date or duration, or the name of another column.
    below, above
        The holes lie beyond this detection limit: a number, the name of another column (an empty cell there leaves
        an ordinary hole), or the "smallest" or "largest" observed value.
    not_applicable
        `{other column: answer or list of answers}`. Holes in rows with such an answer stay empty.
    derived
        A formula over other columns, such as "weight / height ** 2", that gives this column's fills.
    order
        The labels of an ordered column, lowest first.
    fill
        False leaves the holes empty.
    predictor
        False keeps the column from informing other fills.

    Examples
    --------
    >>> Column(min=0, not_applicable={"moved": "no"})
    Column(min=0.0, not_applicable={'moved': ['no']})
    >>> Column(min=5, max=1)
    Traceback (most recent call last):
    ValueError: min (5) is above max (1).
    """

    kind: str | None = None
    min: Bound = None
    max: Bound = None
    below: Bound = None
    above: Bound = None
    not_applicable: Mapping[Any, Any] | None = None
    derived: str | None = None
    order: Sequence[Any] | None = None
    fill: bool = True
    predictor: bool = True

    def __post_init__(self) -> None:
        for name, value in self._normalised().items():
            object.__setattr__(self, name, value)
        if self.kind not in (None, *KINDS):
            raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {self.kind!r}.")
        if (self.kind == "derived") != (self.derived is not None):
            raise ValueError('kind="derived" and a formula, such as derived="weight / height ** 2", go together.')
        if self.order is not None and (self.kind != "ordered" or len(set(self.order)) < len(self.order)):
            raise ValueError('order lists each label of a column of kind="ordered" once.')
        if isinstance(self.min, float) and isinstance(self.max, float) and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g}).")
        if self.below is not None and self.above is not None:
            raise ValueError("Holes cannot lie both below and above a limit. Use min and max for a range.")
        if self.derived is not None:
            Formula(self.derived)

    def _normalised(self) -> dict[str, Any]:
        """The declarations as plain data, which a saved file can hold."""
        changes: dict[str, Any] = {}
        for name in ("min", "max", "below", "above"):
            bound = getattr(self, name)
            if isinstance(bound, Real | date | time | timedelta):
                changes[name] = as_number(bound)
            elif not isinstance(bound, str | None):
                raise TypeError(f"{name} must be a number, a date or the name of a column, not {bound!r}.")
        if self.not_applicable is not None:
            if not isinstance(self.not_applicable, Mapping):
                raise TypeError(f'not_applicable must look like {{"moved": "no"}}, not {self.not_applicable!r}.')
            changes["not_applicable"] = {str(name): _listed(answers) for name, answers in self.not_applicable.items()}
        if self.order is not None:
            changes |= {"order": _listed(self.order), "kind": self.kind or "ordered"}
        if self.derived is not None:
            changes["kind"] = self.kind or "derived"
        return changes

    def __repr__(self) -> str:
        given = (f"{f.name}={value!r}" for f in fields(self) if (value := getattr(self, f.name)) is not f.default)
        return f"Column({', '.join(given)})"


def _listed(labels: Any) -> list[Any]:
    several = isinstance(labels, Iterable) and not isinstance(labels, str)
    return [plain(label) for label in (labels if several else [labels])]
