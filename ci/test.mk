# Tests and the demo. docs/internals/testing.md describes them.

SOAK_STEPS ?= 500
SOAK_SEED  ?= 1
FUZZ_TIME  ?= 10s
MAC_ARCH   ?= arm64
FABRICS_SEED ?= 1

PORTABLE_PACKAGES = ./mpilib/mpi/... ./mpilib/mpitest ./examples/...
# Where goroutines share most.
RACE_PACKAGES = ./internal/net/... ./launch/internal/daemon ./pmixsrv ./pmixsrv/internal/head ./mpilib/mpi ./mpilib/mpitest \
	$(addprefix ./mpilib/internal/,coll coll/board core engine ess/... rma transport/...)

FABRIC_PACKAGES = ./test/fabrics ./mpilib/internal/transport/ofi ./mpilib/internal/fault

E2E_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' --exclude-dir=build '^//go:build e2e' .)))
# make lint does the vetting.
GO_TEST      = $(GO) test -trimpath -vet=off
# These tests mostly wait, so more run at once than there are CPUs.
E2E_TEST     = $(GO_TEST) -tags e2e -count=1 -exec '$(CURDIR)/ci/as-root' -parallel 4 -p $(shell expr $$(nproc) + 1)

.PHONY: demo test test-deps lint unit race portable e2e soak packaging conformance applications architectures vm-test compatibility fabrics fuzz

demo: ## run examples on a throwaway Slurm cluster, installing what that needs
	@ci/install-deps demo
	@$(MAKE) --no-print-directory -s commands
	@$(GO) build -trimpath -buildvcs=false -o $(BUILD)/demo/ ./ci/demo ./examples/hello ./examples/heat
	@ci/as-root $(BUILD)/demo/demo $(BUILD)/demo || { test $$? = 77 && \
		echo 'There is no cluster, so this runs the example on this machine alone, with gompi run:' && \
		$(BUILD)/bin/gompi run -n 4 $(BUILD)/demo/hello; }

test: test-deps ## install what is missing, then lint, unit, portable and e2e
	@$(MAKE) --no-print-directory -j$$(nproc) plugins libmpi
	@$(MAKE) --no-print-directory -j1 lint unit portable e2e

test-deps:
	@ci/install-deps test

lint: plugins libmpi ## gofmt, go vet, golangci-lint, shellcheck and C warnings
	ci/lint

# The race detector cannot see into assembly, so with it the portable code runs instead.
unit: ## unit tests, and those of RACE_PACKAGES again with the race detector
	$(GO_TEST) ./...
	$(GO_TEST) -race -short $(RACE_PACKAGES)

race: ## all unit tests with the race detector
	$(GO_TEST) -race ./...

# The tag selects the files that macOS gets, as test/imports checks. To vet, Go compiles the
# standard library for macOS too, which takes a third less time without optimization.
portable: ## vet the Go library for macOS, and test that build of it on this machine
	GOOS=darwin GOARCH=$(MAC_ARCH) $(GO) vet -trimpath -gcflags='all=-N -l -dwarf=false' $(PORTABLE_PACKAGES)
	$(GO_TEST) -short -tags gompi_portable $(PORTABLE_PACKAGES)

e2e: all ## end-to-end tests on throwaway clusters; E2E_FLAGS go to go test
	$(E2E_TEST) -timeout 20m $(E2E_FLAGS) $(E2E_PACKAGES)

soak: all ## SOAK_STEPS steps with random kills, seeded by SOAK_SEED
	$(E2E_TEST) -timeout 0 -v -run '^TestSoak$$' ./test/e2e/faults -soak.steps $(SOAK_STEPS) -soak.seed $(SOAK_SEED) $(E2E_FLAGS)

packaging: test-deps all ## the tests of the packages, with the Debian ones and a build for other prefixes
	$(E2E_TEST) -timeout 20m -v ./test/e2e/packages -packaging $(E2E_FLAGS)

conformance: all ## MPICH's test suite on the MPI library; CONFORMANCE_FLAGS=-h lists the flags
	$(GO) build -trimpath -buildvcs=false -o $(BUILD)/test/ ./test/conformance
	ci/as-root $(BUILD)/test/conformance $(CONFORMANCE_FLAGS)

applications: ## Debian's LAMMPS, HDF5, PETSc and Quantum ESPRESSO on the MPI library, installing them
	@ci/install-deps applications
	@$(MAKE) --no-print-directory all
	$(E2E_TEST) -v -run '^TestApplications' ./test/e2e/libmpi -applications $(E2E_FLAGS)

architectures: test-deps all ## cross builds, and the whole library's tests on arm64, with jobs on s390x and 386
	$(E2E_TEST) -timeout 20m -v ./test/e2e/arch -architectures $(E2E_FLAGS)

vm-test: ## some end-to-end tests under cgroup v2 and Yama, on Debian's kernel in QEMU; VM_TESTS selects among them
	@ci/install-deps vm
	ci/vm-test

compatibility: test-deps all ## the tests of other MPIs, with MVAPICH and every mode of Intel MPI, installing them
	ci/as-root ci/conda-peers all
	$(E2E_TEST) -v ./test/e2e/clients -compatibility $(E2E_FLAGS)

fabrics: test-deps all ## the tests of libfabric on every provider and release; FABRICS_SEED seeds the stand-in
	$(GO_TEST) -count=1 -timeout 30m -p 1 $(FABRIC_PACKAGES) -fabrics -fabrics.seed $(FABRICS_SEED)
	$(E2E_TEST) -timeout 30m ./test/e2e/fabric -fabrics -fabrics.seed $(FABRICS_SEED) $(E2E_FLAGS)

fuzz: ## run each fuzz target for FUZZ_TIME
	GO='$(GO)' ci/fuzz $(FUZZ_TIME)
