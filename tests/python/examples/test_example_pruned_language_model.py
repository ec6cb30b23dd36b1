import tokenizers
import torch
import transformers

import pruned_language_model as example
from xishu.nn import SparseLinear


def test_the_loaded_model_answers_as_the_pruned_one(tmp_path, capsys):
    torch.manual_seed(0)
    words = {word: number for number, word in enumerate("abcdefgh")}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="a"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(tmp_path)
    config = transformers.GPT2Config(
        vocab_size=8, n_positions=16, n_embd=256, n_layer=1, n_head=2, initializer_range=0.5
    )
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path)

    folder = tmp_path / "sparse"
    example.main([str(folder), "--model", str(tmp_path), "--sparsity", "0.95", "--prompt", "c"])
    dense, sparse, sizes = (line.split() for line in capsys.readouterr().out.splitlines())
    assert len(dense) == 14 and dense[1:] == sparse[1:]
    assert float(sizes[1]) < float(sizes[-2]) / 3
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    assert isinstance(model.transformer.h[0].mlp.c_fc, SparseLinear)
