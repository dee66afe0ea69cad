PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint

run: $(VENV)/installed-all
	$(BIN)/python app.py $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest --numprocesses 3 --dist loadgroup --max-worker-restart 0 $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The suffix names the extra: the whole product, or that with the developer tools.
$(VENV)/installed-%: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable ".[$*]"
	touch $@
