"""Lets a case's fixture call a sample that runs in another process.

`fixture` and `sample` are the two ends of a `link`. A `table` turns their values into text for the `wire`: it copies
those that `kinds` knows as plain data, and `objects` puts `stand_ins` in place of the others. The fixture's end
trusts nothing that it receives. `files`, `patches` and `libraries` carry over what a fixture prepares around a call.

A warm template loads these modules before any script, so they import only what every interpreter has loaded. They
hash no class or object and take no default `repr`, either of which would send the run to the fresh engine.
"""
