PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)/lowest

.PHONY: demo open docs outputs test test-quick test-lowest test-wheel lint bench dev clean

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.app $(VENV)/.docs: $(VENV)/.%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@ $(VENV)/.core

# The tests start hundreds of commands, and each would compile the source again where Python may not write bytecode.
$(VENV)/.test $(VENV)/.dev: $(VENV)/.%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m compileall -q src
	touch $@ $(VENV)/.core $(VENV)/.test

# A rule's life, on a synthetic loan book.
demo: $(VENV)/.core
	PATH="$(abspath $(BIN)):$$PATH" sh examples/demo.sh

# The workbench, in a browser.
open: $(VENV)/.app
	$(BIN)/gainwise open --example lending

# The manual as a site with search, in build/site.
docs: $(VENV)/.docs
	$(BIN)/python -m manual.reference
	$(BIN)/mkdocs build --quiet
	@echo "To read it with search: $(BIN)/python -m http.server --bind 127.0.0.1 --directory build/site"

# Writes the output that the manual's examples print into their pages.
outputs: $(VENV)/.test
	GAINWISE_WRITE_OUTPUTS=1 $(BIN)/python -m pytest tests/test_guides.py::test_the_examples_run -n auto --maxprocesses 4

test: $(VENV)/.test
	$(BIN)/python -m pytest -n auto --maxprocesses 4

test-quick: $(VENV)/.test
	$(BIN)/python -m pytest -m "not engine" -n auto --maxprocesses 4

# The quick tests again, with each dependency at the lowest version that pyproject.toml allows.
test-lowest: $(LOWEST)/.test
	$(LOWEST)/bin/python -m pytest -m "not engine" -n auto --maxprocesses 4

$(LOWEST)/.test: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet uv
	rm -rf $(LOWEST)
	$(BIN)/uv venv --quiet --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(LOWEST) --resolution lowest-direct --editable ".[test]"
	touch $@

# The docs' examples on the wheel alone, in a fresh environment outside the checkout.
test-wheel: $(VENV)/.test
	$(BIN)/python -m pip install --quiet uv
	fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT \
		&& $(BIN)/uv build --quiet --python $(BIN)/python --out-dir "$$fresh" \
		&& $(BIN)/uv venv --quiet --python $(BIN)/python "$$fresh/env" \
		&& $(BIN)/uv pip install --quiet --compile-bytecode --python "$$fresh/env" "$$(echo "$$fresh"/*.whl)[sklearn,serve,onnx]" "onnxruntime" \
		&& GAINWISE_TEST_ENV="$$fresh/env" $(BIN)/python -m pytest tests/test_guides.py -n auto --maxprocesses 4

# Adds the linters, Spark, and the drivers for PostgreSQL and the browsers.
dev: $(VENV)/.dev

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: dev
	$(BIN)/python -m benchmarks $(ONLY)

clean:
	rm -rf $(VENV) demo build dist
