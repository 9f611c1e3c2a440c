"""k-means: a search for the best centroids, over Lloyd's loop, over vector kernels."""
