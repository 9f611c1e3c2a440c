"""Our own k-means: `algorithm` and `estimator` → `search` → `lloyd` → `kernels` → `lanes`."""
