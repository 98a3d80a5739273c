"""Fill missing cells in tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cellfill.boards.ampute import ampute as ampute
    from cellfill.estimators.filler import FillWarning as FillWarning
    from cellfill.estimators.imputer import Imputer as Imputer
    from cellfill.estimators.imputer import impute as impute
    from cellfill.estimators.imputer import load as load
    from cellfill.estimators.predictors import Classifier as Classifier
    from cellfill.estimators.predictors import Regressor as Regressor
    from cellfill.estimators.summary import Report as Report
    from cellfill.inference.pool import pool as pool
    from cellfill.recipes import Recipe as Recipe
    from cellfill.table.column import Column as Column

_HOMES = {
    "Classifier": "estimators.predictors",
    "Column": "table.column",
    "FillWarning": "estimators.filler",
    "Imputer": "estimators.imputer",
    "Recipe": "recipes",
    "Regressor": "estimators.predictors",
    "Report": "estimators.summary",
    "ampute": "boards.ampute",
    "impute": "estimators.imputer",
    "load": "estimators.imputer",
    "pool": "inference.pool",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Import each export on first use, so that `import cellfill` loads nothing heavy."""
    if name == "__version__":
        return import_module("importlib.metadata").version("cellfill")
    if name not in _HOMES:
        raise AttributeError(f"module 'cellfill' has no attribute {name!r}")
    return getattr(import_module(f"cellfill.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
