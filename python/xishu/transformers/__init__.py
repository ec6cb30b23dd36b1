"""Importing this lets Transformers' `from_pretrained` load checkpoints with sparse layers."""

from xishu.nn import _pretrained  # noqa: F401

__all__: list[str] = []
