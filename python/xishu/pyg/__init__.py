"""Runs the graph layers of a PyTorch Geometric model on Xishu's operators."""

from xishu.pyg._accelerate import accelerate, report

__all__ = ["accelerate", "report"]
