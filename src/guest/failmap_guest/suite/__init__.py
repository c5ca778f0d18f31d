"""The driver, which runs a project's tests inside the sandbox and reports on each. main.py is its entry point."""
