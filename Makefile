PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt
# Without bytecode, the large dependencies take three times as long to start.
export UV_COMPILE_BYTECODE := 1
export UV_PYTHON_DOWNLOADS := never

.PHONY: demo setup test kernels test-slow lint docs constraints

demo: .venv/product
	$(BIN)/noisyor demo

setup: .venv/everything

test: .venv/everything
	$(MAKE) --no-print-directory --jobs 2 kernels lint docs
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow" --durations 15 $(PYTEST_FLAGS)

# Else each of pytest's processes would compile them.
kernels: .venv/everything
	$(BIN)/python -m compileall -q noisyor evaluation pipeline preprocessing training
	$(BIN)/python -c 'import noisyor; noisyor.NoisyOR([2]).fit(open("README.md", encoding="utf-8").readlines())'

# With these, two cores would need over twenty minutes.
test-slow: .venv/everything
	$(BIN)/pytest -m slow

lint: .venv/everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p noisyor -p benchmarks
	$(BIN)/lint-imports

docs: .venv/everything
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict --quiet

# Pin what is installed now. Run it after upgrading a dependency and passing the tests.
# CuPy's two builds cannot be installed together, so their pins are kept, and changed by hand.
constraints:
	grep '^cupy-' constraints.txt > .venv/pins
	$(BIN)/uv pip freeze --quiet --python $(BIN)/python --exclude-editable \
		| grep -Ev '^(pip|setuptools|uv|cupy-.*)==' | sed 's/+cpu$$//' >> .venv/pins
	LC_ALL=C sort -t= -k1,1 .venv/pins > constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/product: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[demo]'
	@touch $@

# PGMax's metadata asks for some 190 packages, of which it imports three that are here anyway.
# The tests' CuPy has a folder of its own, where it cannot clash with the build that a GPU needs.
# pip fetches PyTorch, since uv does not read pip's settings, which may name a CPU build of it.
.venv/everything: .venv/product
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt torch
	$(INSTALL) --editable '.[embeddings,tfds]' --group dev
	$(INSTALL) --no-deps pgmax
	[ "$$(uname)" != Linux ] || $(INSTALL) --target .venv/cupy --group mock-card
	@touch $@
