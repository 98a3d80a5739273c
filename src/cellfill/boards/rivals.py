"""Other imputers, each from its own package.

A rival takes the masked training rows, the masked test rows and which columns hold label codes, and returns the
filled test rows. Those that cannot fill new rows see both stacked, which favours them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Fill = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def mean(train: np.ndarray, test: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    fills = np.nanmean(train, axis=0)
    for j in np.flatnonzero(categorical):
        labels, counts = np.unique(train[~np.isnan(train[:, j]), j], return_counts=True)
        fills[j] = labels[counts.argmax()]
    return np.where(np.isnan(test), fills, test)


def knn(train: np.ndarray, test: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    from sklearn.impute import KNNImputer

    return _on_numbers(lambda fit, new: KNNImputer().fit(fit).transform(new), train, test, categorical)


def mice(train: np.ndarray, test: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    return _on_numbers(lambda fit, new: mice_imputer().fit(fit).transform(new), train, test, categorical)


def mice_imputer() -> Any:
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    return IterativeImputer(max_iter=10, random_state=0)


def miceforest(train: np.ndarray, test: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    from miceforest import ImputationKernel

    # Mean matching adds noise on purpose, which a squared error would punish.
    kernel = ImputationKernel(_stacked(train, test, categorical), mean_match_candidates=0, random_state=0)
    kernel.mice(3, num_threads=1)
    return kernel.complete_data().to_numpy(float)[len(train) :]


def datafiller(train: np.ndarray, test: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    from datafiller import MultivariateImputer

    return MultivariateImputer(rng=0)(_stacked(train, test, categorical)).to_numpy(float)[len(train) :]


_MISSFOREST = """function(x, categorical) {
    set.seed(0)
    x <- as.data.frame(replace(x, is.nan(x), NA))
    x[categorical] <- lapply(x[categorical], factor)
    filled <- missForest::missForest(x, ntree = 50, maxiter = 4, num.threads = 1)$ximp
    sapply(filled, function(column) as.numeric(as.character(column)))
}"""


def missforest(train: np.ndarray, test: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    return _call_r(_MISSFOREST, np.vstack([train, test]), categorical)[len(train) :]


# The penalty is the best of a path of twelve, on a tenth of the known cells held out.
_SOFTIMPUTE = """function(x) {
    set.seed(0)
    fit <- function(x, lambda, ...) {
        softImpute::softImpute(x, rank.max = min(dim(x)) - 1, lambda = lambda, type = "svd", ...)
    }
    held <- sample(which(!is.na(x)), ceiling(sum(!is.na(x)) / 10))
    rest <- replace(x, held, NA)
    lambdas <- softImpute::lambda0(rest) * 0.7^(1:12)
    model <- NULL
    errors <- sapply(lambdas, function(lambda) {
        model <<- fit(rest, lambda, warm.start = model)
        mean((softImpute::complete(rest, model)[held] - x[held])^2)
    })
    softImpute::complete(x, fit(x, lambdas[which.min(errors)]))
}"""


def softimpute(train: np.ndarray, test: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    return _on_numbers(partial(_standardised, partial(_call_r, _SOFTIMPUTE)), train, test, categorical)


# Two defaults are unsound: MIWAE has one hidden unit, and MIRACLE takes no step on fewer rows than its batch of 1,024.
HYPERIMPUTE_PLUGINS: dict[str, dict[str, int]] = {
    "hyperimpute": {},
    "EM": {},
    "sinkhorn": {},
    "miwae": {"n_hidden": 128, "latent_size": 10, "batch_size": 64, "n_epochs": 200},
    "gain": {},
    "miracle": {"batch_size": 32, "max_steps": 200},
}


def hyperimpute(plugin: str, train: np.ndarray, test: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    import pandas as pd
    from hyperimpute.plugins.imputers import Imputers

    def complete(values: np.ndarray) -> np.ndarray:
        return Imputers().get(plugin, **HYPERIMPUTE_PLUGINS[plugin]).fit_transform(pd.DataFrame(values)).to_numpy(float)

    return _on_numbers(partial(_standardised, complete), train, test, categorical)


def _standardised(complete: Callable[[np.ndarray], np.ndarray], train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Complete the stacked rows in standard units."""
    centre, scale = np.nanmean(train, axis=0), np.nanstd(train, axis=0)
    scale[scale == 0] = 1
    return complete((np.vstack([train, test]) - centre) / scale)[len(train) :] * scale + centre


def _on_numbers(
    fill: Callable[[np.ndarray, np.ndarray], np.ndarray], train: np.ndarray, test: np.ndarray, categorical: np.ndarray
) -> np.ndarray:
    """Adapt a method that knows only numbers: min-max scale by the known training cells, and dummy-code labels."""
    low, span = np.nanmin(train, axis=0), np.nanmax(train, axis=0) - np.nanmin(train, axis=0)
    span[span == 0] = 1
    both = np.vstack([train, test])
    labels = {j: np.unique(train[~np.isnan(train[:, j]), j]) for j in np.flatnonzero(categorical).tolist()}
    # The first label gets no dummy: a full set predicts itself exactly, and a chain would never leave its start.
    blocks = [
        np.where(np.isnan(column), np.nan, column == labels[j][1:]) if j in labels else (column - low[j]) / span[j]
        for j, column in enumerate(both.T[:, :, None])
    ]
    coded = fill(*np.split(np.hstack(blocks), [len(train)]))
    if not np.isfinite(coded).all():
        raise ValueError("cells left unfilled")
    filled = np.split(coded, np.cumsum([block.shape[1] for block in blocks])[:-1], axis=1)
    return np.column_stack(
        [
            labels[j][np.c_[1 - block.sum(axis=1), block].argmax(axis=1)] if j in labels else block * span[j] + low[j]
            for j, block in enumerate(filled)
        ]
    )


def _stacked(train: np.ndarray, test: np.ndarray, categorical: np.ndarray) -> Any:
    import pandas as pd

    frame = pd.DataFrame(np.vstack([train, test])).add_prefix("x")
    # LightGBM refuses a target with a single label; as a constant number it is filled rightly.
    return frame.astype(dict.fromkeys(frame.columns[categorical & (frame.nunique() > 1)], "category"))


def _call_r(function: str, *arrays: np.ndarray) -> np.ndarray:
    from rpy2 import robjects
    from rpy2.robjects import numpy2ri

    with (robjects.default_converter + numpy2ri.converter).context():
        return np.array(robjects.r(function)(*arrays))


# name: the method, and the package that it needs
RIVALS: dict[str, tuple[Fill, str]] = {
    "mean": (mean, "numpy"),
    "knn": (knn, "sklearn"),
    "mice": (mice, "sklearn"),
    "missforest": (missforest, "R:missForest"),
    "softimpute": (softimpute, "R:softImpute"),
    "miceforest": (miceforest, "miceforest"),
    "datafiller": (datafiller, "datafiller"),
    **{plugin.lower(): (partial(hyperimpute, plugin), "hyperimpute") for plugin in HYPERIMPUTE_PLUGINS},
}
