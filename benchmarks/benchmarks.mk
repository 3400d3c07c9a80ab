# CORPUS holds train.txt and test.txt; docs/benchmarks.md says what else each suite takes.
CORPUS ?= build/corpus
BENCH_WORK ?= build/bench

.PHONY: bench
bench: $(VENV)/.with-bench ## Time tallygram beside its peers on CORPUS; SUITES picks some
	$(PYTHON) benchmarks/run.py "$(CORPUS)" "$(BENCH_WORK)" $(SUITES) $(BENCH_OPTIONS)
