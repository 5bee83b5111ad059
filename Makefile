PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST_ARGS ?= -n 3 --dist loadfile --no-loadscope-reorder

.PHONY: demo check test lint format reference lock clean

demo: $(VENV)/.runtime
	@$(BIN)/python examples/demo.py

# The quick loop. It needs nothing in .tools.
check: lint
	ENBR_TEST_EXAMPLES=6 $(BIN)/pytest --quick -q -rfE $(PYTEST_ARGS)

test: lint
	$(BIN)/python -m tests.support.install
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest $(PYTEST_ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Fills in the tables of docs/reference.md from the code.
reference: $(VENV)/.dev
	$(BIN)/python -m tests.packaging.reference

# Needs uv. The files hold hashes and no URL.
lock:
	uv pip compile -q --universal --python-version 3.11 --generate-hashes --no-header --no-annotate \
		pyproject.toml -o requirements/runtime.txt
	uv pip compile -q --universal --python-version 3.11 --generate-hashes --no-header --no-annotate \
		pyproject.toml --group dev -c requirements/runtime.txt -o requirements/dev.txt
	echo hatchling | uv pip compile -q --universal --python-version 3.11 --generate-hashes --no-header \
		--no-annotate - -c requirements/dev.txt -o requirements/build.txt

clean:
	rm -rf $(VENV) .tools build dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "enbr needs Python 3.11 or newer: set PYTHON to one.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime $(VENV)/.dev: $(VENV)/.%: requirements/%.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --require-hashes -r $<
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
