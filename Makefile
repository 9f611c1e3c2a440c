PYTHON ?= python3
BIN := .venv/bin
# Three workers fill two cores, since many tests wait for a server.
PYTEST := $(BIN)/pytest -q -n 3 --dist loadgroup
# Without bytecode, every process that a test starts would compile segmill again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint types bench

demo: .venv/installed
	$(BIN)/segmill demo demo

test: .venv/installed
	$(PYTEST) -m "not slow"

test-all: .venv/installed
	$(PYTEST)

bench: .venv/installed
	$(BIN)/uv pip install -q --python $(BIN)/python -c constraints.txt -e ".[bench]"
	$(BIN)/python -m benchmarks.lloyd
	$(BIN)/python -m benchmarks.nights
	$(BIN)/python -m benchmarks.jobs
	$(BIN)/python -m benchmarks.everything
	$(BIN)/python -m benchmarks.algorithms speed
	$(BIN)/python -m benchmarks.text_files 1000

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# flows/, tasks/ and sql/ install inside the package. Checkers see that only in a tree of links.
types: .venv/installed
	rm -rf build/linked && mkdir -p build/linked/segmill
	ln -s "$(CURDIR)"/src/segmill/* "$(CURDIR)"/flows "$(CURDIR)"/tasks "$(CURDIR)"/sql build/linked/segmill
	MYPYPATH=build/linked $(BIN)/mypy -p segmill
	PYTHONPATH=build/linked $(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/uv || ($(PYTHON) -m venv .venv && $(BIN)/pip install -q uv)
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -c constraints.txt -e ".[dev]"
	touch $@
