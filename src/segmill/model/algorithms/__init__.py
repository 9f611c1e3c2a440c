"""Clustering algorithms, behind the interface in `interface.py`."""
