"""Each layer and option against unmodified PyTorch Geometric, with gradients."""

import pytest
import torch
from pyg_support import (
    BIPARTITE,
    LAYERS,
    NODES,
    WEIGHTED,
    WIDTH,
    check,
    edges,
    features,
    in_form,
    pair_of,
    weights_for,
)
from torch_geometric import nn as pyg
from torch_geometric.index import index2ptr

import xishu

pytestmark = pytest.mark.filterwarnings("ignore:Sparse ", "ignore:Converting sparse")

OPTIONS = {
    "GCNConv": [
        {"out": 9},
        {"improved": True},
        {"add_self_loops": False},
        {"normalize": False, "bias": False},
        {"cached": True},
        {"aggr": "mean"},
    ],
    "SGConv": [{"out": 9}, {"K": 0}, {"add_self_loops": False, "bias": False}],
    "APPNP": [{"dropout": 0.3}, {"add_self_loops": False}, {"normalize": False}, {"cached": True}],
    "LGConv": [{"normalize": False}],
    "SAGEConv": [
        {"out": 9},
        {"aggr": "sum", "bias": False},
        {"normalize": True, "project": True},
        {"root_weight": False},
    ],
    "GraphConv": [{"out": 9}, {"aggr": "mean", "bias": False}],
    "GINConv": [{"eps": 0.3}, {"train_eps": True}, {"aggr": "mean"}],
    "GATConv": [
        {"heads": 1, "negative_slope": 0.6},
        {"concat": False, "residual": True},
        {"add_self_loops": False, "bias": False},
    ],
    "TransformerConv": [{"beta": True}, {"concat": False, "bias": False}, {"root_weight": False}],
}


def cases(names):
    return pytest.mark.parametrize(
        "name, options", [(name, x) for name in names for x in [{}, *OPTIONS[name]]], ids=str
    )


@cases(LAYERS)
@pytest.mark.parametrize("form", ["edge_index", "EdgeIndex", "csr", "coo"])
def test_options_in_each_form(name, options, form):
    ours, theirs = pair_of(LAYERS[name](**options))
    x, graph = features(), in_form(form, edges())
    for _ in range(2):  # The second call finds the graph.
        check(ours, theirs, x, graph)


@cases(WEIGHTED)
def test_edge_weights(name, options):
    ours, theirs = pair_of(LAYERS[name](**options))
    x, graph = features(), edges()
    weights = weights_for(graph)
    check(ours, theirs, x, graph, weights)
    for _ in range(2):
        if options.get("cached"):
            ours._cached_edge_index = theirs._cached_edge_index = None
        check(ours, theirs, x, graph, weights.requires_grad_())


@pytest.mark.parametrize("name", [*WEIGHTED, "SAGEConv", "GINConv"])
@pytest.mark.parametrize("form", ["csr", "coo"])
def test_the_gradient_of_an_adjacency(name, form):
    """PyG's own is unreliable on CSR, so this goes by differences."""
    layer, x = pair_of(LAYERS[name]())[0], features().detach()
    pattern = in_form("coo", edges())

    def run(values):
        adjacency = torch.sparse_coo_tensor(pattern.indices(), values, pattern.shape)
        return layer(x, adjacency.to_sparse_csr() if form == "csr" else adjacency)

    assert torch.autograd.gradcheck(run, pattern.values().clone().requires_grad_(), fast_mode=True)
    assert "left" not in xishu.pyg.report(layer)


@cases(["SAGEConv", "GraphConv"])
def test_a_sampled_subgraph_whose_last_nodes_receive_nothing(name, options):
    ours, theirs = pair_of(LAYERS[name](**options))
    graph = edges(targets=6)
    weights = [weights_for(graph).requires_grad_()] if name in WEIGHTED else []
    for x in features(), features(200), features(2 * NODES).detach().view(2, NODES, WIDTH):
        check(ours, theirs, x, graph, *weights)
    check(ours, theirs, (features(), None), graph, *weights)
    for linear in [*ours.children()][1:] + [*theirs.children()][1:]:
        linear.register_forward_hook(lambda module, arguments, out: out.tanh())
    check(ours, theirs, features(), graph, *weights)


@pytest.mark.parametrize("name", LAYERS)
def test_unusual_graphs(name):
    ours, theirs = pair_of(LAYERS[name]())
    graph = edges()
    check(ours, theirs, features(), graph[:, :0])
    check(ours, theirs, features(0), graph[:, :0])
    check(ours, theirs, features(NODES + 3), graph.t().contiguous().t())
    hub = torch.stack([torch.arange(300), torch.zeros(300, dtype=torch.int64)])
    check(ours, theirs, features(300), hub)
    x = features()
    torch.testing.assert_close(ours(x, graph.int()), theirs(x, graph))

    sources, targets = graph[:, graph[1].argsort()]  # Unsorted rows, with duplicates.
    check(
        ours,
        theirs,
        x,
        torch.sparse_csr_tensor(
            index2ptr(targets, NODES), sources, weights_for(graph), (NODES, NODES)
        ),
    )


@pytest.mark.parametrize("name", ["SAGEConv", "GraphConv", "GINConv"])
def test_an_adjacency_by_columns_or_uncoalesced(name):
    ours, theirs = pair_of(LAYERS[name]())
    graph, x = edges(targets=9), (features().detach(), features(9))
    check(ours, theirs, x, in_form("csc", graph, targets=9))
    check(ours, theirs, x, torch.sparse_coo_tensor(graph.flip(0), weights_for(graph), (9, NODES)))


@pytest.mark.parametrize("name", LAYERS)
def test_a_reversed_flow(name):
    check(*pair_of(LAYERS[name](flow="target_to_source")), features(), edges())


