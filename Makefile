PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: validate-snippets demo test test-fast lint benchmark simulation docs screenshots pins

demo: $(INSTALLED)
	$(BIN)/nodegap serve --demo

# The tests start hundreds of processes, which would each compile the project without a cache.
test: $(INSTALLED)
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# What needs no database, server or browser, and is no random or exhaustive search.
test-fast: $(INSTALLED)
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --quiet --numprocesses 2 -m "not slow" \
		--ignore tests/e2e --ignore tests/deploy --ignore tests/validators

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	NODEGAP_DATA_DIR=.mypy_cache/data $(BIN)/mypy
	$(BIN)/lint-imports

validate-snippets: $(INSTALLED)
	scripts/install_validators.sh .validators
	scripts/download_schemas.sh .validators
	SNIPPET_VALIDATORS=.validators $(BIN)/pytest tests/validators

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

simulation: $(INSTALLED)
	$(BIN)/python -m tests.simulation

docs: $(INSTALLED)
	$(BIN)/python scripts/write_rules_page.py
	$(BIN)/python scripts/write_role_template.py

screenshots: $(INSTALLED)
	$(BIN)/python scripts/take_screenshots.py

pins: $(INSTALLED)
	$(BIN)/python -m tests.support.pinned

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -c "import hcl2; hcl2.loads('')"  # builds and caches Terraform's grammar
	touch $@
