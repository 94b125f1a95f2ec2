PYTHON ?= python3.11
BIN := .venv/bin
LOWEST ?= build/lowest
OUTSIDE ?= build/outside
A39 := data/DLR-Highway-Traffic-dataset_v1-1-0.zip

.PHONY: demo test test-extended test-outside test-lowest lint a39 speed

demo: .venv/.package
	$(BIN)/corner sweep

test: .venv/.test
	$(BIN)/pytest

# These also need chromium, firefox, g++ and unshare on the PATH.
test-extended: .venv/.dev $(A39) data/asam/openscenarioxml/.done data/asam/opendrive/.done test-outside
	$(BIN)/pytest -m extended

# The CommonRoad export with the newest commonroad-io, and with the older one that the outside planners bring.
test-outside: $(OUTSIDE)/export/.done $(OUTSIDE)/planners/.done
	$(OUTSIDE)/export/bin/python -m pytest -m extended tests/outside/test_commonroad_export.py
	$(OUTSIDE)/planners/bin/python -m pytest -m extended tests/outside

# The lowest version that pyproject.toml allows of each dependency, with the newest of what those need.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct pyproject.toml \
	  --extra openscenario --extra ray --extra sb3 -o $(LOWEST)/versions.txt
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) -c $(LOWEST)/versions.txt -e '.[ray,test]'
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/numba $(LOWEST)/bin/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

a39: libraries/a39/library.json
	$(BIN)/corner sweep --data libraries/a39

speed: .venv/.dev
	$(BIN)/python -m benchmarks.speed

libraries/a39/library.json: | $(A39)
	$(BIN)/corner fit $(A39) -o libraries/a39

$(A39): | .venv/.package
	$(BIN)/python scenarios/fetch_a39.py $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 11))' 2>/dev/null || { \
	  echo "MetaDrive 0.4.3 needs Python 3.11. Install it, or name it: make PYTHON=/path/to/python3.11"; exit 2; }
	$(PYTHON) -m venv .venv

.venv/.package: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e .
	@touch $@

.venv/.test .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e '.[$*]'
	@touch .venv/.package $@

# commonroad-io's protobuf clashes with Ray's, so these venvs lie over ours and borrow everything else from it.
$(OUTSIDE)/%/bin/python: | .venv/.test
	$(BIN)/python -m venv --without-pip $(OUTSIDE)/$*
	$(BIN)/python -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
	  > $(OUTSIDE)/$*/lib/python3.11/site-packages/borrowed.pth

$(OUTSIDE)/export/.done: Makefile | $(OUTSIDE)/export/bin/python
	$(@D)/bin/python -m pip install --quiet --no-warn-conflicts commonroad-io==2026.1
	@touch $@

$(OUTSIDE)/planners/.done: Makefile | $(OUTSIDE)/planners/bin/python
	$(@D)/bin/python -m pip install --quiet --no-warn-conflicts commonroad-reactive-planner==2025.1 commonroad-io==2024.3
	$(@D)/bin/python -m pip install --quiet --no-deps highway-env==1.12.2
	@touch $@

# ASAM's checkers pin versions that clash with ours and with each other's.
data/asam/%/.done: | $(BIN)/python
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install --quiet asam-qc-$*==1.0.0
	@touch $@
