import copy
import re

import numpy as np
import pytest
import torch
from torch.nn import functional

import graph_networks
import xishu


def dense_convolution(layer, a, x):
    return a @ x @ layer.weight + layer.bias


def dense_attention(layer, a, x):
    h = (x @ layer.weight).unflatten(1, layer.scorers.shape[1:])
    own, other = torch.einsum("nhw,shw->shn", h, layer.scorers)
    scores = functional.leaky_relu(own[:, :, None] + other[:, None, :], 0.2)
    weights = scores.masked_fill(a == 0, -torch.inf).softmax(-1)
    return torch.einsum("hij,jhw->ihw", weights, h).flatten(1) + layer.bias.flatten()


@pytest.mark.parametrize(
    ("make", "dense_layer", "activation"),
    [
        (lambda: graph_networks.gcn(12, 16, 3), dense_convolution, functional.relu),
        (lambda: graph_networks.gat(12, 8, 8, 3), dense_attention, functional.elu),
    ],
)
def test_losses_follow_dense_pytorch(make, dense_layer, activation):
    torch.manual_seed(0)
    graph = graph_networks.normalize(graph_networks.random_graph(60, 2))
    (x, labels), model = graph_networks.random_task(graph, 12, 3), make()
    twin, a = copy.deepcopy(model), torch.from_numpy(graph.to_dense())
    trainer = graph_networks.Trainer(model, graph, x, labels)
    optimizer = torch.optim.Adam(twin.parameters(), 0.01)
    for _ in range(10):
        optimizer.zero_grad()
        logits = dense_layer(twin.second, a, activation(dense_layer(twin.first, a, x)))
        loss = functional.cross_entropy(logits, labels)
        loss.backward()
        optimizer.step()
        assert trainer.epoch() == pytest.approx(loss.item(), rel=1e-4)


def test_normalizing_ignores_weights_directions_and_repeats():
    edges = xishu.Matrix.from_coo([0, 0, 1, 1], [1, 1, 1, 2], [5, -5, 2, 0], (4, 4))
    s = 6**-0.5
    expected = [[1 / 2, s, 0, 0], [s, 1 / 3, s, 0], [0, s, 1 / 2, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(graph_networks.normalize(edges).to_dense(), expected, rtol=1e-6)


@pytest.mark.parametrize("from_file", [False, True])
def test_both_networks_learn(from_file, tmp_path, capsys):
    path = tmp_path / "graph.mtx.gz"
    xishu.write(path, graph_networks.random_graph(70))
    graph_networks.main([str(path)] * from_file + ["--nodes", "50", "--epochs", "30"])
    output = capsys.readouterr().out
    assert ("70 x 70" if from_file else "50 x 50") in output
    losses = re.findall(r"(GCN|GAT): loss (\S+) to (\S+),", output)
    assert [name for name, first, last in losses if float(last) < float(first) / 2] == [
        "GCN",
        "GAT",
    ]


def test_bad_input_is_explained(tmp_path, capsys):
    xishu.write(tmp_path / "wide.mtx", xishu.Matrix(np.ones((2, 3))))
    for argument, message in [
        (tmp_path / "wide.mtx", "is square"),
        (tmp_path / "missing.mtx", "missing.mtx"),
        ("--epochs=0", "positive"),
    ]:
        with pytest.raises(SystemExit):
            graph_networks.main([str(argument)])
        assert message in capsys.readouterr().err
