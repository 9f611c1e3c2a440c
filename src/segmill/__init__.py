"""Nightly customer segmentation whose segments keep their meaning."""
