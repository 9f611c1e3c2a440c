"""The versioned tables and models, and the manifest that commits them."""
