"""`segmill init`: proposes a job for a source."""
