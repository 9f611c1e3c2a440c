"""One row of features per customer, as of one night."""
