"""Each operation, declared once for the array API, Relax, TE and Relay.

A declaration is a function that returns a `Call`. It reads nothing of a tensor but `shape` and
`dtype`, and an extent may be a number or one of TVM's symbolic expressions.
"""
