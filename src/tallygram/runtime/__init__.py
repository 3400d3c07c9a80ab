"""What every stage needs and none is about: kernels, files, budgets, tasks, progress."""
