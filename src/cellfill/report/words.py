"""Phrases that the terminal and the page share."""

from cellfill.estimators.summary import Pattern
from cellfill.table.notes import Event


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(part: int, whole: int) -> str:
    """Never 0% for some, nor 100% for nearly all."""
    text = f"{part / whole:.0%}"
    return "<1%" if part and text == "0%" else ">99%" if part < whole and text == "100%" else text


def told(event: Event) -> str:
    return f"{event.column}: {event.message}" if event.column else event.message


def lacking(pattern: Pattern, most: int) -> str:
    rest = f" and {len(pattern.columns) - most:,} more" if len(pattern.columns) > most else ""
    return ", ".join(pattern.columns[:most]) + rest or "nothing (complete rows)"
