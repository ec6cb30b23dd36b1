"""Accelerated models among the tools of PyTorch and PyTorch Geometric; the report; the guide."""

import copy
import doctest
import logging
import pickle
import re
from pathlib import Path

import pytest
import torch
from pyg_support import LAYERS, NODES, WIDTH, check, edges, features, pair_of, results_of
from torch.nn.utils import prune
from torch.utils.checkpoint import checkpoint
from torch_geometric import nn as pyg
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

import pyg_training
import xishu


@pytest.mark.parametrize("name", LAYERS)
def test_it_is_the_same_model(name):
    layer = LAYERS[name]()
    kind, text, parameters, keys = (
        type(layer),
        repr(layer),
        [*layer.parameters()],
        [*layer.state_dict()],
    )
    assert xishu.pyg.accelerate(xishu.pyg.accelerate(layer)) is layer
    layer(x=features(dtype=torch.float32), edge_index=edges())
    assert isinstance(layer, kind) and repr(layer) == text and [*layer.state_dict()] == keys
    assert all(a is b for a, b in zip(layer.parameters(), parameters, strict=True))
    LAYERS[name]().load_state_dict(layer.state_dict())


@pytest.mark.parametrize("name", LAYERS)
def test_no_message_is_made(name, monkeypatch):
    layer = pair_of(LAYERS[name]())[0]
    monkeypatch.setattr(type(layer), "propagate", None)
    assert layer(features(), edges()).shape[0] == NODES


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("name", LAYERS)
def test_a_copy_is_accelerated_and_apart(name, duplicate):
    ours, theirs = pair_of(LAYERS[name]())
    size = len(pickle.dumps(ours))
    ours(features(), torch.randint(NODES, (2, 5000)))
    assert len(pickle.dumps(ours)) < size + 100
    twin = duplicate(ours)
    for parameter in ours.parameters():
        parameter.data.zero_()
    check(twin, theirs, features(), edges())


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv"])
def test_an_explanation_sees_its_mask(name):
    ours, theirs = pair_of(LAYERS[name]())
    ours, x, graph = copy.deepcopy(ours), features(), edges()
    mask = torch.randn(graph.shape[1], dtype=x.dtype)
    for layer in ours, theirs:
        set_masks(layer, mask, graph)
    check(ours, theirs, x, graph, left="explained")
    for layer in ours, theirs:
        clear_masks(layer)
    check(ours, theirs, x, graph)
    check(pickle.loads(pickle.dumps(ours)), theirs, x, graph)


def test_hooks_are_called():
    ours, theirs = pair_of(LAYERS["SAGEConv"]())
    x, graph = features(), edges()
    for layer in ours, theirs:
        layer.register_forward_hook(lambda module, arguments, out: out + 1)
        layer.lin_l.register_forward_hook(lambda module, arguments, out: out.tanh())
        prune.l1_unstructured(layer.lin_r, "weight", 0.5)
    check(ours, theirs, x, graph)
    handles = [
        layer.register_message_forward_hook(lambda module, arguments, out: out.square())
        for layer in (ours, theirs)
    ]
    check(ours, theirs, x, graph, left="hooks")
    for handle in handles:
        handle.remove()
    check(ours, theirs, x, graph)
    ours.message = theirs.message = lambda x_j: -x_j
    check(ours, theirs, x, graph, left="replaced")


class Doubled(pyg.GCNConv):
    def message(self, x_j, edge_weight):
        return 2 * x_j


@pytest.mark.parametrize(
    "make, reason",
    [
        (lambda: Doubled(WIDTH, 3), "a subclass (Doubled)"),
        (lambda: pyg.GATv2Conv(WIDTH, 3), "not covered (GATv2Conv)"),
        (lambda: pyg.SAGEConv(WIDTH, 3, aggr=["mean", "std"]), "aggregates with MultiAggregation"),
        (lambda: pyg.GATConv(WIDTH, 3, aggr="mean"), "aggregates with MeanAggregation"),
        (lambda: pyg.GCNConv(WIDTH, 4, decomposed_layers=2), "has decomposed_layers"),
    ],
)
def test_a_layer_that_is_left(make, reason):
    with pytest.warns(UserWarning, match=re.escape(f"0 of 1 graph layers\n  left, {reason}")):
        ours, theirs = pair_of(make())
    check(ours, theirs, features(), edges(), left=reason)


