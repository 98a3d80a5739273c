"""What a user can settle about a file. Whatever is left unset is worked out from the file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


class FileError(ValueError):
    """A file cannot be read or written as asked. The message names the cause and the fix."""


@dataclass(frozen=True)
class Reading:
    encoding: str = "utf-8"
    delimiter: str | None = None
    header: int | None = None  # the row of column names, counted from 1; 0 if there is none
    sheet: str | None = None
    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "dmy" or "mdy"
    na: Sequence[str] = ()  # "SPELLING" or "COLUMN=SPELLING"; replaces the usual spellings
    exact_labels: bool = False
    kinds: Mapping[str, str] = field(default_factory=dict)  # "number", "date" or "text", whatever the cells look like
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # spellings that a saved imputer knows
    sample_rows: int | None = None
