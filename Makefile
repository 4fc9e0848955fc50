# Each target makes what it needs, in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
PIP := $(VENV)/bin/python -m pip install --quiet
PYTEST := $(VENV)/bin/python -m pytest
# Each test's limit in seconds where the processor is emulated. pyproject.toml has the usual one.
EMULATED_TIMEOUT := 3600
WARNINGS := -Csetup-args=-Dwerror=$(or $(WERROR),false)
FROM_SOURCE := --no-build-isolation $(WARNINGS)
# Turns the editable install off, so that PYTHONPATH decides what is imported.
NOT_EDITABLE := MESONPY_EDITABLE_SKIP=$(CURDIR)/build/dev
# A second build, named after the target, and the setting that imports it.
SECOND_BUILD = $(PIP) $(FROM_SOURCE) --no-deps --upgrade --target build/$@/installed -Cbuild-dir=build/$@/meson .
ON_SECOND_BUILD = PYTHONPATH=$(CURDIR)/build/$@/installed $(NOT_EDITABLE)
# The commit that the benchmarks compare with. bench/peers/release.py names it too.
RELEASE := dfff75d

.PHONY: demo test lint docs guides dist bench bench-tools bench-release accuracy
.PHONY: test-wheel test-compat sanitize test-clang test-no-openmp test-no-avx test-other-architecture
.PHONY: dist-windows test-windows

demo: $(VENV)/built
	$(VENV)/bin/bagmix demo

test: $(VENV)/has-test
	$(PYTEST)

lint: $(VENV)/has-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	PYTHONPATH=src $(NOT_EDITABLE) $(VENV)/bin/lint-imports
	for header in $$(find cext -name '*.hpp'); do $(CXX) -std=c++17 -fsyntax-only -w -Icext $$header || exit; done

docs: $(VENV)/has-docs
	$(VENV)/bin/sphinx-build --quiet --fail-on-warning --fresh-env docs site

guides: $(VENV)/has-test $(VENV)/has-deep
	$(VENV)/bin/python tools/guides.py

# The sdist of the last commit, and a wheel built from it that carries its OpenMP. Linux only.
# The build folder lies as deep as build/dev, so that ccache sees the same commands.
dist: $(VENV)/has-dist
	rm -rf dist build/unrepaired
	$(VENV)/bin/python -m build --outdir build/unrepaired -Cbuild-dir=build/wheel $(WARNINGS) -Csetup-args=-Dopenmp=enabled
	$(VENV)/bin/auditwheel repair --strip --wheel-dir dist build/unrepaired/*.whl
	mv build/unrepaired/*.tar.gz dist

# It needs micromamba, and Debian's g++-mingw-w64-x86-64-posix.
dist-windows: $(VENV)/has-windows
	tools/build_windows_wheel.sh

bench: bench-tools bench-release
	$(VENV)/bin/python -m bench.compare

bench-tools: $(VENV)/has-bench

bench-release: build/release/$(RELEASE)

build/release/$(RELEASE): | $(VENV)/built
	rm -rf build/release
	mkdir -p build/release/source
	git archive --output build/release/source.tar $(RELEASE)
	tar -xf build/release/source.tar -C build/release/source
	$(PIP) --no-build-isolation --no-deps --target build/release/installed build/release/source
	touch $@

accuracy: $(VENV)/has-bench
	$(VENV)/bin/python -m bench.accuracy

test-wheel: dist
	$(VENV)/bin/python tools/check_install.py wheel

# It needs Debian's wine and wine64 too.
test-windows: dist-windows
	tools/test_windows.sh

# On the installed scikit-learn, and on the lowest that pyproject.toml allows.
test-compat: $(VENV)/has-test
	$(VENV)/bin/python tools/sklearn_suite.py
	$(VENV)/bin/python -m pip install --quiet --no-deps --upgrade --target build/lowest-sklearn \
		"$$(grep -o 'scikit-learn>=[0-9.]*' pyproject.toml | head -1 | tr '>' '=')"
	PYTHONPATH=build/lowest-sklearn $(VENV)/bin/python tools/sklearn_suite.py

sanitize: $(VENV)/has-test
	CXXFLAGS="-g1 -fno-sanitize-recover=all" $(SECOND_BUILD) -Csetup-args=-Db_sanitize=address,undefined \
		-Csetup-args=-Db_lundef=false -Csetup-args=-Doptimization=1 -Csetup-args=-Dwerror=false
	$(ON_SECOND_BUILD) ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$(c++ -print-file-name=libasan.so) $$(c++ -print-file-name=libstdc++.so)" \
		$(PYTEST) --capture=sys tests/kernels

# It needs Debian's clang and libomp-dev, or their like.
test-clang: $(VENV)/has-test
	CC=clang CXX=clang++ $(SECOND_BUILD) -Csetup-args=-Dopenmp=enabled
	$(ON_SECOND_BUILD) $(PYTEST) tests/kernels tests/runtime

test-no-openmp: $(VENV)/has-test
	$(SECOND_BUILD) -Csetup-args=-Dopenmp=disabled
	$(ON_SECOND_BUILD) $(VENV)/bin/bagmix info | grep -F "Threads: 1 (built without OpenMP)"
	$(ON_SECOND_BUILD) $(VENV)/bin/bagmix demo
	$(ON_SECOND_BUILD) $(PYTEST) tests/kernels

# On an emulated x86-64 processor that has no AVX. It needs qemu-user.
test-no-avx: $(VENV)/has-test
	PYTEST_TIMEOUT=$(EMULATED_TIMEOUT) qemu-x86_64 -cpu Nehalem $(PYTEST) tests/kernels

test-other-architecture: $(VENV)/built
	PYTEST_TIMEOUT=$(EMULATED_TIMEOUT) tools/test_other_architecture.sh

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
