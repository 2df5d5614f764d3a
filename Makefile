# make run      set up .venv and serve; takes UPSTREAM=URL and ARGS="--port 9000 ..."
# make test     set up .venv, then run every check and test; takes PYTEST_ARGS="..."
# make format   format the code and fix what the linter can
# make local    add torch and transformers to .venv, for the classifier defense and judge
# make clean    remove .venv and the caches

PYTHON ?= python3
VENV ?= .venv

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
SERVE_ARGS = $(if $(UPSTREAM),--upstream "$$UPSTREAM") $(ARGS)
TESTED_CPU_TORCH := torch==2.13.0+cpu

.PHONY: run test check format dev local vllm clean
.NOTPARALLEL:

run: $(VENV)/.plain
	@extra=$$($(BIN)/python scripts/needed_extra.py $(SERVE_ARGS)) && \
	if [ -n "$$extra" ]; then $(MAKE) --no-print-directory --silent "$$extra"; fi
	@exec $(BIN)/sluicegate serve $(SERVE_ARGS)

test: check
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile $(PYTEST_ARGS)

check: dev
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

dev: $(VENV)/.dev
local: $(VENV)/.local
vllm: $(VENV)/.vllm

clean:
	rm -rf .venv build dist *.egg-info .hypothesis .*_cache

# Each file below marks a finished step, so a step that was interrupted is done again.

$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	{ echo 'Sluicegate needs Python 3.11 or newer. Name one, as in PYTHON=python3.12' >&2; exit 2; }
	@$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.plain: pyproject.toml | $(VENV)/.created
	@echo "Installing Sluicegate into $(VENV)"
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/.local: pyproject.toml | $(VENV)/.torch
	@echo "Installing the local model server"
	@$(INSTALL) --editable '.[local]'
	@touch $@

$(VENV)/.vllm: pyproject.toml | $(VENV)/.created
	@echo "Installing vLLM, which is several GB"
	@$(INSTALL) --editable '.[vllm]'
	@touch $@

$(VENV)/.dev: pyproject.toml | $(VENV)/.torch
	@echo "Installing Sluicegate and its development tools into $(VENV)"
	@$(INSTALL) --editable '.[dev,local,train]'
	@touch $@ $(VENV)/.plain $(VENV)/.local

# On Linux, plain `torch` brings several GB of CUDA. Without a GPU, look for a CPU build: first
# wherever pip is set up to look, then through uv, which knows where PyTorch publishes them.
$(VENV)/.torch: | $(VENV)/.created
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then \
	  echo "Installing torch for the CPU"; \
	  $(INSTALL) '$(TESTED_CPU_TORCH)' 2>/dev/null || \
	  { $(INSTALL) uv && $(BIN)/uv pip install --python $(BIN)/python --torch-backend cpu torch; } || \
	  echo "No CPU build of torch could be had; the standard build follows, which is larger"; \
	fi
	@touch $@
