# `make help` lists the targets. Each sets up what it needs in a virtual environment of its own.
BASE_PYTHON ?= python3
VENV ?= .venv
PYTHON := $(VENV)/bin/python
TALLYGRAM := $(VENV)/bin/tallygram
READY := $(VENV)/.with-core

.DEFAULT_GOAL := help
.PHONY: help demo test lint
.PRECIOUS: $(VENV)/.with-%

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | awk -F':.*## ' '{printf "  %-13s %s\n", $$1, $$2}'

$(PYTHON):
	$(BASE_PYTHON) -m venv $(VENV)

# .with-test stands for the project installed with its [test] extra, and so on.
$(VENV)/.with-%: pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -e '.$(if $(filter core,$*),,[$*])'
	@touch $@

DEMO := build/demo
demo: $(READY) ## Count, query, score and generate from Python's own manual
	$(PYTHON) pipeline/demo_text.py $(DEMO)
	$(TALLYGRAM) count $(DEMO)/text -o $(DEMO)/counts --split sentences --force
	$(TALLYGRAM) sql $(DEMO)/counts --query continuations --param prefix="is an" --param top=5
	$(TALLYGRAM) build $(DEMO)/counts -o $(DEMO)/manual.tgm --force
	$(TALLYGRAM) next $(DEMO)/manual.tgm "The return value of the" --top 5
	$(TALLYGRAM) perplexity $(DEMO)/manual.tgm $(DEMO)/held-out.txt
	$(TALLYGRAM) generate $(DEMO)/manual.tgm "A class" --seed 1

test: $(VENV)/.with-test ## Run the tests
	$(PYTHON) -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(PYTEST_OPTIONS)

lint: $(VENV)/.with-lint ## Check style and types
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

include pipeline/batches.mk pipeline/text.mk pipeline/google-books.mk pipeline/cluster.mk pipeline/serve.mk
include benchmarks/benchmarks.mk pipeline/beyond.mk
