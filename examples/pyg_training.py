"""Trains a graph attention network of PyTorch Geometric's, as it is and then accelerated.

The one line that is Xishu's is `xishu.pyg.accelerate(model)`. usage: python pyg_training.py
"""

import copy
import time

import torch
from torch import Tensor
from torch_geometric.nn import GAT

import xishu

FEATURES, CLASSES = 32, 4


def communities(nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    """Features that hint at a node's class, edges that mostly stay within one, and the classes."""
    labels = torch.arange(nodes) % CLASSES
    sources, targets = torch.randint(nodes, (2, 15 * nodes))
    alike = (targets - labels[targets] + labels[sources]) % nodes
    targets = alike.where(torch.rand(len(targets)) < 0.8, targets)
    x = torch.randn(nodes, FEATURES) + torch.eye(FEATURES)[labels]
    return x, torch.stack([sources, targets]), labels


def train(model: torch.nn.Module, x: Tensor, edge_index: Tensor, labels: Tensor) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    half, start = len(x) // 2, time.perf_counter()
    for _ in range(20):
        optimizer.zero_grad()
        out = model(x, edge_index)
        torch.nn.functional.cross_entropy(out[:half], labels[:half]).backward()
        optimizer.step()
    right = (out.argmax(1) == labels)[half:].float().mean()
    print(
        f"{right:.0%} of the unseen nodes get their class, in {time.perf_counter() - start:.2f} s"
    )


def main(nodes: int = 5000) -> None:
    torch.manual_seed(0)
    task = communities(nodes)
    model = GAT(FEATURES, 32, num_layers=2, out_channels=CLASSES, heads=4)
    train(copy.deepcopy(model), *task)
    train(xishu.pyg.accelerate(model), *task)
    print(xishu.pyg.report(model))


if __name__ == "__main__":
    main()
