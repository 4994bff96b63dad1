PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
LOCK := requirements.lock
INSTALL := $(BIN)/python -m pip install --quiet --constraint $(LOCK)
# Two test processes fill two cores, so further threads would only wait for each other.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n 2

.PHONY: demo test test-quick lint bench wheel-check platform-check lock

demo: .venv/.installed
	$(BIN)/python -m mer_tf.recipes.cross_cultural

test: .venv/.installed-dev
	$(PYTEST) --dist loadfile --no-loadscope-reorder

test-quick: .venv/.installed-dev
	$(PYTEST) --dist worksteal -m "not trains"

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.library
	$(BIN)/python -m benchmarks.service

# This alone ignores the lock, and takes the newest packages as a user's pip does.
wheel-check:
	$(PYTHON) tests/check_install.py wheel

platform-check: .venv/.installed-dev
	$(BIN)/python tests/check_platforms.py

# LiteRT needs backports.strenum, whose 1.3 is for Python below 3.11. pip heeds that, and uv does not.
lock: .venv/.installed-dev
	echo 'backports.strenum<1.3' | $(BIN)/uv pip compile setup.cfg --extra dev --constraint - \
		--universal --python-version 3.14 --upgrade \
		--quiet --no-annotate --custom-compile-command "make lock" --output-file $(LOCK)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: setup.cfg $(LOCK) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

# musicnn is wanted for its checkpoint alone, and its own requirements are obsolete.
.venv/.installed-dev: setup.cfg $(LOCK) | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) --no-deps musicnn==0.1.0
	touch $@ .venv/.installed
