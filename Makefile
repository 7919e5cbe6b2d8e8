PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: quickstart test test-numerics test-slow test-kills lint check

quickstart: .venv/.runtime
	$(BIN)/python launch.py run quickstart

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

test-numerics: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --optimised \
		tests/test_boxes.py tests/test_losses.py tests/test_objective.py tests/test_suppression.py

test-slow: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

test-kills: .venv/.dev
	folder=$$(mktemp -d) && $(BIN)/python benchmarks/kill_sweep.py $$folder/k --kills 3 --steps 400 && rm -r $$folder

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test test-numerics test-slow test-kills

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
