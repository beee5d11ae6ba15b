PYTHON ?= python3
EXTRAS ?= test
BIN := .venv/bin
comma := ,

.PHONY: demo test lint bench

demo: .venv/has-base
	$(BIN)/python -m bench.weblog build/demo/access.log 100000
	$(BIN)/logkin friends pairs examples/friends.txt --format table
	$(BIN)/logkin report build/demo/access.log
	$(BIN)/logkin report build/demo/access.log -o build/demo/report.html
	@echo "Open build/demo/report.html in a browser."

test: .venv/has-$(EXTRAS)
	$(BIN)/python -m pytest -n 2 --dist loadfile

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/has-test$(comma)spark$(comma)hdfs
	$(BIN)/python -m bench $(SECTIONS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@
