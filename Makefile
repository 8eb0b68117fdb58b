PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test clients check lock

# Index the example notes into .demo, on the embedded store, and search them.
demo: .venv/installed
	$(BIN)/cluspr index examples/notes --home .demo
	$(BIN)/cluspr search "automobile repair" --limit 3 --home .demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Real clients for the tests to run against the service. They need npm, and an older `elasticsearch` than ours.
clients: .venv/clients/installed

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock:
	uv pip compile --quiet --upgrade --universal --python-version $(shell cat .python-version) --no-header --no-annotate --extra dev pyproject.toml -o requirements.lock

.venv/installed: pyproject.toml requirements.lock $(wildcard cluspr_es/kernels/*.py)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

.venv/clients/installed: tests/clients/requirements.txt tests/clients/package.json
	$(PYTHON) -m venv .venv/clients
	.venv/clients/bin/pip install --quiet --no-compile --requirement tests/clients/requirements.txt
	cp tests/clients/package.json .venv/clients
	cd .venv/clients && npm install --loglevel error --ignore-scripts  # with --prefix, npm ignores its global settings
	touch $@
