PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo docs lint test test-gpu test-package test-onedl benchmark

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml setup.py $(wildcard requirements/*.txt)
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -e .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/python -m pip install -e '.[$*]'
	touch $@

demo: install
	$(BIN)/mmfood demo

docs: $(VENV)/.installed-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/docs
	@echo "The manual and the API reference: build/docs/docs/index.html"

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: $(VENV)/.installed-dev
	$(MAKE) --jobs 2 lint docs
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

test-gpu: $(VENV)/.installed-dev
	$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('PyTorch finds no GPU.')"
	$(BIN)/pytest tests/gpu
	$(BIN)/python tools/benchmarks/sampling.py --networks gourmetnet --sizes 320x320 --samples 100 --photos 20 \
		--only "plain loop" "mmfood API" "mmfood API, calibrated" "mmfood predict"

test-package:
	PYTHON=$(PYTHON) tools/check_package.sh

test-onedl:
	$(PYTHON) -m venv .venv-onedl
	MMCV_WITH_OPS=0 .venv-onedl/bin/python -m pip install -r requirements/onedl.txt -r requirements/common.txt -r requirements/dev.txt \
		-r projects/serving/requirements.txt
	.venv-onedl/bin/python -m pip install --no-deps -e .
	.venv-onedl/bin/pytest

benchmark: $(VENV)/.installed-benchmark
	$(BIN)/python tools/benchmarks/sampling.py
