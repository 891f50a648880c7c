# Each target installs what it needs into $(VENV). Start with `make demo`.
PYTHON ?= python3
VENV ?= .venv
QUIX_VENV ?= .venv-quix
BIN := $(VENV)/bin
UV := $(BIN)/uv --system-certs
INSTALL := $(UV) pip install --compile-bytecode

.PHONY: help demo test lint kafka bench chaos check-deploy constraints python-version

help:
	@echo "make demo         the real worker on real data (MODEL=lt|elt|flow, EVENTS=N to stop after N)"
	@echo "make test         linters, types and tests; those on Apache Kafka need Java 17 and Maven"
	@echo "make lint         linters and types alone"
	@echo "make kafka        Apache Kafka on localhost:9092; needs Java 17 and Maven"
	@echo "make bench        speed beside other stacks (ARGS=--help for options)"
	@echo "make check-deploy the deployment files, with their own tools"
	@echo "make chaos        100 faults on three brokers, and a check that no alert is lost (ARGS=--help)"
	@echo "make constraints  pin new dependencies in constraints.txt (ARGS=--upgrade to renew all)"

demo: $(VENV)/.has-$(if $(filter flow,$(MODEL)),flow,core)
	$(BIN)/stream-svdd demo $(if $(MODEL),--model $(MODEL)) $(if $(EVENTS),--events $(EVENTS))

# The end-to-end tests mostly wait, so three run at a time even on two cores.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist worksteal $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: python-version
	$(PYTHON) -m deploy.kafka.local $(ARGS)

bench: $(VENV)/.has-flow $(QUIX_VENV)/.has-quix
	$(BIN)/python -m benchmarks.speed --quix-python $(QUIX_VENV)/bin/python $(ARGS)

check-deploy:
	deploy/check.sh

chaos: $(VENV)/.has-core
	$(BIN)/python -m benchmarks.chaos $(ARGS)

constraints: $(BIN)/uv
	$(UV) pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file constraints.txt $(ARGS)

python-version:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "stream-svdd needs Python 3.11 or newer, and '$(PYTHON)' is not. Try: make PYTHON=python3.11 ..." >&2; \
		exit 1; }

$(BIN)/uv:
	@$(MAKE) --no-print-directory python-version
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

PACKAGE_core := .
PACKAGE_flow := .[flow]
PACKAGE_dev := .[dev,flow]

$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --constraints constraints.txt --editable '$(PACKAGE_$*)'
	@touch $@

# Quix Streams pins an older confluent-kafka than the worker's.
$(QUIX_VENV)/.has-quix: benchmarks/speed/requirements-quix.txt | $(BIN)/uv
	$(UV) venv --quiet --allow-existing --python $(BIN)/python $(QUIX_VENV)
	$(INSTALL) --python $(QUIX_VENV)/bin/python --requirements $<
	@touch $@
