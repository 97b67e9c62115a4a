PYTHON ?= python3
JOBS ?= 3
BIN := .venv/bin
UV := .venv-lowest/bin/uv pip
PYTEST := bin/pytest --numprocesses $(JOBS) --dist loadfile --no-loadscope-reorder

.PHONY: serve test test-all test-lowest test-image test-install lint bench

serve: .venv/has-base
	@exec $(BIN)/minvol serve $(ARGS)

test: .venv/has-dev
	.venv/$(PYTEST) -m 'not slow' $(ARGS)

test-all: .venv/has-dev
	.venv/$(PYTEST) $(ARGS)

test-lowest: .venv-lowest/has-dev
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-lowest/kernels .venv-lowest/$(PYTEST) $(ARGS)

# It needs root and buildah, and no Docker engine.
test-image: export BUILDAH_ISOLATION ?= chroot
test-image: .venv/has-dev
	buildah build --pull=missing --network host --tag minvol .
	$(BIN)/pytest tests/release/test_image.py $(ARGS)

test-install: .venv/has-dev
	$(BIN)/pytest tests/release/test_install.py $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python -m benchmarks.solver $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "minvol needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing minvol and its pinned dependencies into .venv ..."
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@

# pip cannot choose the lowest versions, and uv can.
.venv-lowest/has-dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/python -m pip install --quiet --constraint constraints.txt uv
	$(UV) compile --python .venv-lowest --quiet --extra sklearn --resolution lowest-direct pyproject.toml > .venv-lowest/lowest.txt
	grep '^pytest' constraints.txt >> .venv-lowest/lowest.txt
	$(UV) install --python .venv-lowest --quiet --constraint .venv-lowest/lowest.txt --editable '.[dev]'
	@touch $@
