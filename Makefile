PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt torch==2.13.0 --editable

.PHONY: demo test acceptance lint bench gpu

demo: .venv/runs
	$(BIN)/relaywall demo

test: .venv/installed
	$(PYTEST) -m "not acceptance"

acceptance: .venv/installed
	$(PYTEST) -m acceptance

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python benchmarks/default_path.py
	$(BIN)/python benchmarks/solvers.py
	$(BIN)/python benchmarks/inversion.py
	$(BIN)/python benchmarks/streaming.py
	$(BIN)/python benchmarks/live.py
	$(BIN)/python benchmarks/networks.py
	$(BIN)/python benchmarks/slabs.py

gpu: .venv/installed
	$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no CUDA device.')"
	$(BIN)/pytest --quiet tests/on_gpu.py
	$(BIN)/python benchmarks/gpu.py

.venv/runs: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/installed: .venv/runs
	$(INSTALL) ".[bike,dev,tcspc]"
	touch $@

# Apart, since the lidar's driver has no wheel for some machines.
.venv/live: .venv/installed
	$(INSTALL) ".[live]"
	touch $@

# y-tal is under the GPL, so it stays out of .venv. Its viewers are not needed.
.venv-ytal/installed:
	$(PYTHON) -m venv .venv-ytal
	.venv-ytal/bin/pip install --quiet numpy==1.26.4 scipy==1.17.1 h5py==3.16.0 nptyping==2.5.0 \
		PyYAML==6.0.5 tqdm==4.70.2 psutil==7.2.2 dill==0.4.1 numba==0.68.1
	.venv-ytal/bin/pip install --quiet --no-deps y-tal==0.20.0
	touch $@
