from copy import deepcopy

import numpy as np
import pytest
import torch

from cellfill.model import runtime
from cellfill.model.design import Design
from cellfill.model.evidence import Effort, Evidence
from cellfill.training.episodes import write_shard
from cellfill.training.export import AnswerGraph, ContextGraph, export
from cellfill.training.loop import ODD, Examples, Plan, evaluate, train
from cellfill.training.missingness import sample_holes
from cellfill.training.network import SIZES, Network
from cellfill.training.prior import sample_table


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return Examples([write_shard(tmp_path_factory.mktemp("shards"), 0, tables=12)])


@pytest.fixture(scope="module")
def trained(examples, tmp_path_factory):
    return train(
        Plan("tiny", steps=60, tables=3, rate=0.02), examples, examples, tmp_path_factory.mktemp("run") / "a.pt"
    )


def evidence_for(values, effort):
    design = Design(values, np.zeros(values.shape[1], int), np.ones(values.shape[1], bool), 48)
    return Evidence(design, 0, values[:, 0], effort, np.random.default_rng(0))


def holed_table():
    rng = np.random.default_rng(0)
    table = np.exp(0.5 * (rng.normal(size=(301, 1)) + rng.normal(size=(301, 5))))
    table[:, 1:][rng.random((301, 4)) < 0.1] = np.nan
    table[table[:, 0].argsort()[-40:], 0] = np.nan
    return table


@pytest.mark.parametrize("careless", [False, True])
def test_the_prior_hides_the_tail_that_it_names(careless):
    rng, gaps = np.random.default_rng(0), {-1: [], 0: [], 1: []}
    for _ in range(150):
        table = sample_table(rng, 120, 6)
        holes, tails = sample_holes(rng, table, careless)
        assert np.isfinite(table).all()
        for column, hidden, tail in zip(table.T, holes.T, tails, strict=True):
            if hidden.any() and column.std() > 0:
                gaps[tail].append((column[hidden].mean() - column.mean()) / column.std())
    assert np.mean(gaps[-1]) < -0.8
    assert np.mean(gaps[1]) > 0.8
    assert abs(np.mean(gaps[0])) < 0.15


def test_training_lowers_the_loss(examples, trained):
    before, after = evaluate(Network(SIZES["tiny"]), examples), evaluate(trained, examples)
    assert after["crps"] < before["crps"]
    assert after["tail"] < 0.7 * before["tail"]


def test_a_resumed_run_ends_where_an_unbroken_one_does(examples, tmp_path, monkeypatch):
    monkeypatch.setattr("cellfill.training.loop.evaluate", lambda *_: {})
    plan = Plan("small", steps=6, tables=1)
    train(plan, examples, examples, tmp_path / "broken.pt", until=3)
    resumed, unbroken = (train(plan, examples, examples, tmp_path / name) for name in ("broken.pt", "unbroken.pt"))
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


def test_the_head_is_finished_on_a_frozen_encoder(examples, tmp_path, monkeypatch):
    monkeypatch.setattr("cellfill.training.loop.evaluate", lambda *_: {})
    plan = Plan("tiny", steps=25, tables=1)
    before, after = (train(plan, examples, examples, tmp_path / "a.pt", until) for until in (23, 25))
    torch.testing.assert_close(before.encoder.state_dict(), after.encoder.state_dict(), rtol=0, atol=0)
    assert not torch.equal(before.answer.out.weight, after.answer.out.weight)


def test_finishing_the_hole_reader_leaves_the_ignorable_answer_alone(examples, trained, tmp_path):
    finished = train(Plan("tiny", steps=3, tables=2), examples, examples, tmp_path / "a.pt", trained=deepcopy(trained))
    before, after = evaluate(trained, examples), evaluate(finished, examples)
    assert (after["error"], after["crps"]) == (before["error"], before["crps"])
    assert not torch.equal(trained.answer.tail.weight, finished.answer.tail.weight)


def test_onnx_runtime_agrees_with_pytorch(trained, tmp_path):
    export(trained, tmp_path)
    table = holed_table()
    evidence = evidence_for(table, Effort(100, 8, 33, 17))
    (memory,) = runtime.read_context(tmp_path, [evidence.context])
    queries = (*evidence.queries(table[:3]), evidence.tokeniser.frame)
    with torch.no_grad():
        rows, film, tails = ContextGraph(trained)(**{k: torch.tensor(x[None]) for k, x in evidence.context.items()})
        tokens, anchors, frame = (torch.tensor(x).float() for x in queries)
        mixtures = AnswerGraph(trained)(tokens, anchors, rows[0], film[0], frame, torch.ones(1))
    np.testing.assert_allclose(memory.tails, tails[0], atol=1e-4)
    np.testing.assert_allclose(runtime.answer(tmp_path, memory, *queries, 1), torch.stack(mixtures), atol=1e-4)


def test_mirroring_an_example_equals_negating_its_table(monkeypatch):
    # Trees cut at random, which is symmetric only on average, so these are stumps.
    monkeypatch.setattr("cellfill.model.forest.IN_BAG", 0.01)
    one, other = (evidence_for(sign * holed_table(), Effort(301, 8, 40, 20)).context for sign in (1, -1))
    for name in ("support", "labels", "value_summary", "hole_summary"):
        one[name][..., : ODD[name]] *= -1
        np.testing.assert_allclose(one[name], other[name], atol=0.03, err_msg=name)


def test_the_paper_size_has_a_head_of_about_19_million_parameters():
    with torch.device("meta"):
        network = Network(SIZES["paper"])
    head = sum(p.numel() for part in (network.context, network.answer) for p in part.parameters())
    assert head == pytest.approx(18_972_865, rel=0.05)
