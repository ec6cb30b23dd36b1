"""Prunes a language model from Hugging Face, saves it with sparse layers, and loads it again.

    python examples/pruned_language_model.py FOLDER

Pruning by magnitude without retraining harms a small model's answers. The sparse model gives the
answers of the pruned one.
"""

import argparse
import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationMixin, PreTrainedModel
from transformers.pytorch_utils import Conv1D

import xishu.transformers

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def prune(model: PreTrainedModel, sparsity: float) -> None:
    """Zeroes that share of each linear layer's weights, the smallest. The head is left whole."""
    for layer in model.base_model.modules():
        if isinstance(layer, torch.nn.Linear | Conv1D):
            magnitudes = layer.weight.detach().abs().float().numpy()
            cut = np.quantile(magnitudes, sparsity, method="lower")
            layer.weight.data *= torch.from_numpy(magnitudes > cut)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where to save the sparse model")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    parser.add_argument("--sparsity", type=float, default=0.5, help="the share of zeros")
    parser.add_argument("--prompt", default="The capital of France is")
    options = parser.parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("xishu").setLevel(logging.INFO)
    tokenizer: Any = AutoTokenizer.from_pretrained(options.model)
    prompt = tokenizer(options.prompt, return_tensors="pt", return_token_type_ids=False)

    def answer(model: GenerationMixin) -> str:
        return repr(tokenizer.decode(model.generate(**prompt, max_new_tokens=12)[0]))

    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    prune(model, options.sparsity)
    print("dense: ", answer(model))
    dense_bytes = sum(parameter.nbytes for parameter in model.parameters())

    xishu.nn.sparsify(model, frozen=True).save_pretrained(options.folder)
    print("sparse:", answer(AutoModelForCausalLM.from_pretrained(options.folder)))
    saved_bytes = sum(file.stat().st_size for file in options.folder.glob("*.safetensors"))
    print(f"saved {saved_bytes / 1e6:.1f} MB, in place of {dense_bytes / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
