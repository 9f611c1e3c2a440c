"""The checks that a night must pass before readers see it."""
