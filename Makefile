# Every target sets up what it needs in .venv. PYTHON picks the interpreter (3.11 or later).
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel services services-stop bench bench-service bench-timing bench-fraud papers chaos fuzz

demo: .venv/with-base
	@$(BIN)/sayso demo

test: .venv/with-test
	deploy/services exec $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the wheel, and runs the demo from it in a clean environment outside the checkout.
wheel:
	away=$$(mktemp -d) && trap 'rm -rf "$$away"' EXIT && $(PYTHON) -m venv "$$away" && \
	"$$away/bin/pip" wheel --quiet --no-deps --wheel-dir "$$away" . && \
	"$$away/bin/pip" install --quiet --no-compile -c constraints.txt "$$away"/sayso-*.whl && \
	cd "$$away" && ! bin/pip show --quiet torch scikit-learn 2>/dev/null && bin/sayso demo | grep 'same voice.* accept'

bench: .venv/with-test
	$(BIN)/python -m tests.benchmarks.side_by_side build/bench
	$(BIN)/python -m tests.benchmarks.kernels

bench-service: .venv/with-test
	deploy/services exec $(BIN)/python -m tests.benchmarks.service build/bench $(PARTS)

bench-timing: .venv/with-test
	$(BIN)/python -m tests.benchmarks.timing build/bench

bench-fraud: .venv/with-test
	$(BIN)/python -m tests.benchmarks.fraud build/bench

papers: .venv/with-test
	$(BIN)/python -m tests.benchmarks.papers build/bench docs/figures $(PARTS)

chaos: .venv/with-test
	CHAOS=full deploy/services exec $(BIN)/pytest -s --timeout 1800 tests/chaos

fuzz: .venv/with-test .venv/with-fuzz
	for parser in messages templates audiosocket twilio start; do $(BIN)/python -m tests.fuzz $$parser 60 || exit; done

services:
	@deploy/services start

services-stop:
	@deploy/services stop

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed; set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.$(if $(filter-out base,$*),[$*])'
	@touch $@
