# Each target sets up what it needs first.
SHELL := bash
PYTHON ?= python3
BIN := .venv/bin
DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)
BUILD_PACKAGES := g++ make python3-dev python3-venv
RIG_PACKAGES := gcc-avr avr-libc avrdude libsimavr-dev libelf-dev arduino-core-avr arduino-builder
LONG_PACKAGES := gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm
TEST_PACKAGES := libosmesa6 xvfb xauth iproute2 liburdfdom-tools chromium

# The tests start hundreds of processes. Each module is compiled once, when it is first needed.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup setup-demo debian debian-demo demo lint test test-long test-jazzy test-kilted bench lock docs

# Installs those of the Debian packages $(1) that are missing.
define apt_install
	@missing=$$(for package in $(1); do \
		dpkg-query -W -f '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || echo $$package; \
	done); \
	if [ -z "$$missing" ]; then :; \
	elif ! command -v apt-get >/dev/null; then echo "No apt here. Install the like of:" $$missing; \
	else \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -q && \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $$missing; \
	fi
endef

# Installs this package with the extra $(1), at the locked versions. The tests and benchmarks need
# torch, whose small CPU build comes from PyTorch's own index, or else from where pip is set to look.
define uv_install
	@if UV_HTTP_RETRIES=0 $(UV) --torch-backend cpu --dry-run --reinstall torch >/dev/null 2>&1; then \
		set -- --torch-backend cpu; \
	else \
		links=$${PIP_FIND_LINKS:-$$($(BIN)/pip config get global.find-links 2>/dev/null)}; \
		set -- $$(for each in $$links; do echo --find-links $$each; done); \
	fi; \
	set -x; $(UV) "$$@" --editable '.[$(1)]'
endef
UV := $(BIN)/uv pip install --python $(BIN)/python --constraints requirements/lock.txt
SOURCES := pyproject.toml setup.py CMakeLists.txt package.xml \
	$(wildcard msg/* launch/*.py requirements/*)

setup: .venv/installed

setup-demo: .venv/installed-demo

debian-demo:
	$(call apt_install,$(BUILD_PACKAGES))

debian:
	$(call apt_install,$(BUILD_PACKAGES) $(RIG_PACKAGES) $(TEST_PACKAGES))

$(BIN)/uv: | debian-demo
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements/lock.txt uv

.venv/installed-demo: $(SOURCES) | $(BIN)/uv
	$(call uv_install,web)
	touch $@

.venv/installed: $(SOURCES) | debian $(BIN)/uv
	$(call uv_install,dev)
	touch .venv/installed-demo $@

lock: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --extra bench --universal --python-version 3.11 \
		--upgrade --no-annotate --quiet --custom-compile-command 'make lock' --output-file requirements/lock.txt

docs: setup
	$(BIN)/python docs/generate.py

demo: setup-demo
	$(BIN)/furuta train --out $(DEMO)/policy
	$(BIN)/furuta launch sim policy:=$(DEMO)/policy duration:=10 record:=$(DEMO)/bag
	$(BIN)/furuta report $(DEMO)/bag --out $(DEMO)/report
	@echo "To watch your policy in the browser, and push it: $(BIN)/furuta demo $(DEMO)/policy"

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports

# Tests that run in real time have the machine to themselves.
test: lint
	$(BIN)/pytest -m 'not realtime and not long' --numprocesses 2 --dist worksteal
	$(BIN)/pytest -m 'realtime and not long'

test-long: setup test-jazzy
	$(call apt_install,$(LONG_PACKAGES))
	$(BIN)/pytest -m long

# CMake refuses a ROS that lies inside the source folder.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/furuta_ros

# The graph and the controllers on what a packaged Jazzy has: Python 3.12 and NumPy 1.26. uv finds
# that Python or downloads it, unless pyenv has it.
JAZZY := $(CACHE)/jazzy
JAZZY_PYTHON ?= $(firstword $(wildcard $(HOME)/.pyenv/versions/3.12.*/bin/python) 3.12)
test-jazzy: debian $(BIN)/uv
	$(BIN)/uv venv --clear --python $(JAZZY_PYTHON) $(JAZZY)
	echo 'numpy<2' > $(JAZZY)/limits.txt
	$(BIN)/uv pip install --python $(JAZZY) -c $(JAZZY)/limits.txt -b $(JAZZY)/limits.txt \
		'.[web,onnx,control]' hypothesis pytest pytest-xdist
	$(JAZZY)/bin/pytest -m 'not realtime and not long' --numprocesses 2 -W error::FutureWarning \
		test/nodes/test_{lockstep,controllers,policy}.py test/runner \
		test/policy/test_{controllers,course,adaptive}.py test/drivers/test_real_rig.py

# The graph and its sockets on ROS 2 Kilted, whose Fast DDS is version 3.
KILTED := $(CACHE)/kilted
test-kilted: debian $(BIN)/uv
	$(BIN)/uv venv --clear --python $(BIN)/python $(KILTED)
	$(BIN)/uv pip install --python $(KILTED) -r requirements/base.txt -r requirements/kilted-test.txt
	$(BIN)/uv pip install --python $(KILTED) --no-build-isolation --no-deps .
	$(KILTED)/bin/pytest test/nodes/test_sockets.py test/nodes/test_lockstep.py

bench: setup
	$(call uv_install,bench)
	$(BIN)/python -m benchmarks
