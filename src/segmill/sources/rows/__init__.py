"""Which of a source's rows count, and an account of those that do not."""
