PYTHON ?= python3
BIN := .venv/bin
CHECKED := build/checked
ENGINE := $(shell find coldchain -name '*.pxd')
# These run on the bounds-checked engine. The pinned schedules, the theory and all other tests run on the optimized one.
ENGINE_TESTS := $(filter-out %/test_theory.py,$(wildcard tests/simulator/test_*.py tests/results/test_*.py))
QUICK_TESTS := tests/platform tests/instance/test_instance.py tests/generators/test_shapes.py \
    tests/simulator/test_kernel.py tests/simulator/test_rules.py tests/results/test_metrics.py \
    tests/results/test_cost.py tests/trace_adapters/test_spans.py

.PHONY: demo test test-quick test-bounds lint build bench clean

demo: build
	$(BIN)/coldchain demo -o out/demo

# Each build and the type check use one core, so the two chains run side by side.
test: .venv/dev
	$(MAKE) -j 2 lint test-bounds
	$(BIN)/pytest -q -n 2 --dist worksteal $(addprefix --ignore ,$(ENGINE_TESTS))

# A subset for while you work.
test-quick: build .venv/dev
	$(BIN)/pytest -q -n 2 --dist worksteal $(QUICK_TESTS)

# The engine's tests on a copy that is compiled with bounds checks. Most of its functions cannot raise, so a failed
# check reaches pytest as a warning.
test-bounds: .venv/dev
	rm -rf $(CHECKED) && mkdir -p $(CHECKED)
	cp -r coldchain generators pipeline trace_adapters examples tests setup.py pyproject.toml README.md LICENSE $(CHECKED)
	find $(CHECKED) -name '*.so' -delete
	cd $(CHECKED) && COLDCHAIN_BOUNDSCHECK=1 $(CURDIR)/$(BIN)/python setup.py -q egg_info build_ext --inplace
	cd $(CHECKED) && COLDCHAIN_BOUNDSCHECK=1 \
	    $(CURDIR)/$(BIN)/python -m pytest -q -n 2 --dist worksteal -W error::pytest.PytestUnraisableExceptionWarning \
	    $(ENGINE_TESTS)

lint: build .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

build: .venv/built

bench: build
	$(BIN)/pip install -q -e '.[bench]'
	for name in simulator details platforms overload rules scale growth whole_day ingest large_traces telemetry generate study policies suite own_rules fidelity jobs accuracy busy live; do $(BIN)/python -m benchmarks.$$name || exit 1; done

clean:
	rm -rf .venv build dist coldchain/built_from.txt
	find coldchain -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/built: pyproject.toml setup.py $(ENGINE) $(ENGINE:.pxd=.py) | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

# What the tests need is read from pyproject.toml, so that installing it does not compile the engine again.
.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -c "import tomllib; p = tomllib.load(open('$<', 'rb'))['project']; print(*p['dependencies'], *p['optional-dependencies']['dev'], sep='\n')" > $@.txt
	$(BIN)/pip install -q --no-compile -r $@.txt
	touch $@
