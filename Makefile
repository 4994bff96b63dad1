PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench wheel-check

demo: .venv/.installed
	$(BIN)/python -m mer_tf.recipes.cross_cultural

test: .venv/.installed-dev
	$(BIN)/python -m pytest -n 2 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks.speed

wheel-check: .venv/.installed-dev
	$(BIN)/python tests/check_install.py wheel

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# musicnn is wanted for its checkpoint alone, and its own requirements are obsolete.
.venv/.installed-dev: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m pip install --quiet --no-deps musicnn
	touch $@ .venv/.installed
