"""`save` and `load`."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from tables import correlated, imputer, people, punch

import cellfill
from cellfill import Column
from cellfill.estimators import saving

FIXTURES = Path(__file__).parent / "fixtures"
COLUMNS = {
    "age": Column(min=18),
    "bonus": Column(not_applicable={"job": "clerk"}),
    "lead": Column(below="smallest"),
    "rate": Column(derived="pay / age"),
}


def staff():
    table = people(60)
    bonus, lead = (table["pay"] / 10).round().where(table["job"] == "lead"), correlated(60)["a"].abs() + 1
    rate, names = table["pay"] / table["age"].astype(float), [f"secret {i}" for i in range(60)]
    return punch(table.assign(bonus=bonus, lead=lead, rate=rate, name=names))


def fit(recipe):
    return imputer(recipe=recipe, columns=COLUMNS, target="owner", add_indicator=True).fit(staff())


@pytest.fixture
def saved(tmp_path):
    imputer().fit(staff()).save(tmp_path / "model.cellfill")
    return tmp_path / "model.cellfill"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for each, data in members.items():
            archive.writestr(each, change(data) if each == name else data)


def as_bytes(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize("recipe", ["auto", cellfill.Recipe(candidates=("ridge", "mean"), hidden_share=0.2)], ids=str)
def test_a_loaded_imputer_is_the_same(recipe, tmp_path):
    fitted, table = fit(recipe), staff()
    fitted.save(tmp_path / "model.cellfill")
    for loaded in cellfill.load(str(tmp_path / "model.cellfill")), pickle.loads(pickle.dumps(fitted)):
        assert loaded.get_params() == fitted.get_params()
        assert loaded.transform(table).equals(fitted.transform(table))
        assert loaded.interval(table)[0].equals(fitted.interval(table)[0])
        assert loaded.sample(table, 1, sweeps=1)[0].equals(fitted.sample(table, 1, sweeps=1)[0])
        assert repr(loaded.report_) == repr(fitted.report_)


@pytest.mark.parametrize("version", range(1, saving.VERSION + 1))
def test_every_format_still_opens_under_the_present_network(version):
    """Each file is `fit("auto").save(...)` from when its format was new."""
    table, truth = staff(), people(60)
    filled = cellfill.load(FIXTURES / f"format-{version}.cellfill").transform(table)
    pd.testing.assert_frame_equal(filled[table.columns].mask(table.isna()), table)
    assert (filled["pay"] - truth["pay"])[table["pay"].isna()].abs().mean() < 0.5 * truth["pay"].std()
    assert filled["bonus"].isna().equals(filled["job"] == "clerk")
    assert filled["lead"][table["lead"].isna()].max() < table["lead"].min()
    assert "missingindicator_pay" in filled


def test_ids_and_text_are_not_saved(saved):
    assert b"clerk" in saved.read_bytes()
    assert b"secret" not in saved.read_bytes()


def test_a_custom_learner_is_refused_and_can_be_pickled(tmp_path):
    table = punch(correlated())
    fitted = imputer(recipe=cellfill.Recipe(learner=Ridge())).fit(table)
    with pytest.raises(ValueError, match="pickle"):
        fitted.save(tmp_path / "model.cellfill")
    assert not list(tmp_path.iterdir())
    assert pickle.loads(pickle.dumps(fitted)).transform(table).equals(fitted.transform(table))


def test_an_interrupted_save_leaves_the_old_file(saved, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before, fitted = saved.read_bytes(), imputer().fit(correlated())
    monkeypatch.setattr(np, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fitted.save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


def test_a_newer_file_is_refused(saved):
    rewrite(saved, "header.json", lambda data: json.dumps(json.loads(data) | {"version": saving.VERSION + 1}))
    with pytest.raises(ValueError, match="saved by a newer cellfill"):
        cellfill.load(saved)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-1500] + bytes([data[-1500] ^ 1]) + data[-1499:],
        lambda data: pickle.dumps({"version": 1}),
    ],
    ids=["empty", "cut short", "one bit", "a pickle"],
)
def test_a_damaged_file_is_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ValueError, match=r"model\.cellfill is damaged"):
        cellfill.load(saved)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("header.json", b'{"version": 1}', "schema"),
        ("values.npy", as_bytes(np.zeros((3, 3))), "rows do not match"),
        ("values.npy", as_bytes(np.full((60, 10), 99.0)), "unknown labels"),
        ("values.npy", as_bytes(np.array([{}], dtype=object)), "allow_pickle=False"),
    ],
    ids=["header", "shape", "codes", "objects"],
)
def test_wrong_contents_are_refused_and_nothing_is_unpickled(saved, name, data, cause):
    rewrite(saved, name, lambda _: data)
    with pytest.raises(ValueError, match=f"is damaged.*{cause}"):
        cellfill.load(saved)


@pytest.mark.parametrize("name", ["absent/model.cellfill", "."])
def test_a_path_that_cannot_be_a_file_is_named(tmp_path, name):
    with pytest.raises(OSError, match="must name a file in a folder that exists"):
        imputer().fit(correlated()).save(tmp_path / name)
