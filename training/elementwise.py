"""Running an elementwise function of JAX's on NumPy's arrays, without starting JAX's runtime.

Once that has started, a forked child hangs when it uses JAX, and the runtime takes most of any GPU
and a thread for each core. Tracing starts nothing, so a fit on the CPU brings none of this on its
caller, and works in a child whose parent has used JAX.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from noisyor.threads import Threads

_STRETCH = 2**15  # In numbers. The results in between then stay in the cache.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "min": np.minimum,
    "max": np.maximum,
    "lt": np.less,
    "select_n": lambda which, no, yes: np.where(which, yes, no),
    "convert_element_type": lambda values: values,  # Every result is given its type anyway.
}


def on_numpy(function: Callable[..., Any], threads: Threads) -> Callable[..., Any]:
    """Like `jax.jit`, from scalars and vectors of one length to vectors of that length."""
    traces: dict[Any, Any] = {}

    def run(*arguments: Any) -> Any:
        leaves, tree = jax.tree.flatten(arguments)
        key = tree, tuple(leaf.dtype for leaf in leaves)
        if key not in traces:
            scalars = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((), leaf.dtype), arguments)
            traces[key] = jax.make_jaxpr(function, return_shape=True)(*scalars)
        trace, shapes = traces[key]
        (length,) = {len(leaf) for leaf in leaves if leaf.ndim}
        results = [np.empty(length, kind.dtype) for kind in trace.out_avals]

        def fill(first: int) -> None:
            stretch = slice(first, first + _STRETCH)
            found = _evaluate(trace, [leaf[stretch] if leaf.ndim else leaf for leaf in leaves])
            for result, values in zip(results, found, strict=True):
                result[stretch] = values

        firsts = iter(range(0, length, _STRETCH))
        threads.together(lambda _: list(map(fill, firsts)), length // _STRETCH)
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return run


def _evaluate(trace: Any, arguments: list[Any]) -> list[Any]:
    jaxpr = trace.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*trace.consts, *arguments], strict=True))

    def read(atom: Any) -> Any:
        kind = atom.aval.dtype.type
        return kind(atom.val) if isinstance(atom, Literal) else known[atom]

    for equation in jaxpr.eqns:
        inputs, name = list(map(read, equation.invars)), equation.primitive.name
        if name == "jit":
            outputs = _evaluate(equation.params["jaxpr"], inputs)
        elif name == "integer_pow":
            outputs = [inputs[0] ** equation.params["y"]]
        else:
            outputs = [_OPERATIONS[name](*inputs)]
        for variable, values in zip(equation.outvars, outputs, strict=True):
            known[variable] = np.asarray(values, variable.aval.dtype)
    return list(map(read, jaxpr.outvars))
