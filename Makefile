# Needs only python3 and make. Each target sets up what it uses in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
EXTRAS := -e ".[plot,sklearn,mpi,dask,hadoop,azure]" # Ray comes with the group "test"

# The tests start Python some thousand times, and each start would compile dryas again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-quick test-bytecode test-install test-lowest check setup bench docs serve-docs
.PHONY: publish-bench test-ranks test-openmpi test-slurm test-arm

run: $(VENV)/.run
	mkdir -p out
	$(BIN)/python examples/make_points.py out/points.csv
	$(BIN)/dryas kmeans out/points.csv -k 8 -o out/centers.csv --labels out/labels.txt --plot out/clusters.png

# One process more than two cores, since many tests wait for a server or a time-out.
SIDE_BY_SIDE := -n 3 --dist loadgroup --no-loadscope-reorder
test: $(VENV)/.test
	$(BIN)/python -m pytest $(SIDE_BY_SIDE) $(ARGS)

# All but the tests that start MPI, Ray, Dask, Hadoop or the Azure engine.
test-quick: $(VENV)/.test
	$(BIN)/python -m pytest $(SIDE_BY_SIDE) -m "not cluster" $(ARGS)

# Each Python has its own bytecode: make test-bytecode PYTHON=python3.13 VENV=.venv/3.13
test-bytecode: $(VENV)/.light
	$(BIN)/python -m pytest tests/compiler tests/lambdas tests/plan tests/checkpoint/test_canonical.py $(ARGS)

# From a wheel and from a git URL, outside the checkout. It takes PYTHON and VENV in the same way.
test-install: $(VENV)/.light
	$(BIN)/python -m pytest tests/test_installing.py $(ARGS)

# The newest versions that this Python has wheels of.
$(VENV)/.light: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --only-binary :all: -e . pandas psutil pytest pytest-timeout scipy
	touch $@

# The core dependencies at the lower bounds in pyproject.toml.
LOWEST = $(shell sed -n '/^dependencies/,/^]/s/.*"\(.*\)>=\(.*\)".*/\1==\2/p' pyproject.toml)
LOWEST_TESTS ?= formats lambdas columns store/test_records.py store/test_store.py \
	apps/test_kmeans.py apps/test_matmul.py kernels engines/test_local.py
test-lowest:
	$(PYTHON) -m venv $(VENV)/lowest
	$(VENV)/lowest/bin/python -m pip install --quiet -e . $(LOWEST) \
		biopython duckdb matplotlib pandas polars psutil pytest pytest-timeout scikit-learn
	$(VENV)/lowest/bin/python -m pytest $(addprefix tests/,$(LOWEST_TESTS)) \
		--ignore tests/formats/test_urls.py --ignore tests/formats/test_uploads.py \
		-k "not azurite and not notebook" $(ARGS)

# These three need root on Debian, and install the packages that they name.
APART := tests/launchers/apart.sh
LAUNCHERS := $(VENV)/launchers
test-ranks: $(LAUNCHERS)/.installed
	$(APART) "" $(LAUNCHERS)/bin/python -m pytest tests/conformance --engine mpi --ranks 16 $(ARGS)

test-openmpi: $(LAUNCHERS)/.installed
	MPI4PY_LIBMPI=libmpi.so.40 OMPI_MCA_oob_tcp_if_include=lo $(APART) openmpi-bin \
		$(LAUNCHERS)/bin/python -m pytest tests/engines/test_mpi.py $(ARGS)

test-slurm: $(LAUNCHERS)/.installed
	$(APART) "slurmctld slurmd slurm-client munge openmpi-bin libpmix-dev" tests/launchers/slurm.sh \
		$(LAUNCHERS)/bin/python -m pytest tests/launchers/under_slurm.py $(ARGS)

$(LAUNCHERS)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --constraint constraints.txt -e ".[mpi,dask]" \
		dask-jobqueue==0.9.0 mpich pandas patsy psutil pytest pytest-timeout scipy
	touch $@

# On an emulated 64-bit Arm CPU, which is slow. It needs Debian on x86-64.
ARM_TESTS ?= engines/test_arm_and_x86.py kernels lambdas compiler
test-arm: $(VENV)/arm/.installed $(VENV)/core/.installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE OTHER_PYTHON=$(abspath $(VENV))/core/bin/python \
		$(VENV)/arm/bin/python -m pytest --timeout 3000 $(addprefix tests/,$(ARM_TESTS)) $(ARGS)

check: $(VENV)/.check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual, as a site in site/. Its search needs a server, which `make serve-docs` starts.
docs: $(VENV)/.docs
	PATH="$(abspath $(BIN)):$$PATH" NO_MKDOCS_2_WARNING=1 mkdocs build --strict

serve-docs: docs
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory site

setup: $(VENV)/.check $(VENV)/.bench $(VENV)/core/.installed

bench: $(VENV)/.bench $(VENV)/core/.installed $(VENV)/tuplex/.tried
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

publish-bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.publish

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --upgrade pip
	touch $@

$(VENV)/.run: pyproject.toml constraints.txt | $(VENV)/.created
	$(INSTALL) -e ".[plot]"
	touch $@

$(VENV)/.docs: pyproject.toml constraints.txt | $(VENV)/.created
	$(INSTALL) -e . --group docs
	touch $@

$(VENV)/.test: pyproject.toml constraints.txt | $(VENV)/.created
	$(INSTALL) $(EXTRAS) --group test
	touch $@

$(VENV)/.check $(VENV)/.bench: $(VENV)/.%: $(VENV)/.test
	$(INSTALL) --group $*
	touch $@

# Tuplex needs old versions of its own dependencies, and is built for only some Pythons.
$(VENV)/tuplex/.tried: | $(VENV)/.created
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet tuplex==0.3.6 || rm -r $(@D)/bin
	touch $@

# Start-up is measured with the core dependencies alone.
$(VENV)/core/.installed: pyproject.toml constraints.txt | $(VENV)/.created
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --constraint constraints.txt -e .
	touch $@

$(VENV)/arm/.installed: pyproject.toml constraints.txt tests/arm.sh
	tests/arm.sh $(@D) --constraint constraints.txt -e . psutil pytest pytest-timeout
	touch $@
