"""Python functions as the callbacks of `host` nodes."""

import functools
import inspect
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec

import numpy as np

from . import _core
from ._arrays import find_loss, from_bytes, to_bytes
from ._errors import InputError

Function = Callable[..., None]
_Parameters = ParamSpec("_Parameters")


@dataclass(frozen=True)
class Call:
    """What a callback's keyword-only parameter `call` gets: the node's id, and its evaluated `path` key."""

    node: str
    path: str


def writes(*names: str) -> Callable[[Callable[_Parameters, None]], Callable[_Parameters, None]]:
    """Names the parameters whose arrays a callback changes, so that hotgraph can infer its edges."""
    if not all(isinstance(name, str) for name in names):
        raise InputError("writes() takes the names of parameters, as in @hotgraph.writes('out')")

    def mark(function: Callable[_Parameters, None]) -> Callable[_Parameters, None]:
        @functools.wraps(function)
        def marked(*args: _Parameters.args, **keywords: _Parameters.kwargs) -> None:
            return function(*args, **keywords)

        vars(marked)["_hotgraph_writes"] = _written_by(function) + names
        return marked

    return mark


def _written_by(function: object) -> tuple[str, ...]:
    if isinstance(function, functools.partial):
        return _written_by(function.func)
    of_its_class = getattr(inspect.getattr_static(function, "__call__", None), "_hotgraph_writes", ())
    return tuple(getattr(function, "_hotgraph_writes", of_its_class))


def _parameters_of(name: str, function: Function) -> list[inspect.Parameter]:
    # Calling one of these would run none of its body.
    suspended = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if not callable(function) or any(is_kind(inspect.unwrap(function)) for is_kind in suspended):
        raise InputError(f"callback '{name}' must be a plain function, not {function!r}")
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]


def to_callback(name: str, function: Function) -> tuple[_core.Callback, _core.HeldFunction]:
    """The node's `args` fill the positional parameters that have no default, and `*args`."""
    parameters = _parameters_of(name, function)
    wants_call = any(one.name == "call" and one.kind == one.KEYWORD_ONLY for one in parameters)
    filled = [one for one in parameters if one.kind <= one.VAR_POSITIONAL and one.default is one.empty]
    written = _written_by(function)
    if unknown := set(written) - {one.name for one in filled}:
        raise InputError(f"callback '{name}' writes '{min(unknown)}', which is not one of its arguments")
    is_written = [one.name in written for one in filled]

    def invoke(node: str, path: str, given: list[Any]) -> None:
        args, outputs = list(given), []
        for index, argument in enumerate(given):
            if isinstance(argument, tuple):
                args[index] = from_bytes(*argument)
                if not is_written[min(index, len(filled) - 1)]:
                    args[index].flags.writeable = False
                elif argument[0] == "bf16":
                    outputs.append((index, argument[2], args[index]))
        function(*args, **({"call": Call(node, path)} if wants_call else {}))
        for index, raw, widened in outputs:
            narrowed = to_bytes("bf16", widened)
            if loss := find_loss("bf16", widened, narrowed):
                raise InputError(f"cannot write argument {index + 1}: {loss}")
            np.frombuffer(raw, np.uint8)[:] = narrowed

    held = _core.HeldFunction(invoke)
    return _core.Callback(held, is_written, any(one.kind == one.VAR_POSITIONAL for one in filled)), held


class CallbackOwner:
    """Lets the garbage collector free an object whose callback refers back to it, as a bound method does.

    The collector sees a callback through `_held`, and finalizes all of a cycle before it clears any of it.
    Finalizing drops `_held` and the engine's objects. A callback that queued launches still need then counts
    as referenced from outside, and stays whole until they end.
    """

    _held: ChainMap[str, _core.HeldFunction]

    def __del__(self) -> None:
        if getattr(self, "_held", None):
            self._let_go()

    def _let_go(self) -> None:
        vars(self).clear()
