# Each target sets up what it needs first.
PYTHON ?= python3
BIN := .venv/bin
DEBIAN_PACKAGES := g++ make python3-dev python3-venv libosmesa6 xvfb xauth iproute2 \
	gcc-avr avr-libc avrdude libsimavr-dev libelf-dev arduino-core-avr liburdfdom-tools
DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)

# The tests start hundreds of processes. Each module is compiled once, when it is first needed.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup debian demo lint test test-long bench

setup: .venv/installed

debian:
	@missing=$$(for package in $(DEBIAN_PACKAGES); do \
		dpkg-query -W -f '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || echo $$package; \
	done); \
	if [ -z "$$missing" ]; then :; \
	elif ! command -v apt-get >/dev/null; then echo "No apt here. Install the like of:" $$missing; \
	else \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -q && \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $$missing; \
	fi

.venv/installed: pyproject.toml setup.py CMakeLists.txt package.xml \
		$(wildcard msg/* launch/*.py requirements/*) | debian
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/furuta train --out $(DEMO)/policy
	$(BIN)/furuta launch sim policy:=$(DEMO)/policy duration:=10 record:=$(DEMO)/bag
	$(BIN)/furuta report $(DEMO)/bag --out $(DEMO)/report

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Tests that run in real time have the machine to themselves.
test: lint
	$(BIN)/pytest -m 'not realtime and not long' --numprocesses 2 --dist worksteal
	$(BIN)/pytest -m 'realtime and not long'

test-long: setup
	$(BIN)/pytest -m long

bench: setup
	$(BIN)/python -m benchmarks
