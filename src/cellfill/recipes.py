"""Recipes: named settings of the one chain and the one gate."""

from dataclasses import dataclass
from typing import Any

from cellfill.chain import Chain
from cellfill.learners.binned import BinnedLearner
from cellfill.learners.columns import MeanLearner
from cellfill.learners.gaussian import GaussianLearner
from cellfill.learners.network import NetworkLearner
from cellfill.learners.ridge import RidgeLearner
from cellfill.learners.scikit import ScikitLearner

PARTS = {
    "learner": ("learner",),
    "blend": ("learner", "ridge"),
    "ridge": ("ridge",),
    "trees": ("trees",),
    "knn": ("knn",),
    "gaussian": ("gaussian",),
    "mean": ("mean",),
}
"""The chains that each candidate averages."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to fill a table. The defaults are those of `recipe="auto"`.

    Parameters
    ----------
    learner
        Any scikit-learn classifier or regressor, or a `Learner`. None is the pre-trained network.
    sweeps
        Sweeps of the learner's chain, starting from column means. With None, a scikit-learn estimator makes three,
        and any other learner predicts each column once from the rows as they are, holes included.
    indicators
        Whether sweeps add missing-value indicators to the features.
    max_features
        The most features that a sweep gives the learner: the most correlated columns first, then indicators.
    candidates
        What the gate chooses from: "learner", "ridge", their "blend", "trees", "knn", "gaussian" and "mean".
    hidden_share, hidden_sets
        The share of observed cells that the gate hides, and how many times. With 0 sets the first candidate is used.
    cautious
        Whether the gate allows for noise in its scores. It then takes the first candidate that is no worse than the
        ridge chain and the mean, and shrinks a column only on clear evidence. Otherwise the best score decides both.
        A cautious gate also hides together the columns that go missing together.
    shifts
        Whether the learner may read the pattern of holes as evidence about their values.
    """

    learner: Any = None
    sweeps: int | None = None
    indicators: bool = False
    max_features: int = 64
    candidates: tuple[str, ...] = ("learner", "blend", "ridge", "mean")
    hidden_share: float = 0.1
    hidden_sets: int = 1
    cautious: bool = True
    shifts: bool = True

    def __post_init__(self) -> None:
        if not self.candidates or not set(self.candidates) <= set(PARTS):
            raise ValueError(f"candidates must be some of {list(PARTS)}, not {self.candidates!r}.")
        if self.learner is not None and (isinstance(self.learner, type) or not hasattr(self.learner, "fit")):
            raise ValueError(f"learner must be an estimator such as RandomForestRegressor(), not {self.learner!r}.")
        if not 0 < self.hidden_share <= 0.5:
            raise ValueError(f"hidden_share must be above 0 and at most 0.5, not {self.hidden_share!r}.")
        for name, least in (("sweeps", 1), ("max_features", 1), ("hidden_sets", 0)):
            if (value := getattr(self, name)) is not None and value < least:
                raise ValueError(f"{name} must be at least {least}, not {value!r}.")

    def chain(self, name: str) -> Chain:
        """The chain that `PARTS` calls `name`."""
        if name == "mean":
            return Chain(MeanLearner())
        if name == "ridge":
            return Chain(RidgeLearner(), sweeps=3, standardize=True, max_rows=5000)
        if name == "gaussian":
            return Chain(GaussianLearner(max_rows=100_000))
        if name == "trees":
            from sklearn.ensemble import HistGradientBoostingRegressor

            trees = HistGradientBoostingRegressor(max_iter=12, learning_rate=0.3, max_leaf_nodes=8, max_bins=32)
            return Chain(ScikitLearner(trees))
        if name == "knn":
            from sklearn.neighbors import KNeighborsRegressor

            return Chain(ScikitLearner(KNeighborsRegressor(algorithm="brute")), sweeps=1, standardize=True)
        learner, sweeps = NetworkLearner() if self.learner is None else self.learner, self.sweeps
        if hasattr(learner, "get_params"):
            learner, sweeps = ScikitLearner(learner), sweeps or 3
        return Chain(learner, sweeps, self.indicators, max_features=self.max_features)


def resolve(recipe: str | Recipe) -> Recipe:
    if isinstance(recipe, Recipe):
        return recipe
    if recipe == "auto":
        return Recipe()
    if recipe == "fast":
        return Recipe(learner=GaussianLearner(), candidates=("learner", "mean"))
    if recipe == "paper":
        return Recipe(
            learner=BinnedLearner(NetworkLearner(max_support=384, max_features=48)),
            sweeps=3,
            indicators=True,
            max_features=48,
            candidates=("learner", "blend", "ridge", "trees", "knn", "mean"),
            hidden_share=0.15,
            hidden_sets=3,
            cautious=False,
            shifts=False,
        )
    raise ValueError(f'recipe must be "auto", "fast", "paper" or a cellfill.Recipe, not {recipe!r}.')
