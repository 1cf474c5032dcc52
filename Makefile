# Each target installs what it needs into a virtual environment, which it makes if there is none.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTHON_VERSIONS := 3.11 3.12 3.13 3.14
# The lock for the environment's Python, if that is a supported one.
LOCK = $(wildcard requirements/$(shell $(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())').txt)

.PHONY: demo test test-slow test-gpu lint licences bench bench-gpu generate lock dist nightly

demo: $(VENV)/.installed-demo
	$(BIN)/python -m tensorbrook run examples/digits.py

# For example: make test ARGS="-k reductions"
test: $(VENV)/.installed-dev $(VENV)/.has-keras-2
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal -m "not slow" $(ARGS)

# The tests that build environments or start many processes.
test-slow: $(VENV)/.installed-dev $(VENV)/.has-keras-2
	$(BIN)/python -m pytest -q -m slow $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Fails on a dependency whose licence pyproject.toml does not list.
licences: $(VENV)/.installed-dev
	$(BIN)/pip-licenses > /dev/null

# For example: make bench ARGS="transformer --rounds 5", or ARGS=all
bench: $(VENV)/.installed-bench $(VENV)/.has-openvino $(VENV)/.has-keras-2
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

# Moves the locks to the newest releases. For one package: make lock UPGRADE="-P numpy"
UPGRADE ?= --upgrade
lock: | $(BIN)/uv
	for version in $(PYTHON_VERSIONS); do \
	    $(BIN)/uv pip compile --quiet pyproject.toml --extra dev $(UPGRADE) --no-annotate \
	        --python-version $$version --python-platform linux --custom-compile-command "make lock" \
	        --output-file requirements/$$version.txt || exit; \
	done

# Writes the sdist and the wheel into dist/.
dist: | $(BIN)/uv
	$(BIN)/uv build --python $(BIN)/python

# Stamps today's date into the version. `make nightly dist` builds that.
nightly: $(VENV)/.installed-dev
	$(BIN)/python -m tools.nightly

$(BIN)/uv: | $(BIN)/python
	$(PIP_INSTALL) uv

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Its only other dependency is NumPy; the one that is left out reports each import to its makers.
$(VENV)/.has-openvino: | $(BIN)/python
	$(PIP_INSTALL) --no-deps openvino==2026.5.1
	@touch $@

# Its one dependency, `tensorflow`, would go over the files of `tensorflow-cpu`.
$(VENV)/.has-keras-2: | $(BIN)/python
	$(PIP_INSTALL) --no-deps tf-keras==2.22.0
	@touch $@

$(VENV)/.installed-%: pyproject.toml $(wildcard requirements/*.txt) | $(BIN)/python
	$(PIP_INSTALL) $(addprefix --constraint ,$(LOCK)) --editable ".[$*]"
	@touch $@
