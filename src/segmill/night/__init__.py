"""One night's work after the fit: assign, compare, check and write."""
