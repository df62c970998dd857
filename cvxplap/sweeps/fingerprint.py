"""Telling one function of the user's from another, across runs, without calling or storing it."""

import hashlib
import inspect
import numbers
from collections.abc import Iterator
from functools import partial
from types import CodeType
from typing import Any

import numpy as np


def fingerprint(function: Any) -> str:
    """Return a name, and a digest of the code and of the settings bound to it."""
    if isinstance(function, str):
        return function
    inner = function.func if isinstance(function, partial) else function
    module = getattr(inner, "__module__", "")
    home = "" if module.startswith("cvxplap.") else module  # ours go by name, so that an upgrade can resume
    digest = hashlib.sha256("\n".join(_describe(function, home, set())).encode()).hexdigest()
    return f"{getattr(inner, '__name__', type(inner).__name__)} {digest[:16]}"


def _describe(thing: Any, home: str, seen: set[int]) -> Iterator[str]:
    """Follow settings, and the code of the module `home`. Lists are left out: they mostly collect output."""
    if thing is None or isinstance(thing, str | bytes | numbers.Number):
        yield repr(thing)
    elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
        yield hashlib.sha256(thing.tobytes()).hexdigest()
    elif isinstance(thing, tuple):
        for part in thing:
            yield from _describe(part, home, seen)
    elif id(thing) not in seen:
        seen.add(id(thing))
        yield from _describe(_parts(thing, home), home, seen)


def _parts(thing: Any, home: str) -> tuple[Any, ...]:
    if isinstance(thing, dict):
        return tuple(thing.items())
    if isinstance(thing, partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_consts, thing.co_names
    if inspect.ismethod(thing):
        return thing.__func__, thing.__self__
    if inspect.isfunction(thing) and thing.__module__ == home:
        outer = inspect.getclosurevars(thing)
        bound = (*outer.nonlocals.items(), *sorted(outer.globals.items()))
        return thing.__code__, thing.__defaults__, thing.__kwdefaults__, bound
    if inspect.isclass(thing) and thing.__module__ == home:
        return thing.__qualname__, thing.__bases__, *filter(inspect.isfunction, vars(thing).values())
    if hasattr(thing, "__qualname__"):
        return (thing.__qualname__,)
    if type(thing).__module__ == home:
        return type(thing), getattr(thing, "__dict__", None)
    return (type(thing),)
