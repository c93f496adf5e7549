PYTHON ?= python3
DATA ?= ../shared/data
TOOLS := rdt-recoc bhnn speaker-actor backtrack-parser
PACKAGES := rl-core $(TOOLS)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
BENCH := PYTHONPATH=benchmarks OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 $(BIN)/python
LINT_IMPORTS := $(BIN)/lint-imports --no-cache --no-logo
PYTEST := DATA=$(DATA) $(BIN)/pytest -q -rs -n 2 --dist loadfile

.PHONY: install demo lint test-all test-release test-bounds test-oldest fuzz dist clean

install: .venv/installed

# CPU torch goes in first, so that no later step pulls the CUDA build of several GB.
.venv/created:
	$(PYTHON) -m venv .venv
	$(PIP) "pip>=25.1"
	$(PIP) --no-deps --no-index torch==2.13.0 2>/dev/null \
	  || { [ "$$(uname)" = Linux ] && $(PIP) --no-deps --index-url https://download.pytorch.org/whl/cpu torch; } \
	  || $(PIP) torch
	touch $@

.venv/installed: .venv/created $(PACKAGES:%=packages/%/pyproject.toml)
	$(PIP) $(PACKAGES:%=-e packages/%)
	touch $@

.venv/group-%: .venv/installed pyproject.toml
	$(PIP) --group $*
	touch $@
.PRECIOUS: .venv/group-%

demo: install
	@for tool in $(TOOLS); do printf '\n== %s ==\n' $$tool; $(BIN)/$$tool demo || exit 1; done

dist: .venv/created
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist $(PACKAGES:%=./packages/%)

lint: .venv/group-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(PACKAGES:%=packages/%/src)
	$(LINT_IMPORTS) $(PACKAGES:%=packages/%/.importlinter)

test-all: lint
	$(PYTEST)

test-release: .venv/group-release test-bounds
	$(PYTEST) --dist load -m release

# Kernels check no index, so they run once with numba's checks on. Its cache would not tell the two apart.
test-bounds: .venv/group-test
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/build/checked-kernels $(PYTEST) packages/rdt-recoc packages/backtrack-parser \
	  packages/bhnn/tests/test_grids.py packages/rl-core/tests/test_kernels.py tests/test_readers.py tests/test_model_files.py

test-%: .venv/group-test
	$(BIN)/ruff check packages/$*
	$(BIN)/ruff format --check packages/$*
	$(BIN)/mypy packages/$*/src
	$(LINT_IMPORTS) packages/$*/.importlinter
	$(PYTEST) packages/$*

# Every dependency at its declared lower bound. That torch is a download of several GB.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	sed -n 's/^    "\(.*\)>=\([^,]*\).*",$$/\1==\2/p' packages/*/pyproject.toml > .venv-oldest/bounds.txt
	.venv-oldest/bin/python -m pip install --quiet "pip>=25.1"
	.venv-oldest/bin/python -m pip install --quiet -c .venv-oldest/bounds.txt --group test $(PACKAGES:%=-e packages/%)
	DATA=$(DATA) .venv-oldest/bin/pytest -q -rs -n 2 --dist loadfile $(ARGS)

fuzz: .venv/group-test
	$(BIN)/python tests/fuzzing.py $(or $(MINUTES),10) $(READERS)

bench-scaling: .venv/group-release
	$(BENCH) benchmarks/scaling.py --data $(DATA) $(ARGS)

bench-breadth: .venv/group-bench-breadth
	$(BENCH) benchmarks/breadth/run.py --data $(DATA) $(ARGS)

bench-devices: .venv/group-bench-bhnn
	$(BENCH) benchmarks/devices.py --data $(DATA)

bench-%: .venv/group-bench-%
	$(BENCH) packages/$*/benchmarks/run.py --data $(DATA) $(ARGS)

clean:
	rm -rf .venv .venv-oldest build dist .mypy_cache .pytest_cache .ruff_cache .hypothesis
