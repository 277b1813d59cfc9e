# Needs only Python 3.11 or newer: uv is installed into .tools, and all else into .venv.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --locked --python .tools/bin/python

.PHONY: demo test lint bench

demo: $(UV)
	$(RUN) fewpoints fit sample:digits

test: $(UV)
	$(RUN) pytest -q -n 2 --dist loadfile

lint: $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports --no-cache

# SECTIONS="distances prune" runs only those.
bench: $(UV)
	$(RUN) --group bench python -m benchmarks $(SECTIONS)

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet "uv>=0.9"
