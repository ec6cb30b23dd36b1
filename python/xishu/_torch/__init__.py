"""PyTorch's side of the package, imported when the first tensor is met.

Each operator is a `torch.library` one that runs its counterpart in `xishu._numpy`. The plain
functions beside them promote types and apply autocast, and `torch.compile` traces them.
"""
