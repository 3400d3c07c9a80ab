CLUSTER_PORT ?= 8786
CLUSTER_WORKERS ?= 2

.PHONY: cluster
cluster: $(VENV)/.with-dask ## Start a local Dask scheduler and CLUSTER_WORKERS workers
	$(PYTHON) pipeline/cluster.py $(CLUSTER_PORT) $(CLUSTER_WORKERS)
