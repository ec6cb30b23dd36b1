"""The PyTorch operators, which run the extension's and add gradients and tracing to them.

Each module is imported when it is first used, so that a program without tensors loads no PyTorch.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = [
    "duplicates",
    "fused",
    "internals",
    "library",
    "operators",
    "overrides",
    "sparse_tensors",
    "spgemm",
    "tensors",
]


def register_operators() -> None:
    """A saved graph names its operators, and so needs them before any has been called."""
    for name in "operators", "fused", "spgemm":
        importlib.import_module(f"{__name__}.{name}")


if TYPE_CHECKING:
    from xishu._torch import (
        duplicates,
        fused,
        internals,
        library,
        operators,
        overrides,
        sparse_tensors,
        spgemm,
        tensors,
    )
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
