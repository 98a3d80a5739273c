"""Look up a method by name: cellfill, a rival, or the user's own function."""

import pkgutil
import shutil
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

import cellfill
from cellfill.boards.rivals import RIVALS, Fill


def with_cellfill(train: np.ndarray, test: np.ndarray, categorical: np.ndarray, **settings: Any) -> np.ndarray:
    """Fill through the public `Imputer`, exactly as a user would."""
    imputer = cellfill.Imputer(fill="mean", random_state=0).set_params(**settings)
    if not categorical.any():
        return imputer.fit(train).transform(test)
    labels = pl.nth(np.flatnonzero(categorical).tolist())
    fit, new = (
        pl.DataFrame(rows, orient="row", nan_to_null=True).with_columns(labels.cast(pl.String))
        for rows in (train, test)
    )
    imputer.set_params(columns={name: cellfill.Column(kind="category") for name in fit.select(labels).columns})
    return imputer.fit(fit).transform(new).cast(pl.Float64).to_numpy()


OURS: dict[str, Fill] = {
    "cellfill": with_cellfill,
    "cellfill-mar": partial(with_cellfill, mechanism="mar"),
    "cellfill-fast": partial(with_cellfill, recipe="fast"),
    "cellfill-paper": partial(with_cellfill, recipe="paper"),
}


def find_method(name: str) -> Fill:
    """`module:function` names a function that takes masked training and test rows and returns filled test rows."""
    if name in OURS:
        return OURS[name]
    if name in RIVALS:
        fill, package = RIVALS[name]
        if not _installed(package):
            raise ValueError(f"{name} needs the package {package}. docs/boards.md says how to install each rival.")
        return fill
    if ":" not in name:
        raise ValueError(f"Unknown method {name!r}. Choose from {', '.join(OURS | RIVALS)}, or give module:function.")
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"Cannot import {name}: {error}. Is its folder on PYTHONPATH?") from error
    return lambda train, test, _: function(train, test)


def _installed(package: str) -> bool:
    if not package.startswith("R:"):
        return find_spec(package) is not None
    if not find_spec("rpy2") or not shutil.which("R"):
        return False
    from rpy2.robjects.packages import isinstalled

    return isinstalled(package.removeprefix("R:"))
