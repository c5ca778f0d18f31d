"""Definitions that are spliced into a scored script as text. They cannot import the rest of this package.

They share a namespace with a sample, so each top-level name starts with `_failmap` or `_Failmap`.
"""
