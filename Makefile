PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test weights

demo: .venv/installed
	$(BIN)/cellfill impute examples/penguins.csv -o filled.csv

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

weights: .venv/installed-test
	$(BIN)/python -m cellfill.training

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@
