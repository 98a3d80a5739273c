import numpy as np
import pandas as pd
import pytest
from matrices import layout_of, low_rank, punch
from scipy import stats

from cellfill import Column, Imputer, Recipe
from cellfill.inference.draws import draw_tables
from cellfill.inference.knowledge import Knowledge

PLAIN = Recipe(candidates=("mean",), hidden_sets=0)  # MAR draws do not depend on the recipe, so the cheapest will do


def sample(table, m=5, delta=None, sweeps=None, **parameters):
    imputer = Imputer(**{"recipe": PLAIN, "random_state": 0} | parameters).fit(table)
    return imputer.sample(table, m, delta=delta, sweeps=sweeps)


def test_draws_differ_keep_observed_cells_and_follow_only_the_seed():
    values = punch(low_rank(80, 3), 0.2)
    holes, draws = np.isnan(values), np.array(sample(values, 3))
    assert (draws[:, ~holes] == values[~holes]).all()
    assert (draws[0] != draws[1])[holes].all()
    np.testing.assert_array_equal(draws, sample(values, 3, recipe="auto", n_jobs=2))


def test_the_holes_of_a_row_are_drawn_jointly():
    values = low_rank(400, 2, rank=1)
    truth = np.corrcoef(values.T)[0, 1]
    values[:150] = np.nan
    drawn = np.vstack([table[:150] for table in sample(values)])
    assert np.corrcoef(drawn.T)[0, 1] == pytest.approx(truth, abs=0.04)


@pytest.mark.parametrize("kind", ["continuous", "few values", "two labels", "three labels", "many labels"])
def test_draws_carry_the_uncertainty_of_the_model(kind):
    """With 60 known cells, the mean of 1,500 draws must vary as a mean of 60 does, not as one of 1,500."""
    rng = np.random.default_rng(0)
    count = {"two labels": 2, "three labels": 3, "many labels": 30}.get(kind, 5)
    known = rng.normal(size=60) if kind == "continuous" else np.arange(60.0) % count
    table = np.column_stack([np.append(known, np.full(1500, np.nan)), rng.normal(size=(1560, 7 if count == 30 else 1))])
    columns = {0: Column(kind="category")} if "labels" in kind else None
    means = [drawn[60:, 0].mean() for drawn in sample(table, 40, sweeps=2, columns=columns)]
    assert 0.6 < np.std(means) / stats.sem(known) < 1.6


def test_draws_keep_the_shape_of_a_column():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    whole = np.column_stack([x, np.exp(0.5 * x + 0.7 * rng.normal(size=1000)), (x + rng.normal(size=1000)).clip(0)])
    values = np.column_stack([x, punch(whole[:, 1:], 0.4)])
    drawn = sample(values, 1)[0]
    for j in 1, 2:
        holes = np.isnan(values[:, j])
        assert stats.ks_2samp(drawn[holes, j], whole[holes, j]).statistic < 0.12


def test_draws_respect_kinds_and_bounds_without_piling_on_them():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    whole = pd.DataFrame(
        {
            "x": x,
            "share": rng.random(300),
            "visits": pd.array(rng.poisson(np.exp(x)), "Int64"),
            "band": pd.cut(x, [-9, -0.5, 0.5, 9], labels=["a", "b", "c"], ordered=False),
        }
    )
    table = whole.mask((rng.random(whole.shape) < 0.25) & [False, True, True, True])
    for drawn in sample(table, 3, columns={"share": Column(min=0, max=1)}):
        assert (drawn.dtypes == table.dtypes).all() and drawn.notna().all().all()
        assert drawn.share.between(0, 1, inclusive="neither").all() and drawn.visits.min() >= 0
        assert (drawn.band == whole.band)[table.band.isna()].mean() > 0.7


@pytest.mark.parametrize("target", ["y", None])
def test_a_declared_product_keeps_its_effect(target):
    rng = np.random.default_rng(0)
    a, b, other = rng.normal(size=(3, 1500))
    table = pd.DataFrame({"other": other, "y": a + b + a * b + rng.normal(size=1500), "a": a, "b": b})
    table[["a", "b"]] = punch(np.column_stack([a, b]), 0.3)
    table["ab"] = table.a * table.b
    for drawn in sample(table, 2, target=target, columns={"ab": Column(derived="a * b")}):
        np.testing.assert_allclose(drawn.ab, drawn.a * drawn.b)
        assert np.linalg.lstsq(drawn[["a", "b", "ab"]], drawn.y)[0] == pytest.approx([1, 1, 1], abs=0.13)


def test_new_rows_are_drawn_from_the_fitted_rows_alone():
    train = low_rank(200, 1) * [1, 1] + 0.1 * np.random.default_rng(1).normal(size=(200, 2))
    new = np.array([[1.0, np.nan]] + [[1.0, -9.0]] * 500)
    draws = Imputer(recipe=PLAIN, random_state=0).fit(train).sample(new, 10)
    assert np.mean([table[0, 1] for table in draws]) == pytest.approx(1, abs=0.2)


