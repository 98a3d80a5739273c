"""The report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from cellfill.estimators.summary import Histogram, Report
from cellfill.report import words


def _steps(heights: Sequence[float]) -> str:
    """An SVG path over bars of width 1, in a box 100 high."""
    return "M0 100" + "".join(f"V{100 - 100 * height:.0f}h1" for height in heights) + "V100"


def _shapes(histogram: Histogram) -> list[str]:
    """Observed cells and fills, each as shares of its own total, on one scale."""
    shares = [[count / max(sum(side), 1) for count in side] for side in (histogram.observed, histogram.filled)]
    top = max(*shares[0], *shares[1]) or 1
    return [_steps([share / top for share in side]) for side in shares]


def render(report: Report, title: str = "", notes: Sequence[str] = ()) -> str:
    """`notes` are decisions made before the table reached the imputer, such as how its file was read."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    columns = list(report.columns.values())
    return template.render(
        report=report,
        title=title,
        notes=notes,
        columns=columns,
        strips={
            column.name: _steps(band) for column, band in zip(columns, report.hole_map.T, strict=True) if column.holes
        },
        candidates=list(dict.fromkeys(candidate for column in columns for candidate in column.scores)),
        shapes=_shapes,
        words=words,
    )


def embed(report: Report) -> str:
    """For a notebook. A frame keeps the page's styles apart from the notebook's."""
    style = "width:100%;height:640px;border:0;resize:vertical"
    return f'<iframe sandbox title="cellfill report" style="{style}" srcdoc="{escape(render(report))}"></iframe>'
