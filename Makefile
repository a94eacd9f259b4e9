PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint oldest bench fuzz

demo: $(VENV)/.demo
	PATH="$(abspath $(BIN)):$$PATH" sh fixtures/demo.sh

test: $(VENV)/.test
	$(BIN)/python -m pytest -n auto $(ARGS)

lint: $(VENV)/.test node_modules/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

# The tests of what a dependency's version can affect: parsing, arithmetic and the command line.
VERSIONED := batch/test_ci cli/test_cli readers/tensorflow/test_events \
	readers/test_every_field printers/test_export readers/test_formats readers/test_short_cuts compare/test_structure \
	readers/tensorflow/test_tensorflow printers/test_tensors readers/test_text_forms readers/test_weight_files compare/weights/test_weights \
	sources/test_hub

# Those, against the oldest dependencies that pyproject.toml allows.
oldest:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --disable-pip-version-check -e '.[all]' \
		pytest pytest-xdist hypothesis jsonschema markdown-it-py safetensors $$($(PYTHON) tests/oldest.py)
	.venv-oldest/bin/python -m pytest -n auto -m 'not external' $(VERSIONED:%=tests/%.py) $(ARGS)

# One that misses a target does not keep the others from running.
bench: $(VENV)/.test .venv-peers/.ready
	missed=0; for each in "speed --peers .venv-peers $(ARGS)" scaling page recovery following causes lines predictions; do \
		$(BIN)/python -m benchmarks.$$each || missed=1; \
	done; exit $$missed

fuzz: $(VENV)/.test
	$(INSTALL) atheris
	$(BIN)/python -m tests.fuzz $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/python
	$(INSTALL) -e '.[gguf,run]'
	$(BIN)/python -m compileall -q protodump
	touch $@

$(VENV)/.test: pyproject.toml | $(BIN)/python
	$(INSTALL) -e '.[all,test,lint]'
	$(BIN)/python -m compileall -q protodump
	touch $@

node_modules/.ready: package.json package-lock.json
	npm ci --include=dev --loglevel=error
	touch $@

# The peers start fastest with an older ml_dtypes.
.venv-peers/.ready:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --disable-pip-version-check \
		'ml_dtypes<0.6' onnx onnxruntime polygraphy colored onnx-diagnostic
	touch $@
