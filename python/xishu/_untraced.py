"""Keeps torch.compile out of the code that works on NumPy arrays, addresses and sparse tensors."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np

from xishu import _torch
from xishu._operands import Operand, is_sparse

P = ParamSpec("P")
R = TypeVar("R")


def _compiler_may_run() -> bool:
    return "torch" in sys.modules and _torch.internals.compiler_may_run()


def untraced(function: Callable[P, R]) -> Callable[P, R]:
    """torch.compiler.disable, without importing PyTorch or its compiler."""
    disabled: list[Callable[P, R]] = []

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        if not _compiler_may_run():
            return function(*args, **kwargs)
        if not disabled:
            disabled.append(sys.modules["torch"].compiler.disable(function))
        return disabled[0](*args, **kwargs)

    return wrapper


def traced_for_tensors(function: Callable[P, R]) -> Callable[P, R]:
    """Likewise, unless every operand is a Matrix or a dense tensor."""
    outside = untraced(function)

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        if _compiler_may_run():
            for x in (*args, *kwargs.values()):
                if not isinstance(x, Operand) and (isinstance(x, np.ndarray) or is_sparse(x)):
                    return outside(*args, **kwargs)
        return function(*args, **kwargs)

    return wrapper
