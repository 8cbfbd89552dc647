# Tests and the demo. docs/testing.md describes them.

SOAK_STEPS ?= 500
SOAK_SEED  ?= 1
FUZZ_TIME  ?= 10s

E2E_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' --exclude-dir=build '^//go:build e2e' .)))
# These tests mostly wait, so more run at once than there are CPUs.
E2E_TEST     = $(GO) test -trimpath -tags e2e -count=1 -exec '$(CURDIR)/ci/as-root' -parallel 4

.PHONY: demo test test-deps lint unit e2e soak fuzz

demo: ## run examples on a throwaway Slurm cluster, installing what that needs
	@ci/install-deps demo
	@$(MAKE) --no-print-directory -s commands
	@$(GO) build -trimpath -buildvcs=false -o $(BUILD)/demo/ ./ci/demo ./examples/hello ./examples/heat
	@ci/as-root $(BUILD)/demo/demo $(BUILD)/demo || { test $$? = 77 && \
		echo 'There is no cluster, so this runs the example on this machine alone, with gompi run:' && \
		$(BUILD)/bin/gompi run -n 4 $(BUILD)/demo/hello; }

test: test-deps ## install what is missing, then lint, unit and e2e
	@$(MAKE) --no-print-directory -j1 lint unit e2e

test-deps:
	@ci/install-deps test

lint: plugins ## gofmt, go vet, golangci-lint, shellcheck and C warnings
	ci/lint

unit: ## unit tests, with the race detector
	$(GO) test -trimpath -race ./...

e2e: all ## end-to-end tests on throwaway clusters; E2E_FLAGS go to go test
	$(E2E_TEST) -timeout 20m $(E2E_FLAGS) $(E2E_PACKAGES)

soak: all ## SOAK_STEPS steps with random kills, seeded by SOAK_SEED
	$(E2E_TEST) -timeout 0 -v -run '^TestSoak$$' ./e2e/faults -soak.steps $(SOAK_STEPS) -soak.seed $(SOAK_SEED) $(E2E_FLAGS)

fuzz: ## run each fuzz target for FUZZ_TIME
	GO='$(GO)' ci/fuzz $(FUZZ_TIME)
