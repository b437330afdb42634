PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TF219_VENV ?= .venv-tf219
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable
# Several processes with a thread each are quicker than one with several.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest
IN_PARALLEL := --numprocesses 2 --dist loadfile --no-loadscope-reorder
CHOSEN := not exhaustive
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-all quick lint docs torch-tests tensorflow-tests test-tf219

run: $(VENV)/.installed
	$(BIN)/python -m recipes.simclr $(ARGS)

test: $(VENV)/.installed-dev
	@echo "Three parts follow. Each prints its output when it ends."
	$(MAKE) --jobs 2 --output-sync --keep-going torch-tests lint tensorflow-tests

test-all: $(VENV)/.installed-dev
	$(INSTALL) '.[bench]' --no-compile
	$(MAKE) test CHOSEN=

# The engines do not share a process, so TensorFlow's own tests run apart from the rest.
torch-tests: $(VENV)/.installed-dev
	$(PYTEST) $(IN_PARALLEL) -m "$(CHOSEN)"

tensorflow-tests: $(VENV)/.installed-dev
	$(PYTEST) tests/engines/tensorflow -m "$(CHOSEN)"

# The versions of a TPU VM, with TensorFlow's build for CPUs in the place of tensorflow-tpu.
test-tf219: $(TF219_VENV)/.installed
	OMP_NUM_THREADS=1 $(TF219_VENV)/bin/python -m pytest tests/engines/tensorflow

quick: $(VENV)/.installed-dev
	$(PYTEST) $(IN_PARALLEL) -m "not slow and not exhaustive"

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed
	$(BIN)/python -m framework.cli.reference > docs/reference/settings.md

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

# Most of these libraries' modules are never imported, so the tests compile those that they use.
$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]' --no-compile
	touch $@ $(VENV)/.installed

$(TF219_VENV)/.installed: pyproject.toml constraints-tpu.txt
	$(PYTHON) -m venv $(TF219_VENV)
	$(TF219_VENV)/bin/python -m pip install --constraint constraints-tpu.txt --no-compile \
		--editable '.[tfds]' tensorflow-cpu gcsfs pytest
	touch $@
