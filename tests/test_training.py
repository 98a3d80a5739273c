from dataclasses import replace

import numpy as np
import pytest
import torch

from cellfill.model import runtime
from cellfill.model.design import Design
from cellfill.model.evidence import Effort, Evidence
from cellfill.model.signs import read_signs
from cellfill.training.batches import ODD, by_column, by_table
from cellfill.training.episodes import write_shard, write_signs
from cellfill.training.export import AnswerGraph, ContextGraph, ReaderGraph, export
from cellfill.training.loop import evaluate, train
from cellfill.training.missingness import sample_holes
from cellfill.training.network import SIZES, Network
from cellfill.training.plans import network_plan, reader_plan
from cellfill.training.prior import sample_table

NETWORK, READER = (replace(plan("tiny", 60), examples=16, rate=0.02) for plan in (network_plan, reader_plan))


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return by_column([write_shard(tmp_path_factory.mktemp("shards"), 0, tables=16)])


@pytest.fixture(scope="module")
def signs(tmp_path_factory):
    return by_table([write_signs(tmp_path_factory.mktemp("shards"), 0, tables=60)])


@pytest.fixture(scope="module")
def trained(examples, tmp_path_factory):
    return train(NETWORK, examples, examples, tmp_path_factory.mktemp("run") / "a.pt")


@pytest.fixture(scope="module")
def reader(signs, tmp_path_factory):
    return train(READER, signs, signs, tmp_path_factory.mktemp("run") / "a.pt")


def design_of(values):
    return Design(values, np.zeros(values.shape[1], int), np.ones(values.shape[1], bool), 48)


def evidence_for(values, effort):
    return Evidence(design_of(values), 0, values[:, 0], effort, np.random.default_rng(0))


def holed_table():
    rng = np.random.default_rng(0)
    table = np.exp(0.5 * (rng.normal(size=(301, 1)) + rng.normal(size=(301, 5))))
    table[:, 1:][rng.random((301, 4)) < 0.1] = np.nan
    table[table[:, 0].argsort()[-40:], 0] = np.nan
    return table


def test_the_prior_hides_the_tail_that_it_names():
    rng, gaps = np.random.default_rng(0), {tail: [] for tail in range(-2, 3)}
    for _ in range(300):
        table = sample_table(rng, 120, 6)
        holes, tails = sample_holes(rng, table)
        assert np.isfinite(table).all()
        for column, hidden, tail in zip(table.T, holes.T, tails, strict=True):
            if hidden.any() and column.std() > 0:
                gaps[tail].append((column[hidden].mean() - column.mean()) / column.std())
    lowest, low, ignorable, high, highest = (np.mean(each) for each in gaps.values())
    assert lowest < low < -0.6 and highest > high > 0.6
    assert abs(ignorable) < 0.15


def test_training_lowers_the_loss(examples, trained):
    before, after = (evaluate(NETWORK, network, examples) for network in (NETWORK.build(), trained))
    assert after["crps"] < before["crps"]
    assert after["shifted_crps"] < before["shifted_crps"]


def test_training_teaches_the_hole_reader(signs, reader):
    assert evaluate(READER, reader, signs)["side"] < 0.5 * evaluate(READER, READER.build(), signs)["side"]


def test_a_resumed_run_ends_where_an_unbroken_one_does(examples, tmp_path, monkeypatch):
    monkeypatch.setattr("cellfill.training.loop.evaluate", lambda *_: {})
    plan = replace(network_plan("small", 6), examples=4)
    train(plan, examples, examples, tmp_path / "broken.pt", until=3)
    resumed, unbroken = (train(plan, examples, examples, tmp_path / name) for name in ("broken.pt", "unbroken.pt"))
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


def test_the_head_is_finished_on_a_frozen_encoder(examples, tmp_path, monkeypatch):
    monkeypatch.setattr("cellfill.training.loop.evaluate", lambda *_: {})
    plan = replace(NETWORK, steps=40, examples=4)
    before, after = (train(plan, examples, examples, tmp_path / "a.pt", until) for until in (38, 40))
    torch.testing.assert_close(before.encoder.state_dict(), after.encoder.state_dict(), rtol=0, atol=0)
    assert not torch.equal(before.answer.out.weight, after.answer.out.weight)


def test_onnx_runtime_agrees_with_pytorch(trained, reader, tmp_path):
    export(trained, reader, tmp_path)
    table = holed_table()
    evidence = evidence_for(table, Effort(100, 8, 33, 17))
    (memory,) = runtime.read_context(tmp_path, [evidence.context])
    queries = (*evidence.queries(table[:3]), evidence.tokeniser.frame)
    with torch.no_grad():
        rows, film = ContextGraph(trained)(**{k: torch.tensor(x[None]) for k, x in evidence.context.items()})
        tokens, anchors, frame = (torch.tensor(x).float() for x in queries)
        ignorable, shifted = AnswerGraph(trained)(tokens, anchors, rows[0], film[0], frame, torch.ones(1))
        signs = read_signs(design_of(table), [0, 1, 2])
        tails = ReaderGraph(reader)(**{name: torch.tensor(x) for name, x in signs.items()})
    np.testing.assert_allclose(runtime.read_holes(tmp_path, signs), tails, atol=1e-4)
    np.testing.assert_allclose(
        runtime.answer(tmp_path, memory, *queries, 1), torch.stack([ignorable, *shifted]), atol=1e-4
    )


def test_mirroring_an_example_equals_negating_its_table(monkeypatch):
    # Trees cut at random, which is symmetric only on average, so these are stumps.
    monkeypatch.setattr("cellfill.model.forest.IN_BAG", 0.01)
    one, other = (evidence_for(sign * holed_table(), Effort(301, 8, 40, 20)).context for sign in (1, -1))
    for name in ("support", "labels", "value_summary", "hole_summary"):
        one[name][..., : ODD[name]] *= -1
        np.testing.assert_allclose(one[name], other[name], atol=0.03, err_msg=name)


def test_mirroring_the_signs_equals_negating_their_table():
    one, other = (read_signs(design_of(sign * holed_table()), list(range(5))) for sign in (1, -1))
    for name in one:
        one[name][..., : ODD[name]] *= -1
        np.testing.assert_allclose(one[name], other[name], atol=1e-3, err_msg=name)


def test_the_paper_size_has_a_head_of_about_19_million_parameters():
    with torch.device("meta"):
        network = Network(SIZES["paper"])
    head = sum(p.numel() for part in (network.context, network.answer) for p in part.parameters())
    assert head == pytest.approx(18_972_865, rel=0.05)
