"""The decisions made about a table before any model is fitted, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cellfill.table.relations import Lookup, OneHot, Relation
from cellfill.table.schema import Batch, Schema
from cellfill.table.skips import Skip


@dataclass(frozen=True)
class Event:
    """An automatic decision."""

    column: str | None  # None for the whole table
    topic: str  # "kind", "empty", "group", "not applicable", "limit", "relation", "shift" or "gate"
    message: str


def explain(schema: Schema, batch: Batch, relations: Sequence[Relation]) -> list[Event]:
    events = list(_kinds(schema))
    events += [Event(schema.names[s.column], "not applicable", why_skipped(schema, s)) for s in schema.skips]
    for j in batch.limits:
        if count := batch.limited(j):
            events.append(Event(schema.names[j], "limit", f"{count:,} of its holes lie beyond a detection limit."))
    return events + [event for relation in relations for event in _relation(schema.names, relation)]


def why_skipped(schema: Schema, skip: Skip) -> str:
    field = schema.fields[skip.controller]
    answers = " or ".join(repr(field.labels[int(a)]) if field.labels else f"{a:g}" for a in skip.answers)
    if skip.detected:
        return (
            f"It is empty exactly where {field.name!r} is {answers}, so those cells are left empty as not applicable."
        )
    return f"As declared, its holes stay empty where {field.name!r} is {answers}."


def _kinds(schema: Schema) -> Iterator[Event]:
    for j, field in enumerate(schema.fields):
        if field.kind == "empty":
            yield Event(field.name, "empty", f"Left as it is, since {field.reason}.")
        elif field.reason and j != schema.target:
            yield Event(field.name, "kind", f"Passed through, neither filled nor used, since {field.reason}.")
        if field.repeats:
            advice = (
                'If rows that share one belong together, declare it with kind="group": they will inform each other.'
            )
            yield Event(field.name, "group", f"Its IDs repeat. {advice}")


def _relation(names: list[str], relation: Relation) -> Iterator[Event]:
    members = [names[j] for j in relation.columns]
    if isinstance(relation, Lookup):
        yield Event(members[1], "relation", f"Its value follows from {members[0]!r}, and so do its fills.")
    elif isinstance(relation, OneHot):
        count = "Exactly" if relation.full else "At most"
        yield Event(None, "relation", f"{count} one of {', '.join(members)} is 1 in each row, also in the fills.")
    else:
        for weights, total in zip(relation.weights, relation.totals, strict=True):
            terms = [(abs(weight), weight > 0, name) for weight, name in zip(weights, members, strict=True) if weight]
            left, right = (
                [name if size == 1 else f"{size:.6g} * {name}" for size, positive, name in terms if positive == side]
                for side in (True, False)
            )
            right += [f"{total:.6g}"] if total or not right else []
            equation = f"{' + '.join(left)} = {' + '.join(right)}".replace("+ -", "- ")
            yield Event(None, "relation", f"{equation} holds in the known cells, and is kept in the fills.")
