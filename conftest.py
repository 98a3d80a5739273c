"""The examples in the docs run in a scratch folder that holds a copy of `examples/`."""

import shutil

import pytest


@pytest.fixture
def scratch(request, tmp_path, monkeypatch):
    shutil.copytree(request.config.rootpath / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _doctests_in_scratch(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("scratch")
