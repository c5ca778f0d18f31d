"""The side of the warm engine that runs inside a template and its forks. It needs CPython on Linux."""
