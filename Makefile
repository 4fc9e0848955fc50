# Each target makes what it needs, in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
PIP := $(VENV)/bin/python -m pip install --quiet
PYTEST := $(VENV)/bin/python -m pytest
FROM_SOURCE := --no-build-isolation -Csetup-args=-Dwerror=$(or $(WERROR),false)
# Turns the editable install off, so that PYTHONPATH decides what is imported.
NOT_EDITABLE := MESONPY_EDITABLE_SKIP=$(CURDIR)/build/dev

.PHONY: demo test lint sanitize test-no-avx bench

demo: $(VENV)/built
	$(VENV)/bin/bagmix demo

test: $(VENV)/has-test
	$(PYTEST)

lint: $(VENV)/has-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	PYTHONPATH=src $(NOT_EDITABLE) $(VENV)/bin/lint-imports

# The kernel tests, on a second build.
sanitize: $(VENV)/has-test
	CXXFLAGS="-g1 -fno-sanitize-recover=all" $(PIP) $(FROM_SOURCE) --no-deps --upgrade --target build/sanitized \
		-Cbuild-dir=build/sanitize -Csetup-args=-Db_sanitize=address,undefined -Csetup-args=-Db_lundef=false \
		-Csetup-args=-Doptimization=1 -Csetup-args=-Dwerror=false .
	PYTHONPATH=build/sanitized $(NOT_EDITABLE) ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$(c++ -print-file-name=libasan.so) $$(c++ -print-file-name=libstdc++.so)" \
		$(PYTEST) --capture=sys tests/kernels

# On an emulated x86-64 processor that has no AVX. It needs qemu-user.
test-no-avx: $(VENV)/has-test
	qemu-x86_64 -cpu Nehalem $(PYTEST) tests/kernels

bench: $(VENV)/has-bench
	$(VENV)/bin/python -m bench.compare

# An editable install, which compiles again on import whenever a kernel has changed.
$(VENV)/built: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade "pip>=25.1"
	$(PIP) --group build
	$(PIP) $(FROM_SOURCE) -Cbuild-dir=build/dev --editable .
	touch $@

$(VENV)/has-%: $(VENV)/built
	$(PIP) --group $*
	touch $@
