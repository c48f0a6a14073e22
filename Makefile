PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

OLDEST := $(VENV)-oldest
# Those that lean most on other packages.
OLDEST_TESTS := tests/data/tables/formats/test_detect.py tests/data/tables/test_source.py \
	tests/data/tables/values/test_infer.py tests/data/test_encoding.py tests/cli/test_export.py \
	tests/estimators/test_forests.py tests/estimators/test_to_sklearn.py

.PHONY: demo docs test test-suite test-versions test-oldest test-stock lint bench

demo: $(VENV)/.weald
	$(BIN)/weald baseline --demo

test: lint test-suite

test-suite: $(VENV)/.test
	$(BIN)/pytest -n auto

test-versions: $(VENV)/.test
	$(MAKE) --jobs=2 --output-sync test-oldest test-stock

# At the lowest versions that pyproject.toml declares.
test-oldest: $(VENV)/.test
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct --editable ".[onnx,dask]"
	$(BIN)/uv pip install --quiet --python $(OLDEST) pytest hypothesis duckdb "psycopg[binary]"
	$(OLDEST)/bin/pytest -q $(OLDEST_TESTS)

# As on a Numba newer than those tested.
test-stock: $(VENV)/.test
	$(BIN)/pytest -q -m stock tests/kernels/test_compiler.py

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site, in site/. A warning, such as a broken link, fails it.
docs: $(VENV)/.test
	$(BIN)/sphinx-build --fail-on-warning --fresh-env --quiet docs site

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.weald: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# pip is slow to install this many packages.
$(VENV)/.test $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(VENV) --editable ".[$*]"
	touch $@
