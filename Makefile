# The version in .python-version where it is installed, as OCR needs it; otherwise the default interpreter.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(shell python$(PYTHON_VERSION) -V >/dev/null 2>&1 && echo python$(PYTHON_VERSION) || echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/pip install -q --only-binary :all: --no-deps --no-compile
PORT ?= 8000
# Libraries are compiled to bytecode on first import, which makes installation quicker.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint bench pins

run: .venv/installed
	$(BIN)/metricis serve --demo --port $(PORT)

test: .venv/installed-dev
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Needs uv. Run it after changing the dependencies in pyproject.toml.
pins:
	uv pip compile -q --universal --upgrade --python-version $(PYTHON_VERSION) --no-header --no-annotate pyproject.toml --extra ocr -o requirements.txt
	uv pip compile -q --universal --upgrade --python-version $(PYTHON_VERSION) --no-header --no-annotate pyproject.toml --all-extras -c requirements.txt -o requirements-dev.txt

.venv/pyvenv.cfg: .python-version
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("Metricis needs Python 3.14 or later.")'
	$(PYTHON) -m venv --clear .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml requirements.txt
	$(INSTALL) -r requirements.txt -e .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(INSTALL) -r requirements-dev.txt
	touch $@
