# Each target installs what it needs into a virtual environment, which it makes if there is none.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-gpu lint bench bench-gpu generate

demo: $(VENV)/.installed-demo
	$(BIN)/python -m tensorbrook run examples/digits.py

# For example: make test ARGS="-k reductions"
test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal -m "not slow" $(ARGS)

# The tests that build environments or start many processes.
test-slow: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -m slow $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# For example: make bench ARGS="transformer --rounds 5", or ARGS=all
bench: $(VENV)/.installed-bench $(VENV)/.has-openvino
	$(BIN)/python -m benchmarks $(ARGS)

# On an NVIDIA GPU: every op's samples, the device's own tests, and the training examples.
test-gpu: $(VENV)/.installed-dev $(VENV)/.installed-cuda
	TENSORBROOK_CUDA=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 8 tests/cuda $(ARGS)
	TENSORBROOK_CUDA=1 $(BIN)/python -m tensorbrook run examples/digits.py
	TENSORBROOK_CUDA=1 $(BIN)/python -m tensorbrook run examples/keras_digits.py

# Its peers are other builds of PyTorch and JAX than those of `bench`: give it a VENV of its own.
bench-gpu: $(VENV)/.installed-bench-gpu
	$(BIN)/python -m benchmarks gpu $(ARGS)

# Rewrites the files that follow from the public modules.
generate: $(VENV)/.installed-dev
	$(BIN)/python -m tools.tensorflow_names
	$(BIN)/python -m tools.compatibility
	$(BIN)/python -m tools.snapshot $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Its only other dependency is NumPy; the one that is left out reports each import to its makers.
$(VENV)/.has-openvino: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps openvino==2026.5.1
	@touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
