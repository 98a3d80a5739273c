"""The benchmarks page says what its run files say."""

import itertools

import numpy as np
import polars as pl
import pytest

from benchmarks import audit
from benchmarks.page import ablation, boards, text
from cellfill.boards.harness import SCHEMA


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a run file in which each method's error is a function of the mechanism."""
    monkeypatch.setattr(text, "RIVALS", tmp_path)
    monkeypatch.setattr(text, "OURS", tmp_path / "none")

    def write(name, errors):
        rows = [
            {"method": method, "table": f"t{table}", "mechanism": mechanism, "rate": 10, "fold": 0, "digest": "x"}
            | {"nrmse": each[place] * (1 + table / 100)}
            for (method, each), table in itertools.product(errors.items(), range(6))
            for place, mechanism in enumerate(["MCAR", "MAR", "MNAR"])
        ]
        pl.DataFrame(rows, SCHEMA).write_csv(tmp_path / f"{name}.csv")

    return write


def test_lost_cells_and_missed_goals_are_named(write):
    write("real", {"cellfill": (0.1, 0.3, 0.1), "mice": (0.2, 0.2, 0.2)})
    section = boards.section("real")
    assert "- MAR 10%: mice" in section
    assert "- MCAR 10%" not in section
    assert "wins in 6 of the 18 cells" in section
    assert section.count("**no**") == 1


def test_the_verdict_on_the_network_follows_the_runs(write):
    write("ablation", {"cellfill": (0.2, 0.3, 0.1), "no-network": (0.2, 0.2, 0.2)})
    write("real", {"mean": (0.4, 0.4, 0.4)})
    section = ablation.section()
    assert "Under MCAR it makes no clear difference" in section
    assert "Under MAR it raises the error: +50.0%" in section
    assert "Under MNAR it lowers the error: -50.0%" in section


def test_the_audit_finds_disguised_copies_and_no_others(values):
    other = np.random.default_rng(1).normal(size=values.shape)
    assert audit.shared_rows(values[::-3, :0:-1], values) == 1
    assert audit.shared_columns(3 - 2 * values[::-1, :4], values) == 4
    assert audit.shared_rows(other, values) == audit.shared_columns(other, values) == 0
