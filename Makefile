# Each target installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
# Many tests wait, so one more than the cores keeps them busy.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)

# Without cached bytecode, each of the tests' many processes compiles the product anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test test-long lint wheel real chaos bench histories

demo: .venv/has-core
	@$(BIN)/python -m orchestrator demo

quick: lint
	$(BIN)/python -m pytest -q -m pure

test: MARKS := not long
test-long: MARKS := long
test test-long: .venv/has-test
	for script in tests/setup/*.sh; do MARKS='$(MARKS)' sh $$script || exit 1; done
	$(BIN)/python -m pytest -n $(WORKERS) --maxprocesses 8 --dist worksteal -m '$(MARKS)'

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

wheel: .venv/has-core
	$(BIN)/python -m benchmarks.install

real: .venv/has-test
	$(BIN)/python -m benchmarks.real

chaos: .venv/has-test
	sh tests/setup/go.sh
	sh tests/setup/vitest.sh
	$(BIN)/python -m benchmarks.chaos
	$(BIN)/python -m benchmarks.soak

bench: .venv/has-test .venv/has-bench
	$(BIN)/python -m benchmarks

# It clones five public repositories.
histories: .venv/has-test
	$(BIN)/python -m benchmarks.real_commits
	$(BIN)/python -m benchmarks.regressions

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv

EXTRAS_test := [test,litellm,temporal]
EXTRAS_lint := [lint]
EXTRAS_bench := [bench]
.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.$(EXTRAS_$*)'
	@touch $@
