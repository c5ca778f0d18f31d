"""The tracer, which logs each value that the user's code computes. tracer.py is its entry point."""
