"""Lowers Relax operators to the plugin.

A target with ``libs=["thrust"]`` needs nothing from here. These are for pipelines of your own.
"""

from ._pass import DispatchThrust, pipeline

__all__ = ["DispatchThrust", "pipeline"]
