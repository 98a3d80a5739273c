import numpy as np
import polars as pl
import pytest
from lxml import html

import cellfill
from cellfill.estimators.summary import describe
from cellfill.report.page import render

NASTY = '"><script>alert(1)</script><img src=x>'


@pytest.fixture(scope="module")
def report():
    rng = np.random.default_rng(0)
    x, row = rng.normal(size=100), pl.int_range(100)
    table = pl.DataFrame({"x": x, "y": x + rng.normal(0, 0.1, 100), NASTY: np.where(x > 0, NASTY, "b"), "empty": None})
    table = table.with_columns(pl.when(row % 5 != 0).then("y"), pl.when(row % 7 != 0).then(NASTY))
    return cellfill.Imputer(random_state=0, columns={"empty": cellfill.Column(fill=False)}).fit(table).report_


def test_the_page_holds_every_verdict_score_and_decision(report):
    page = html.fromstring(render(report, notes=["A note on the file."]))
    said = [column.verdict for column in report.columns.values()] + [event.message for event in report.events]
    for text in [*said, f"{report['y'].scores['mean']:.4g}", "A note on the file."]:
        assert text in page.text_content()
    assert [caption.text for caption in page.iter("figcaption")] == ["y", NASTY]
    assert len(page.find_class("strip")) == 3


def test_users_text_stays_text_and_nothing_is_fetched(report):
    page = html.fromstring(render(report, NASTY, [NASTY]))
    assert page.findtext(".//h1") == NASTY
    assert not page.xpath("//script | //img | //link | //*[@src or @href]")


def test_a_notebook_shows_the_same_page(report):
    assert html.fromstring(report._repr_html_()).get("srcdoc") == render(report)


def test_a_table_with_no_holes_and_no_model():
    assert "The table has no holes." in render(describe(pl.DataFrame({"x": [1.0]})))
