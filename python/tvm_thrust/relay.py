"""The plugin in a Relay-era TVM (0.19 and before), or in such a TVM's runtime alone.

Importing this module registers the packed functions with that TVM. For a target with
``-libs=thrust``, ``sort``, ``argsort``, ``topk`` and the sort inside ``non_max_suppression`` then
call the plugin.
"""

from contextlib import AbstractContextManager

from ._hooks import relay as _hooks

__all__ = ["offload_concatenate"]

_hooks.install()


def offload_concatenate() -> AbstractContextManager[None]:
    """Lower ``concatenate`` too, in builds made inside this block. It is then never fused.

    Returns
    -------
    contextlib.AbstractContextManager
        The block. Builds in it still need a target with ``-libs=thrust``.

    Examples
    --------
    >>> import tvm
    >>> from tvm import relay
    >>> from tvm_thrust.relay import offload_concatenate
    >>> x = relay.var("x", shape=(5,))
    >>> module = tvm.IRModule.from_expr(relay.concatenate([x, x], 0))
    >>> with offload_concatenate():
    ...     built = relay.build(module, "llvm -mtriple=x86_64-linux-gnu -libs=thrust")
    >>> "tvm.contrib.thrust.concat" in built.get_lib().get_source()
    True
    """
    from ._hooks import relay_strategies

    return relay_strategies.taking_concatenate()
