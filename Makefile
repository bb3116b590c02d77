PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs install

demo: install
	$(BIN)/evalmill run examples/demo/suite.yaml

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install
	$(BIN)/python docs/write_reference.py
	$(BIN)/python docs/write_schema.py

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[local,dev]'
	touch $@
