PYTHON ?= python3
VENV ?= .venv
INSTALLED = $(VENV)/.installed

.PHONY: install servers demo test lint

install: $(INSTALLED)

# What Debian lacks for the tests of the scaled set-up.
servers: .servers/bin/weed

demo: $(INSTALLED)
	$(VENV)/bin/cropward demo --home .demo $(ARGS)

test: $(INSTALLED)
	$(VENV)/bin/python -m pytest $(ARGS)

lint: $(INSTALLED)
	$(VENV)/bin/python -m pip install --quiet --constraint constraints.txt import-linter mypy ruff
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

.servers/bin/weed:
	micromamba create --yes --quiet --prefix $(CURDIR)/.servers --channel conda-forge seaweedfs=4.18 docker-compose

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --constraint constraints.txt --editable '.[test]'
	touch $@
