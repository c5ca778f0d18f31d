"""Slices short programs out of a traced run, to reproduce a difference. It needs Python 3.9 or later."""
