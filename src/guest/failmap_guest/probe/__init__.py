"""Learns what an interpreter is. This is the only guest code that runs outside the sandbox."""