def test_blocks_of_new_rows_share_each_tables_models_and_not_their_noise():
    train = punch(low_rank(40, 3), 0.2)

    def block(rows, stream):
        values = np.vstack([train, np.full((rows, 3), np.nan)])
        knowledge = Knowledge(support=np.arange(len(values)) < 40)
        return draw_tables(values, layout_of(values), knowledge, 1, 0, stream=stream)[0][0]

    np.testing.assert_array_equal(block(5, 0)[:40], block(9, 5)[:40])
    assert (block(5, 0)[40:] != block(5, 5)[40:]).all()


def test_delta_moves_the_draws_of_its_column():
    values = punch(low_rank(80, 3), 0.2)
    moved = np.array(sample(values, 2, delta={1: -3.0})) - sample(values, 2)
    np.testing.assert_allclose(moved[0], -3.0 * np.isnan(values) * [0, 1, 0], atol=1e-9)


def test_only_informative_draws_read_the_holes():
    whole = low_rank(500, 5, noise=1.5)
    values = np.where(whole > np.quantile(whole, 0.8, axis=0), np.nan, whole)
    top = np.isnan(values[:, 0])
    plain, informed = (sample(values, 1, recipe="auto", mechanism=each)[0] for each in ("auto", "informative"))
    assert plain[top, 0].mean() < np.nanmax(values[:, 0]) < informed[top, 0].mean()


@pytest.mark.parametrize("side", ["below", "above"])
def test_fills_intervals_and_draws_come_from_beyond_a_detection_limit(side):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    dose = np.exp(x + 0.7 * rng.normal(size=600))
    limit = np.quantile(dose, 0.3 if side == "below" else 0.7) * rng.choice([0.8, 1.25], 600)
    cut = dose < limit if side == "below" else dose > limit
    table = pd.DataFrame({"x": x, "dose": np.where(cut, np.nan, dose), "limit": limit})
    imputer = Imputer(recipe="fast", mechanism="mar", columns={"dose": Column(**{side: "limit"})}, random_state=0)
    filled, (low, high) = imputer.fit_transform(table).dose, imputer.interval(table, 0.9)
    drawn = np.array([each.dose for each in imputer.sample(table, 3)])
    assert (np.sign(np.vstack([filled, drawn]) - limit) == np.sign(dose - limit)).all()
    assert filled[cut].mean() == pytest.approx(dose[cut].mean(), rel=0.15)
    assert 0.82 < ((low.dose <= dose) & (dose <= high.dose))[cut].mean() < 0.97
    assert np.log(drawn).std() == pytest.approx(np.log(dose).std(), rel=0.08)


@pytest.fixture(scope="module")
def visits():
    rng = np.random.default_rng(0)
    patient = np.arange(80).repeat(5)
    whole = pd.DataFrame({"patient": patient, "dose": rng.normal(size=400), "height": rng.normal(size=80)[patient]})
    whole["score"] = whole.dose + 2 * rng.normal(size=80)[patient] + rng.normal(size=400)
    whole["town"] = rng.choice(list("abcd"), 80)[patient]
    table = whole.mask((rng.random(whole.shape) < 0.25) & [False, False, True, True, True])
    return whole, table, {"patient": Column(kind="group")}


def test_a_groups_other_rows_inform_its_fills_in_any_batch(visits):
    whole, table, columns = visits
    imputer, holes = Imputer(columns=columns, random_state=0).fit(table), table.isna()
    filled = imputer.transform(table)
    assert (filled.score - whole.score)[holes.score].std() < 1.5  # 2.2 without the group
    assert (filled.town == whole.town)[holes.town].mean() > 0.9
    pd.testing.assert_frame_equal(imputer.transform(table[::7]), filled[::7], atol=1e-4)
    assert imputer.transform(table[:20].assign(patient=999)).notna().all().all()


def test_draws_keep_the_clustering(visits):
    whole, table, columns = visits

    def within(frame):
        return (frame.score - frame.dose).groupby(frame.patient).var().mean()

    draws = sample(table, 4, columns=columns)
    assert np.mean([within(drawn) for drawn in draws]) == pytest.approx(within(whole), rel=0.2)
    assert (draws[0].groupby("patient")[["height", "town"]].nunique() == 1).all().all()


@pytest.mark.parametrize("rows", [2, 3, 8])
def test_tiny_constant_and_infinite_columns_are_drawn(rows):
    values = np.column_stack([low_rank(rows, 10), np.full(rows, 0.1)])
    values[0, ::2], values[-1, 1] = np.nan, np.inf
    drawn = sample(values, 2)[0]
    assert np.isfinite(drawn[0]).all() and drawn[0, -1] == 0.1


def test_the_convergence_plot_has_a_line_for_each_table():
    table = pd.DataFrame(punch(low_rank(60, 2), 0.2), columns=["a", "$b^$"])
    draws = sample(table, 3, sweeps=4)
    figure = draws.plot_convergence()
    figure.draw_without_rendering()
    assert [[len(line.get_xdata()) for line in axes.lines] for axes in figure.axes] == [[4] * 3] * 4
    assert draws.traces["a"][:, -1, 0] == pytest.approx([drawn.a[table.a.isna()].mean() for drawn in draws])
    with pytest.raises(ValueError, match="drawn holes"):
        draws.plot_convergence(["c"])
