"""`cellfill impute`: learn from a sample of the file, which is all of a small one, and fill it block by block."""

import warnings
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from cellfill.cli.options import Input, Jobs, Seed, takes_input

if TYPE_CHECKING:
    from cellfill.estimators.filler import Filler
    from cellfill.files import FileTable
    from cellfill.learners.contract import Mapper

_READ_AS = {"numbers": "number", "dates": "date", "times": "date", "labels": "text"}


@takes_input
def impute(
    source: Input,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="The filled file, in the format of its extension; - is standard output.  [default: NAME.filled.EXT]",
        ),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Allow the output to replace the input.")] = False,
    report: Annotated[Path | None, Option(metavar="PATH", help="Write a report as one HTML page.")] = None,
    record: Annotated[
        Path | None, Option(metavar="PATH", help="Write a table that is true where a cell was filled.")
    ] = None,
    draws: Annotated[
        int | None, Option(min=1, metavar="M", help="Write M files of random draws, for multiple imputation.")
    ] = None,
    save: Annotated[
        Path | None,
        Option(metavar="PATH", help="Save the fitted imputer. The file holds training rows: guard it like the data."),
    ] = None,
    model: Annotated[Path | None, Option(metavar="PATH", help="Fill with a saved imputer and its settings.")] = None,
    recipe: Annotated[Literal["auto", "fast", "paper"], Option(help="'auto' is the most accurate.")] = "auto",
    fill: Annotated[
        Literal["valid", "mean", "median"],
        Option(help="'valid' gives values that the column can hold; 'mean', expected values."),
    ] = "valid",
    mechanism: Annotated[
        Literal["auto", "mar", "informative"],
        Option(help="Whether holes are evidence about their values: 'mar' never, 'informative' also in draws."),
    ] = "auto",
    seed: Seed = 0,
    jobs: Jobs = -1,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show neither progress nor the summary.")] = False,
) -> None:
    """Fill the holes of a file, and say how far to trust each column's fills."""
    from cellfill.estimators import saving
    from cellfill.estimators.filler import Filler, FillWarning, Settings
    from cellfill.estimators.workers import workers
    from cellfill.files.export import check_writable
    from cellfill.files.outputs import STANDARD, Outputs, filled_names, is_stream
    from cellfill.report import terminal

    chosen: dict[str, Any] = {"recipe": recipe, "fill": fill, "mechanism": mechanism, "seed": seed}
    chosen |= {"target": source.target, "not_applicable": source.not_applicable}
    if model and (source.column or Settings(**chosen) != Settings(not_applicable="detect")):
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in ["column", *chosen])
        raise ValueError(f"A saved imputer keeps its own settings, so --model takes none of {flags}.")
    targets = filled_names(source.file, output, draws)
    if record:
        check_writable(record)

    with Outputs() as outputs, warnings.catch_warnings(record=True, action="always", category=FillWarning) as warned:
        inputs = [source.file, *([model] if model else [])]
        drafts = [outputs.draft(target, inputs[1:] if overwrite else inputs) for target in targets]
        extras = {path: outputs.draft(path, inputs) for path in (report, record, save) if path}
        with workers(jobs, False if quiet else None) as mapper, ExitStack() as stack:
            filler = saving.read(model, mapper) if model else None
            table, columns = stack.enter_context(source.open(*_expected(filler)) if filler else source.open())
            filler = filler or Filler.fit(table.sample, Settings(**chosen, columns=columns), table.first.limits, mapper)
            warned.clear()  # the report says the same
            filled = _stream(table, filler, drafts, record and extras[record], bool(draws), mapper, quiet)
        notes = [*table.notes, *dict.fromkeys(str(warning.message) for warning in warned)]
        if model:
            notes.append("The verdicts and what follows are about the table that the saved imputer learned from.")
        if save:
            saving.save(filler, extras[save])
        if report:
            from cellfill.report.page import render

            title = "Standard input" if source.file == STANDARD else source.file.name
            title = f"The table that {model.name} learned from" if model else title
            extras[report].write_text(render(filler.report, title, notes), encoding="utf-8")
        summary = None if quiet else filler.report
        outputs.publish()
    if summary:
        ends = ["to standard output" if path == STANDARD else str(path) for path in (*targets[:1], *targets[1:][-1:])]
        piped = any(map(is_stream, (*targets, *extras)))
        terminal.summarise(summary, filled, table.rows, " to ".join(ends), notes, stderr=piped)


def _expected(filler: "Filler") -> tuple[dict[str, str], dict[str, list[str]]]:
    """How a saved imputer's columns must be read, since a few new rows may not show it."""
    from cellfill.table.cells import FAMILIES

    fields = filler.schema.fields
    kinds = {
        f.name: "text" if f.storage == "boolean" else _READ_AS.get(FAMILIES[f.storage]) for f in fields if f.modelled
    }
    labels = {field.name: [str(label) for label in field.labels] for field in fields}
    return {name: kind for name, kind in kinds.items() if kind}, labels


def _stream(
    table: "FileTable",
    filler: "Filler",
    drafts: list[Path],
    record: Path | None,
    draws: bool,
    mapper: "Mapper",
    quiet: bool,
) -> Counter[str]:
    """Write the filled files, and count each column's fills."""
    from cellfill.files.export import export, format_of
    from cellfill.report.terminal import rows_bar

    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        writers = [stack.enter_context(table.writer(draft)) for draft in drafts]
        append = record and stack.enter_context(export(record, format_of(record) or "csv"))
        advance = stack.enter_context(rows_bar(table.rows, shown=not quiet and table.rows > len(table.sample)))
        done = 0
        for part in table.parts():
            values = part.values
            if values.is_empty():
                versions = [values] * len(writers)
            elif draws:
                versions = filler.sample(values, len(writers), part.limits, first_row=done, mapper=mapper)
            else:
                versions = [filler.transform(values, part.limits, mapper)]
            for write, version in zip(writers, versions, strict=True):
                write(part, version)
            changed = part.record(versions[0])
            counts.update(changed.sum().row(0, named=True))
            if append:
                append(changed)
            done += len(values)
            advance(len(values))
    return counts
