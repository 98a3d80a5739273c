import numpy as np
import pytest
from scipy import stats

from cellfill.distributions import Labels, Mixture, mix


def two_humps(cells=1):
    return Mixture(*(np.tile(row, (cells, 1)) for row in ([0.3, 0.7], [-2.0, 1.0], [0.5, 1.5])))


@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0, np.inf), (-np.inf, -3), (1, 2), (40, np.inf), (-60, -59)])
def test_a_truncated_gaussian_agrees_with_scipy(bounds):
    ours = Mixture.normal(np.array([1.0]), 2.0).truncate(*bounds)
    theirs = stats.truncnorm((bounds[0] - 1) / 2, (bounds[1] - 1) / 2, loc=1, scale=2)
    assert ours.mean() == pytest.approx(theirs.mean())
    assert ours.variance() == pytest.approx(theirs.var(), rel=1e-4)
    for q in (0.05, 0.5, 0.9):
        assert ours.quantile(q) == pytest.approx(theirs.ppf(q))
        assert ours.cdf(theirs.ppf(q)) == pytest.approx(q)


def test_truncated_draws_are_like_rejection_samples_and_do_not_pile_on_the_bound():
    rng = np.random.default_rng(0)
    whole = two_humps(20_000).draw(rng)
    kept = whole[(whole > -2) & (whole < 0.5)]
    cut = two_humps(20_000).truncate(low=-2).truncate(high=0.5)
    draws = cut.draw(rng)
    assert ((draws > -2) & (draws < 0.5)).all()
    assert stats.ks_2samp(draws, kept).pvalue > 0.01
    assert cut[:1].mean() == pytest.approx(kept.mean(), abs=0.03)
    assert cut[:1].quantile(0.8) == pytest.approx(np.quantile(kept, 0.8), abs=0.03)


def test_point_masses_inside_on_and_outside_bounds():
    points = Mixture.normal(np.array([0.0, 1.0, 2.0, 5.0]), 0.0)
    cut = points.truncate(1.0, np.array([3, 3, np.nan, 3]))
    for reading in (cut.mean(), cut.quantile(0.1), cut.draw(np.random.default_rng(0))):
        assert reading.tolist() == [1, 1, 2, 3]
    assert points.cdf(1.0).tolist() == [1, 1, 0, 0]
    coin = Mixture(np.array([[0.5, 0.5]]), np.array([[0.0, 1.0]]), np.zeros((1, 2)))
    assert coin.truncate(0, 1).mean() == pytest.approx(0.5)
    assert two_humps().truncate(1, 1).mean() == 1


def test_a_part_of_weight_zero_may_be_nan():
    broken, sound = Mixture.normal(np.array([np.nan, 2.0]), 1.0), Mixture.normal(np.array([5.0, 5.0]), 1.0)
    assert mix([(broken.finite(), broken), (~broken.finite(), sound)]).mean().tolist() == [5, 2]


def test_labels_are_drawn_at_their_rates():
    labels = Labels(np.tile([0.2, 0.0, 0.8], (5000, 1)))
    assert np.bincount(labels.draw(np.random.default_rng(0))) / 5000 == pytest.approx([0.2, 0, 0.8], abs=0.02)
    assert (labels.mode()[0], labels.mean()[0]) == (2, 1.6)
