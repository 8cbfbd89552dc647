.PHONY: bench bench-docs

BENCH_FLAGS   ?=
BENCH_RESULTS ?= $(BUILD)/bench/results.json

bench: ## compare with Open MPI and MPICH on a throwaway cluster (root; BENCH_FLAGS=-help)
	ci/conda-peers
	$(GO) run ./bench -out $(BUILD)/bench $(BENCH_FLAGS)

bench-docs: ## rewrite the figures and plots of docs/use/performance.md from BENCH_RESULTS
	$(GO) run ./bench -docs $(BENCH_FLAGS) $(BENCH_RESULTS)
