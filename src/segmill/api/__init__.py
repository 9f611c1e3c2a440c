"""What Python users call. Like the command line, it runs the flows."""
