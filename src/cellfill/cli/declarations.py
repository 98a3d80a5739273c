"""`--column NAME.KEY=VALUE` as `Column` objects."""

import csv
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import fields
from datetime import datetime, time
from typing import Any

from cellfill.files import FileTable
from cellfill.table.column import Column

_KEYS = [field.name for field in fields(Column)]
_DECLARATION = re.compile(rf"(?s)(.+?)\.({'|'.join(_KEYS)})=(.+)")
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}


class Declarations:
    def __init__(self, texts: list[str]) -> None:
        self._given: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for text in texts:
            if not (parts := _DECLARATION.fullmatch(text)):
                raise ValueError(f"--column {text!r} is not NAME.KEY=VALUE. The keys are: {', '.join(_KEYS)}.")
            self._given[parts[1]].append((parts[2], parts[3]))

    @property
    def kinds(self) -> dict[str, str]:
        """How the declarations settle the reading of a column's cells."""
        kinds = {}
        for name, given in self._given.items():
            kind = dict(given).get("kind")
            if kind in ("number", "integer") or "derived" in dict(given):
                kinds[name] = "number"
            elif kind in ("category", "id", "text", "group") or "order" in dict(given):
                kinds[name] = "text"
        return kinds

    def columns(self, table: FileTable) -> dict[str, Column]:
        columns = {}
        for name, given in self._given.items():
            try:
                _check_name(table, name)
                settings: dict[str, Any] = {}
                for key, text in given:
                    value = _value(table, name, key, text)
                    settings[key] = settings.get(key, {}) | value if key == "not_applicable" else value
                columns[name] = Column(**settings)
            except ValueError as error:
                raise ValueError(f"--column for {name!r}: {error}") from None
        return columns


def _check_name(table: FileTable, name: str) -> None:
    if name not in table.sample.columns:
        raise ValueError(f"There is no column {name!r}. The columns are: {', '.join(table.sample.columns)}.")


def _labels(table: FileTable, name: str, text: str) -> list[Any]:
    _check_name(table, name)
    labels = [table.value(name, label) for label in next(csv.reader([text], skipinitialspace=True))]
    if not labels or None in labels:
        raise ValueError(f"{text!r} is not a list of values that {name!r} can hold.")
    return labels


def _value(table: FileTable, name: str, key: str, text: str) -> Any:
    match key:
        case "fill" | "predictor":
            if text.lower() not in _FLAGS:
                raise ValueError(f"{key} is true or false, not {text!r}.")
            return _FLAGS[text.lower()]
        case "order":
            return _labels(table, name, text)
        case "not_applicable":
            other, equals, answers = text.partition("=")
            if not equals:
                raise ValueError(f"not_applicable is another column and its answers, such as moved=no, not {text!r}.")
            return {other: _labels(table, other, answers)}
        case "min" | "max" | "below" | "above" if text not in table.sample.columns:
            for parse in (float, datetime.fromisoformat, time.fromisoformat):
                with suppress(ValueError):
                    return parse(text)
            return text if (value := table.value(name, text)) is None else value
    return text
