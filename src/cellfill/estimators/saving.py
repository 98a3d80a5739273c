"""A fitted imputer as a file of data: a NumPy archive of its training rows with a JSON header, and no pickle.

The model is fitted again on loading, with the same seed and the gate's saved choices. So the file outlives any
change of network, and gives identical fills under the same weights.
"""

import json
import shutil
import zipfile
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cellfill.estimators.filler import Filler, Settings
from cellfill.learners.contract import Mapper
from cellfill.recipes import Recipe
from cellfill.table.cells import plain
from cellfill.table.column import Column
from cellfill.table.fields import Field
from cellfill.table.frames import spell
from cellfill.table.schema import Batch, Schema
from cellfill.table.skips import Skip

VERSION = 2
_DAMAGE = (zipfile.BadZipFile, EOFError, LookupError, ValueError, TypeError, AttributeError, RuntimeError)


def save(filler: Filler, path: str | PathLike[str], add_indicator: bool = False) -> None:
    settings, schema, support = filler.settings, filler.schema, filler.support
    if isinstance(settings.recipe, Recipe) and settings.recipe.learner is not None:
        raise ValueError("An imputer with a custom learner cannot be saved as data. Use pickle for it instead.")
    header = {
        "version": VERSION,
        "settings": vars(settings)
        | {
            "columns": settings.columns and [(_key(name), column) for name, column in settings.columns.items()],
            "target": None if settings.target is None else _key(settings.target),
        },
        "add_indicator": bool(add_indicator),
        "schema": {f.name: getattr(schema, f.name) for f in fields(schema)},
        "limits": list(support.limits),
        "choices": filler.gate.choices,
    }
    limits = np.array(list(support.limits.values())).reshape(-1, 2, len(support.values))
    path = Path(path).resolve()
    if path.is_dir() or not path.parent.is_dir():
        raise OSError(f"Cannot save to {path}: it must name a file in a folder that exists.")
    with TemporaryDirectory(prefix=".cellfill-", dir=path.parent) as folder:
        with zipfile.ZipFile(draft := Path(folder, path.name), "w") as archive:
            archive.writestr("header.json", json.dumps(header, default=_as_data))
            for name, array in {"values": support.values, "holes": support.holes, "limits": limits}.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def read(path: str | PathLike[str], mapper: Mapper = map) -> Filler:
    header = _header(path)
    try:
        with zipfile.ZipFile(path) as archive:
            values, holes, limits = (_array(archive, name) for name in ("values", "holes", "limits"))
        schema = _schema(header["schema"])
        ranges = {j: (low, high) for j, (low, high) in zip(header["limits"], limits, strict=True)}
        support = Batch(values, holes, [field.storage for field in schema.fields], ranges)
        _check(schema, support)
        return Filler(_settings(header["settings"]), schema, support, mapper, header["choices"])
    except _DAMAGE as error:
        raise _damaged(path, error) from error


def adds_indicators(path: str | PathLike[str]) -> bool:
    return bool(_header(path).get("add_indicator"))


def _header(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("header.json"))
        newer = header["version"] > VERSION
    except _DAMAGE as error:
        raise _damaged(path, error) from error
    if newer:
        raise ValueError(
            f"{path} was saved by a newer cellfill (format {header['version']}; this one reads up to {VERSION}). "
            "Upgrade cellfill."
        )
    return header


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def _settings(data: dict[str, Any]) -> Settings:
    recipe, columns = data["recipe"], data["columns"]
    if not isinstance(recipe, str):
        recipe = Recipe(**recipe | {"candidates": tuple(recipe["candidates"]), "learner": None})
    rebuilt: dict[str, Any] = {"recipe": recipe, "columns": columns and {name: Column(**c) for name, c in columns}}
    return Settings(**data | rebuilt)


def _schema(data: dict[str, Any]) -> Schema:
    return Schema(
        [Field(**field | {key: tuple(field.get(key, ())) for key in ("labels", "values")}) for field in data["fields"]],
        {int(j): Column(**column) for j, column in data["declared"].items()},
        data["target"],
        data["named"],
        [Skip(**skip | {"answers": tuple(skip["answers"])}) for skip in data["skips"]],
    )


def _check(schema: Schema, support: Batch) -> None:
    """Compiled learners index by these codes without checking them."""
    values = support.values
    if values.dtype != float or values.shape != support.holes.shape or values.shape[1:] != (len(schema.fields),):
        raise ValueError("its rows do not match its columns")
    for column, field in zip(values.T, schema.fields, strict=True):
        if field.labels and not (np.isnan(column) | np.isin(column, range(len(field.labels)))).all():
            raise ValueError(f"column {field.name!r} holds unknown labels")


def _key(name: Any) -> Any:
    return spell(name) if isinstance(name, tuple) else plain(name)


def _as_data(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else asdict(value)


def _damaged(path: str | PathLike[str], error: Exception) -> ValueError:
    return ValueError(f"{path} is damaged, or is not an imputer saved by cellfill ({error}).")
