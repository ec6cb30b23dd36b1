import copy

import pytest
import torch
import transformers
from torch import nn
from torch.nn.utils import prune
from torch.testing import assert_close

import pruned_transformer
import xishu


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A tiny DistilBERT, just wide enough for sparse layers to pay."""
    torch.manual_seed(0)
    config = transformers.DistilBertConfig(
        vocab_size=50, dim=256, hidden_dim=512, n_layers=1, n_heads=4, max_position_embeddings=128
    )
    model, path = transformers.DistilBertModel(config), tmp_path_factory.mktemp("model")
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            nn.init.normal_(parameter)
    model.save_pretrained(path)
    return str(path)


@pytest.mark.parametrize("sparsity", [0, 0.9, 1])
def test_pruning_is_by_magnitude(sparsity):
    torch.manual_seed(0)
    layer = nn.Linear(20, 10)
    weight = pruned_transformer.pruned(layer, sparsity).weight
    assert layer.weight.all()
    assert_close(weight, prune.l1_unstructured(layer, "weight", float(sparsity)).weight)


def test_the_sparse_model_matches_and_is_small(folder):
    model = pruned_transformer.load(folder)
    dense, tokens = (
        pruned_transformer.pruned(model, 0.9),
        pruned_transformer.random_tokens(model, 9),
    )
    sparse = xishu.nn.sparsify(copy.deepcopy(dense), frozen=True)
    assert not any(isinstance(layer, nn.Linear) for layer in sparse.modules())
    assert_close(*(pruned_transformer.encode(m, tokens) for m in (sparse, dense)))
    assert pruned_transformer.saved_bytes(sparse) < pruned_transformer.saved_bytes(dense) / 3


def test_it_reports_and_plots(folder, tmp_path, capsys):
    pruned_transformer.main([folder, "--plot", str(tmp_path / "speed.png")])
    assert "6 layers are sparse" in capsys.readouterr().out
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")


def test_bad_input_is_explained(folder, tmp_path, capsys):
    for arguments, message in [
        ([folder, "--sparsity=90"], "from 0 to 1"),
        ([folder, "--tokens=129"], "from 1 to 128"),
        ([folder, f"--plot={tmp_path}/missing/speed.png"], "no folder"),
        ([str(tmp_path)], str(tmp_path)),
    ]:
        with pytest.raises(SystemExit):
            pruned_transformer.main(arguments)
        assert message in capsys.readouterr().err
