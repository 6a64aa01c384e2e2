PYTHON ?= python3

.PHONY: conformance test unit lint bench

conformance: .venv/with-test
	.venv/bin/pytest conformance

test: .venv/with-test
	.venv/bin/pytest tests -n auto

unit: .venv/with-test
	.venv/bin/pytest tests/unit -n auto

lint: .venv/with-test .venv/with-lint .venv/with-bench
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: .venv/with-test .venv/with-bench
	.venv/bin/python -m benchmarks $(PARTS)

.venv/with-%: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable '.[$*]'
	touch $@

.venv/bin/pip:
	$(PYTHON) -m venv .venv
