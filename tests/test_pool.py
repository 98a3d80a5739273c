import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

from cellfill import pool

OUTCOMES = [
    [2.1, 2.9, 4.2, 4.8, 6.5, 6.9, 8.4, 8.8, 10.3, 11.2, 11.7, 13.4],
    [2.1, 3.6, 4.2, 4.8, 5.1, 6.9, 8.4, 8.8, 9.0, 11.2, 11.7, 12.1],
    [2.1, 1.8, 4.2, 4.8, 6.0, 6.9, 8.4, 8.8, 11.5, 11.2, 11.7, 14.2],
]


def test_regressions_pool_as_in_r_mice():
    """mice 3.19.0: summary(pool(as.mira(lapply(outcomes, function(y) lm(y ~ x)))), conf.int = TRUE), x = 1:12."""
    expected = {
        "estimate": [0.93989898989899, 1.01223776223776],
        "std_error": [0.56334088141968, 0.10714006632050],
        "low": [-2.5576661263385, -1.1670887941211],
        "high": [4.4374641061365, 3.1915643185966],
        "p_value": [0.279680327225327, 0.094814155045873],
        "df": [1.46721402095171, 0.83703074767204],
        "fmi": [0.84542863888994, 0.93161092682295],
    }
    pooled = pool([ols("y ~ x", pd.DataFrame({"x": np.arange(1, 13), "y": y})).fit() for y in OUTCOMES])
    pd.testing.assert_frame_equal(pooled, pd.DataFrame(expected, index=["Intercept", "x"]), rtol=1e-9)


def test_plain_numbers_pool_as_in_r_mice():
    """mice 3.19.0: pool.scalar(c(1, 1.2, 0.7, 1.4), c(0.04, 0.05, 0.03, 0.06))."""
    pooled = pool([1.0, 1.2, 0.7, 1.4], [0.04, 0.05, 0.03, 0.06]).loc[0, ["estimate", "std_error", "df", "fmi"]]
    assert pooled.tolist() == pytest.approx([1.075, 0.39554814287686, 5.91144379421783, 0.77693341301722], rel=1e-9)


def test_no_variance_between_tables_gives_the_limits():
    pooled = pool([0.1] * 3, [4.0] * 3).loc[0]
    assert (pooled.df, pooled.fmi, pooled.std_error) == (np.inf, 0, 2)
    assert pooled.high == pytest.approx(0.1 + 2 * 1.959964)
    assert pool([0.1] * 3, [4.0] * 3, df=10).df[0] == pytest.approx(10 * 11 / 13)


@pytest.mark.parametrize("df", [None, 10])
def test_no_variance_within_tables_gives_no_nan(df):
    pooled = pool([[0, 1, 1], [0, 1, 2]], np.zeros((2, 3)), df=df)
    assert pooled.notna().all().all()
    assert pooled.p_value[:2].tolist() == [1, 0] and pooled.fmi[2] == 1


def test_parameters_align_by_name():
    estimates = [pd.Series({"a": 1, "b": 5}), pd.Series({"b": 5, "a": 1})]
    pooled = pool(estimates, [pd.Series({"b": 9, "a": 4})] * 2)
    assert pooled[["estimate", "std_error"]].to_dict("list") == {"estimate": [1, 5], "std_error": [2, 3]}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1.0], [1.0]), "at least 2"),
        (([1.0, 2.0],), "variances"),
        (([1.0, 2.0], [1.0]), "shape"),
        (([{"a": 1, "b": 2}, {"a": 1}], [{"a": 1, "b": 2}] * 2), r"\['b'\]"),
        (([1.0, 2.0], [1.0, -1.0]), "variance"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        pool(*arguments)