@pytest.mark.parametrize("name", ["GATConv", "TransformerConv"])
def test_edge_features_and_attention_weights_are_left(name):
    x, graph = features(), edges()
    with pytest.warns(UserWarning, match="edge_dim"):
        check(
            *pair_of(LAYERS[name](edge_dim=2)),
            x,
            graph,
            features(graph.shape[1], 2),
            left="edge_dim",
        )
    ours, theirs = pair_of(LAYERS[name]())
    torch.testing.assert_close(
        *(m(x, graph, return_attention_weights=True) for m in (ours, theirs))
    )
    assert "attention weights" in xishu.pyg.report(ours)


def test_the_report(caplog):
    model = torch.nn.ModuleList([pyg.GCNConv(2, 2), pyg.ChebConv(2, 2, 2), torch.nn.Linear(2, 2)])
    assert "left, not given to accelerate: 0" in xishu.pyg.report(model)
    with caplog.at_level(logging.INFO, "xishu.pyg"):
        xishu.pyg.accelerate(model)
    assert caplog.messages == [
        "Xishu runs 1 of 2 graph layers\n  accelerated: 0\n  left, not covered (ChebConv): 1"
    ]
    with pytest.raises(TypeError, match="nn.Module, not dict"):
        xishu.pyg.accelerate({})


def test_another_device_is_left():
    layer = pair_of(LAYERS["GINConv"]())[0].to("meta")
    assert layer(features().to("meta"), edges().to("meta")).is_meta
    assert "not on the CPU" in xishu.pyg.report(layer)


@pytest.mark.parametrize("kind", [pyg.GCN, pyg.GraphSAGE, pyg.GAT])
def test_lazy_layers_start_from_the_same_numbers(kind):
    models, x, graph = [], features(), edges()
    for prepare in xishu.pyg.accelerate, lambda model: model:
        torch.manual_seed(3)
        models.append(prepare(kind(-1, 2, 2).double()))
    check(*models, x, graph)
    check(*models, x, graph)


@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
def test_to_hetero(first):
    x = {"a": features(), "b": features(9)}
    graphs = {("a", "to", "b"): edges(targets=9), ("b", "to", "a"): edges(sources=9)}
    metadata, model = (list(x), list(graphs)), pyg.GraphSAGE(WIDTH, 4, 2).double()
    theirs = pyg.to_hetero(copy.deepcopy(model), metadata)
    ours = pyg.to_hetero(xishu.pyg.accelerate(model) if first else model, metadata)
    (ours if first else xishu.pyg.accelerate(ours)).load_state_dict(theirs.state_dict())
    torch.testing.assert_close(ours(x, graphs), theirs(x, graphs))
    assert "4 of 4" in xishu.pyg.report(ours)


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("kind", [pyg.GCN, pyg.GAT])
def test_checkpointing_with_dropout(kind, reentrant):
    model, x, graph = pair_of(kind(WIDTH, 4, 2, dropout=0.3))[0], features(), edges()
    found = []
    for run in lambda *given: checkpoint(model, *given, use_reentrant=reentrant), model:
        torch.manual_seed(1)
        run(x, graph).square().sum().backward()
        found.append(x.grad)
        x.grad = None
    torch.testing.assert_close(*found)


TOOLS = {
    "compile": lambda model, *given: torch.compile(model, backend="eager", fullgraph=True),
    "export": lambda model, *given: torch.export.export(model, given).module(),
    "trace": lambda model, *given: torch.jit.trace(model, given),
    "script": lambda model, *given: torch.jit.script(model),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tool", TOOLS)
def test_a_recorded_model_takes_other_graphs(tool):
    ours, theirs = pair_of(pyg.GraphSAGE(WIDTH, 4, 2))
    x, graph = features(), edges()
    ours(x, graph)
    recorded = TOOLS[tool](ours, x, graph)
    for given in graph, edges():
        torch.testing.assert_close(results_of(recorded, x, given), results_of(theirs, x, given))


def test_transforms():
    ours, theirs = pair_of(LAYERS["GATConv"]())
    x, graph = features(), edges()
    torch.testing.assert_close(*(torch.func.jacfwd(m)(x, graph) for m in (ours, theirs)))
    assert "transform" in xishu.pyg.report(ours)


def test_the_example(capsys):
    pyg_training.main(nodes=200)
    before, after, report = capsys.readouterr().out.splitlines()[:3]
    assert before.split("%")[0] == after.split("%")[0] and int(after.split("%")[0]) > 70
    assert report == "Xishu runs 2 of 2 graph layers"


def test_the_guide():
    text = (Path(__file__).resolve().parents[2] / "docs/pyg.md").read_text().replace("```", "")
    failed, attempted = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {}, "pyg.md", None, 0)
    )
    assert attempted and not failed
