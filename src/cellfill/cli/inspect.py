"""`cellfill inspect`: how a file is understood, before anything is fitted."""

from cellfill.cli.options import Input, takes_input


@takes_input
def inspect(source: Input) -> None:
    """Show how each column is understood, its holes, and their commonest patterns."""
    from cellfill.estimators.summary import describe
    from cellfill.report import terminal

    with source.open() as (table, columns):
        report = describe(table.sample, columns, source.target, source.not_applicable, table.first.limits)
    terminal.describe(report, {column.name: str(column.notation or "") for column in table.columns}, list(table.notes))
