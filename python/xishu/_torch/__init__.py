"""PyTorch's side of the package. Each module is imported when it is first used.

Each operator is a `torch.library` one that runs its counterpart in `xishu._numpy`. The plain
functions beside them promote types and apply autocast, and `torch.compile` traces them.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = [
    "attention",
    "batches",
    "dense",
    "duplicates",
    "internals",
    "library",
    "overrides",
    "products",
    "sparse_tensors",
    "spgemm",
    "tensors",
    "vectors",
]


def register_operators() -> None:
    """A saved graph names its operators, and so needs them before any has been called."""
    for name in __all__:
        importlib.import_module(f"{__name__}.{name}")


if TYPE_CHECKING:
    from xishu._torch import (
        attention,
        batches,
        dense,
        duplicates,
        internals,
        library,
        overrides,
        products,
        sparse_tensors,
        spgemm,
        tensors,
        vectors,
    )
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
