"""The DAGs, and the Prefect flows that run them."""
