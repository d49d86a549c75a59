# A thin front for CMake. `make` builds build/unspool; README.md lists the other targets.
BUILD ?= build
PYTHON ?= /usr/bin/python3
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
RUNTIMES ?= all
GENERATOR = $(if $(shell command -v ninja),-G Ninja)
CONFIGURE = cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,$(GENERATOR)) \
	--log-level=NOTICE $(CMAKE_FLAGS)

.PHONY: all demo test check quick test-runtimes test-sanitized test-packages fuzz fuzzers damage lint format bench install dist abi clean

all:
	@$(CONFIGURE)
	@cmake --build $(BUILD) --target unspool

demo:
	@scripts/setup build demo
	@$(MAKE) --no-print-directory all
	@scripts/demo $(BUILD)

test:
	@scripts/setup build test
	@$(MAKE) --no-print-directory check

# The tests without the set-up.
check:
	@$(CONFIGURE) -DUNSPOOL_TESTS=ON
	@cmake --build $(BUILD)
	@ctest --test-dir $(BUILD) --output-on-failure --parallel 2
	UNSPOOL_BUILD=$(BUILD) $(PYTHON) -m pytest -q $(PYTEST_FLAGS)

# The unit tests, and the files of tests/quick.txt: under a minute, for everyday work.
quick:
	@$(MAKE) --no-print-directory check PYTEST_FLAGS="$(PYTEST_FLAGS) $$(xargs <tests/quick.txt)"

# The tests that take a version of Python, Java or node, on each. RUNTIMES=ends takes the oldest and
# newest.
test-runtimes:
	@UNSPOOL_RUNTIMES=$(RUNTIMES) $(MAKE) --no-print-directory test \
		PYTEST_FLAGS="$(PYTEST_FLAGS) tests/languages -k 'python- or java- or node-'"

test-sanitized:
	@$(MAKE) --no-print-directory test BUILD=$(BUILD)-sanitized \
		CMAKE_FLAGS="$(CMAKE_FLAGS) -DUNSPOOL_SANITIZE=address,undefined"

fuzz: fuzzers all
	@$(PYTHON) fuzz/run.py --build $(BUILD) --fuzzers $(BUILD)-fuzz $(FUZZ)

fuzzers:
	@scripts/setup build test
	@CXX=clang++-19 cmake -S . -B $(BUILD)-fuzz $(GENERATOR) --log-level=NOTICE $(CMAKE_FLAGS) \
		-DCMAKE_C_COMPILER=clang-19 -DCMAKE_C_FLAGS_RELWITHDEBINFO="-O1 -g1" \
		-DUNSPOOL_FUZZERS=ON -DUNSPOOL_SANITIZE=address,undefined
	@cmake --build $(BUILD)-fuzz --target fuzzers

damage: all
	@scripts/setup build test
	@$(PYTHON) fuzz/damage.py --build $(BUILD) $(DAMAGE)

lint:
	@scripts/setup build test bench lint
	@$(CONFIGURE) -DUNSPOOL_TESTS=ON -DUNSPOOL_BENCHMARKS=ON
	@scripts/lint $(BUILD)

format:
	@scripts/lint --format

bench:
	@scripts/setup build test bench
	@$(CONFIGURE) -DUNSPOOL_BENCHMARKS=ON
	@cmake --build $(BUILD)
	@$(PYTHON) bench/run.py --build $(BUILD) $(BENCH)

install:
	@$(CONFIGURE)
	@cmake --build $(BUILD)
	cmake --install $(BUILD) --prefix $(PREFIX)

dist:
	@scripts/setup build dist
	@PYTHON=$(PYTHON) scripts/dist $(BUILD)/dist

# Installs each package in a bare Debian root, and uses it there. This needs to be run as root.
test-packages: dist
	@scripts/setup test packages
	UNSPOOL_BUILD=$(BUILD) $(PYTHON) -m pytest -q tests/distribution $(PYTEST_FLAGS)

# Records additions to the public interface. The tests hold later builds to the record.
abi:
	@$(CONFIGURE)
	@cmake --build $(BUILD) --target unspool_shared
	@$(PYTHON) scripts/abi.py --record $(BUILD)/libunspool.so

clean:
	rm -rf $(BUILD) $(BUILD)-sanitized $(BUILD)-fuzz
