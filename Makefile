PYTHON ?= python3
SECONDS ?= 600
BIN := .venv/bin
comma := ,
EXTRAS ?= test$(if $(shell command -v java),$(comma)spark)

.PHONY: demo test lint fuzz emulated bench

demo: .venv/has-base
	$(BIN)/python -m bench.weblog build/demo/access.log 100000
	$(BIN)/logkin friends pairs examples/friends.txt --format table
	$(BIN)/logkin report build/demo/access.log
	$(BIN)/logkin report build/demo/access.log -o build/demo/report.html
	@echo "Open build/demo/report.html in a browser. For the live dashboard, run:"
	@echo "  $(BIN)/logkin serve build/demo/access.log"

test: .venv/has-$(EXTRAS)
	@$(BIN)/python -m compileall -q src  # many tests start the command
	$(BIN)/python -m pytest -n 2 --dist loadfile $(if $(ALL),--all)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

fuzz: .venv/has-test
	$(BIN)/python -m tests.parsing.fuzz $(SECONDS)

emulated: .venv/has-lint
	tests/kernels/emulated.sh

bench: .venv/has-test$(comma)spark$(comma)hdfs$(comma)peers
	$(BIN)/python -m bench $(SECTIONS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@