@cases(BIPARTITE)
@pytest.mark.parametrize("targets", [9, 20])
def test_bipartite_input(name, options, targets):
    ours, theirs = pair_of(LAYERS[name](**options))
    x, graph = (features(), features(targets)), edges(targets=targets)
    takes_adjacency = name != "GATConv" or targets < NODES  # PyG fails to add the loops.
    for form in ["edge_index", "EdgeIndex"] + ["csr"] * takes_adjacency:
        check(ours, theirs, x, in_form(form, graph, targets=targets))
    if name != "TransformerConv":
        check(ours, theirs, (x[0], None), graph, size=(NODES, targets))


@pytest.mark.parametrize("kind", [pyg.SAGEConv, pyg.GraphConv, pyg.GATConv, pyg.TransformerConv])
def test_two_widths_of_input(kind):
    check(*pair_of(kind((WIDTH, 4), 2)), (features(), features(9, 4)), edges(targets=9))
    check(*pair_of(kind((WIDTH, WIDTH), 2)), features(), edges())


@pytest.mark.parametrize("name", [*WEIGHTED, "SAGEConv", "GINConv"])
def test_a_batch_of_features_on_one_graph(name):
    x = torch.randn(2, 3, NODES, WIDTH, dtype=torch.float64, requires_grad=True)
    check(*pair_of(LAYERS[name]()), x, edges())


def test_sparse_features():
    x = features().detach().relu().to_sparse_csr()
    check(*pair_of(LAYERS["GCNConv"](out=9)), x, edges())


@pytest.mark.parametrize("aggr", ["max", "min"])
@pytest.mark.parametrize("name", ["SAGEConv", "GraphConv", "GINConv", "GCNConv"])
def test_max_and_min_with_ties(name, aggr):
    ours, theirs = pair_of(LAYERS[name](aggr=aggr))
    x, graph = features().detach().round(), edges()
    with torch.no_grad():
        check(ours, theirs, x, graph)
        check(ours, theirs, x, in_form("csr", graph))
    check(ours, theirs, x.requires_grad_(), graph, left="ties")


@pytest.mark.parametrize("name", ["GCNConv", "SGConv", "APPNP"])
def test_cached_keeps_the_first_graph_until_a_reset(name):
    ours, theirs = pair_of(LAYERS[name](cached=True))
    for _ in range(2):
        check(ours, theirs, features().detach(), edges())
    for layer in ours, theirs:
        torch.manual_seed(2)
        layer.reset_parameters()
    check(ours, theirs, features().detach(), edges())


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.bfloat16, torch.float16, "autocast"], ids=str
)
def test_types(name, dtype):
    stored = torch.float32 if dtype == "autocast" else dtype
    ours, theirs = pair_of(LAYERS[name](), stored)
    x, graph = features(dtype=stored), edges()
    tolerance = {torch.float32: 1e-4, torch.float16: 0.05}.get(dtype, 0.2)
    with torch.autocast("cpu", enabled=dtype == "autocast"):
        check(ours, theirs, x, graph, tolerance=tolerance)
        if dtype is torch.float32:  # The only type in which PyG's GraphConv takes a sorted one.
            by_target = in_form("EdgeIndex", graph).sort_by("col")[0]
            check(ours, theirs, x, by_target, tolerance=tolerance)
        if name in WEIGHTED:
            check(ours, theirs, x, graph, weights_for(graph, stored), tolerance=tolerance)


@pytest.mark.parametrize("name", LAYERS)
def test_second_derivatives(name):
    x, graph = features(), edges()

    def penalty_gradients(layer):
        (slope,) = torch.autograd.grad(layer(x, graph).square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), [x, *layer.parameters()])

    torch.testing.assert_close(*map(penalty_gradients, pair_of(LAYERS[name]())))


@pytest.mark.parametrize("name", ["GATConv", "TransformerConv"])
def test_attention_dropout(name):
    ours, theirs = pair_of(LAYERS[name](dropout=0.4))
    x, graph, copies = features(), edges(), 2000
    check(ours.eval(), theirs.eval(), x, graph)

    many = x.repeat(copies, 1), (graph[:, None] + NODES * torch.arange(copies)[:, None]).flatten(1)
    found, expected = (m.train()(*many).view(copies, NODES, -1) for m in (ours, theirs))
    torch.testing.assert_close(found.mean(0), expected.mean(0), rtol=0, atol=0.2)
    torch.testing.assert_close(found.std(0), expected.std(0), rtol=0.15, atol=1e-9)
    check(ours, ours, x, graph)  # One seed gives one answer.


@pytest.mark.parametrize(
    "name, options",
    [
        ("GATConv", {"bias": False}),
        ("TransformerConv", {"root_weight": False}),
        ("GCNConv", {}),
        ("SAGEConv", {"out": 9}),
    ],
)
def test_a_result_may_be_changed_in_place(name, options):
    ours, theirs = (
        pyg.Sequential("x, graph", [(layer, "x, graph -> x"), torch.nn.ReLU(inplace=True)])
        for layer in pair_of(LAYERS[name](**options))
    )
    check(ours, theirs, features(), edges())


@pytest.mark.parametrize("name", LAYERS)
def test_bad_input_gets_pygs_error(name):
    ours, theirs = pair_of(LAYERS[name]())
    x, graph = features(), edges()
    bad = [(x, torch.tensor([[0, 1], [1, i]])) for i in (-1, NODES)]
    bad += [(x, graph.double()), (x, graph[0]), (x, None), (x[:5], in_form("csr", graph))]
    if name in WEIGHTED:
        bad.append((x, graph, weights_for(graph)[1:]))
    for arguments in bad:
        with pytest.raises(Exception) as expected:  # noqa: B017
            theirs(*arguments)
        with pytest.raises(expected.type) as found:
            ours(*arguments)
        assert str(found.value) == str(expected.value)
