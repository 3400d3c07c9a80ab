# The table and plots of docs/beyond-fixed-order.md. The samples and the network stay in
# BEYOND_WORK and are reused; give each corpus a folder of its own, or delete it to train again.
BEYOND_WORK ?= build/beyond
BEYOND_IMAGES ?= docs/images

.PHONY: beyond
beyond: $(VENV)/.with-neural $(VENV)/.with-plot $(CORPUS)/train.txt $(CORPUS)/test.txt ## Plot orders 1-10, unbounded and a network on CORPUS
	$(PYTHON) benchmarks/beyond_fixed_order.py "$(CORPUS)" "$(BEYOND_WORK)" --images "$(BEYOND_IMAGES)"
