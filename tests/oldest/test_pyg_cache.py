"""A graph that comes again is converted once, and one that was edited never gives an old answer."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from pyg_support import LAYERS, NODES, WIDTH, check, edges, features, in_form, pair_of, weights_for
from torch_geometric import nn as pyg

import xishu
from xishu.pyg._cache import MOST_GRAPHS

pytestmark = pytest.mark.filterwarnings("ignore:Sparse ", "ignore:Converting sparse")

WAYS = {"tensor": lambda x: x, "data": lambda x: x.data, "numpy": lambda x: x.detach().numpy()}


@pytest.fixture
def conversions(monkeypatch):
    """A weak reference to each Matrix that is made."""
    made, convert = [], xishu.Matrix.from_coo

    def from_coo(*arguments):
        matrix = convert(*arguments)
        made.append(weakref.ref(matrix))
        return matrix

    monkeypatch.setattr(xishu.Matrix, "from_coo", from_coo)
    return made


def alive(conversions):
    return sum(matrix() is not None for matrix in conversions)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", LAYERS)
def test_an_edit_is_seen(name, way):
    ours, theirs = pair_of(LAYERS[name]())
    x, graph = features(), edges()
    wrapped, adjacency = in_form("EdgeIndex", edges()), in_form("csr", graph)
    for given, array in [
        (graph, graph[0]),
        (wrapped, wrapped.as_tensor()[0]),
        (adjacency, adjacency.col_indices()),
        (adjacency, adjacency.values()),
    ]:
        held = WAYS[way](array)  # From before the first call.
        check(ours, theirs, x, given)
        held[-1] = NODES - 1
        check(ours, theirs, x, given)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("trains", [False, True])
def test_an_edit_of_the_weights_is_seen(way, trains, conversions):
    ours, theirs = pair_of(LAYERS["GraphConv"]())
    x, graph = features(), edges()
    weights = weights_for(graph).requires_grad_(trains)
    old = weights.detach().clone()
    check(ours, theirs, x, graph, weights)
    with torch.no_grad():
        WAYS[way](weights)[3] = 7
    check(ours, theirs, x, graph, weights)
    assert len(conversions) == (1 if trains else 2)
    check(ours, theirs, x, graph, old)


def test_an_edit_before_the_backward_pass_changes_nothing():
    ours, theirs = pair_of(LAYERS["GCNConv"]())
    x, graph = features(), edges()
    expected, out = torch.autograd.grad(theirs(x, graph).sum(), x), ours(x, graph)
    graph.zero_()
    torch.testing.assert_close(torch.autograd.grad(out.sum(), x), expected)


@pytest.mark.parametrize("kind", [pyg.GCN, pyg.GraphSAGE, pyg.GIN, pyg.GAT])
def test_layers_and_steps_share_one_conversion(kind, conversions):
    ours, theirs = pair_of(kind(WIDTH, 4, 3))
    x, graph = features(), edges()
    for _ in range(3):
        check(ours, theirs, x, graph.clone())
    assert len(conversions) == 1


def test_graphs_in_turn_are_all_kept_up_to_a_limit(conversions):
    layer, x = pair_of(LAYERS["LGConv"]())[0], features()
    graphs = [edges() for _ in range(MOST_GRAPHS + 5)]
    for graph in graphs[:5] * 3:
        layer(x, graph)
    assert len(conversions) == 5
    for graph in graphs:
        layer(x, graph)
    assert alive(conversions) == MOST_GRAPHS


def test_dropped_and_edited_graphs_are_freed(conversions):
    layer, x, graph = pair_of(LAYERS["LGConv"]())[0], features(), edges()
    for _ in range(5):
        layer(x, edges())
    assert alive(conversions) == 1
    for _ in range(5):
        layer(x, graph.copy_(edges()))
    assert alive(conversions) == 1
    del layer
    gc.collect()
    assert alive(conversions) == 0


@pytest.mark.parametrize("name", LAYERS)
def test_training_after_inference_mode(name):
    ours, theirs = pair_of(LAYERS[name](**({"dropout": 0.5} if name == "APPNP" else {})))
    x, graph = features(), edges()
    with torch.inference_mode():
        check(ours, theirs, x, graph.clone())
    check(ours, theirs, x, graph)


def test_threads_share_a_model():
    ours, theirs = pair_of(pyg.GCN(WIDTH, 4, 2))
    x, graphs = features(), [edges() for _ in range(4)] * 10
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda graph: ours(x, graph), graphs))
    torch.testing.assert_close(found, [theirs(x, graph) for graph in graphs])
