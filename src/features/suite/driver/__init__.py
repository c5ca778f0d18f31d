"""Runs a project's tests inside the sandbox, and reports on each. main.py is the way in."""
