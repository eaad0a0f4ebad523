PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest

.PHONY: demo demo-trays demo-potatoes test test-oldest fuzz docs bench

demo: .venv/installed
	$(BIN)/sk-hsi demo

demo-trays: .venv/installed
	$(BIN)/sk-hsi demo --trays

demo-potatoes: .venv/installed-dev
	$(BIN)/sk-hsi demo --potatoes

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -q -n 2 --dist worksteal
	$(MAKE) docs

test-oldest: $(OLDEST)/installed
	$(OLDEST)/bin/pytest -q -n 2 --dist worksteal $(TESTS)

# Afresh each time, since the tutorials and the reference change with the code. Warnings are errors.
docs: .venv/installed-dev
	rm -rf docs/_build docs/api
	$(BIN)/python -m sphinx -M html docs docs/_build -W -q

# The README's picture.
docs/demo_map.png: demo
	$(BIN)/python docs/demo_map.py sk-hsi-demo/map.tif $@

# The picture on the manual's first page.
docs/grades.png: docs
	cp docs/_build/tutorials/belt/grades.png $@

fuzz: .venv/installed-dev
	$(BIN)/python -m tests.fuzz $(FUZZ)

bench: .venv/installed-peers
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	touch $@ .venv/installed

.venv/installed-peers: .venv/installed-dev
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev,peers]"
	touch $@

# Every "name>=version" in pyproject.toml becomes the constraint "name==version".
$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	grep -oE '[[:alnum:]_.-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > $(OLDEST)/lowest.txt
	$(OLDEST)/bin/python -m pip install --quiet --no-compile -c $(OLDEST)/lowest.txt --editable ".[test]"
	touch $@
