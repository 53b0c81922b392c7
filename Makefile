PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# Python compiles only the modules that are used, which halves the install, and must keep them.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick test-peers check docs benchmarks

demo: $(INSTALLED)
	$(BIN)/geotell demo $(if $(PHOTOS),"$(PHOTOS)")

# One worker more than CI has cores, since many tests wait on a server or a browser.
test: $(INSTALLED)
	$(BIN)/pytest -n 3 --dist worksteal

test-quick: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

# Other people's servers, each in a virtual environment of its own. Needs Debian's PostGIS.
test-peers: $(INSTALLED) $(addprefix .peers/,litellm panoramax inspect)
	$(BIN)/pytest tests/peers

.peers/%: tests/peers/%.txt pyproject.toml
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet --no-compile --requirement $<
	touch $@

check: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python -m docs.write_commands

benchmarks: $(INSTALLED)
	$(BIN)/python -m benchmarks

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[local,train,ray,dev]'
	touch $@
