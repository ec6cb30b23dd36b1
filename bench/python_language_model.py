"""The model of examples/pruned_language_model.py after `sparsify`, against itself when dense."""

import copy
import sys
import time
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor

import pruned_language_model as example
import xishu
from harness.race import Race, Suite
from python_transformer import resident_bytes

PROMPT_TOKENS = 100

EACH_TOKEN = {
    0.5: Race("Each token, 50% zeros", 1.1, 1.1, detailed=True),
    0.7: Race("Each token, 70% zeros", 1.2, 1.2, detailed=True),
}
PROMPT = Race("A prompt", 1, 1, detailed=True)
TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


@dataclass
class Generation:
    """The two steps of `generate`. Each gives the logits of the next token."""

    model: Any
    tokens: Tensor
    cache: Any = None

    @torch.inference_mode()
    def prompt(self) -> Tensor:
        logits: Tensor
        logits, self.cache = self.model(self.tokens[:, :-1], logits_to_keep=1).to_tuple()
        return logits

    @torch.inference_mode()
    def token(self) -> Tensor:
        # The cache goes by position, since Transformers has renamed that argument.
        logits: Tensor = self.model(self.tokens[:, -1:], None, None, self.cache).logits
        self.cache.crop(-1)
        return logits

    def both(self) -> Tensor:
        return torch.cat([self.prompt(), self.token()]).float()


def race(suite: Suite, original: Any, sparsity: float, type_name: str) -> None:
    name, token_race = f"{sparsity:.0%} zeros", EACH_TOKEN[sparsity]
    if not any(suite.wants(race, name, type_name) for race in (token_race, PROMPT)):
        return
    tokens = torch.randint(original.config.vocab_size, (1, PROMPT_TOKENS + 1))
    pruned = copy.deepcopy(original)
    example.prune(pruned, sparsity)
    exact = Generation(pruned, tokens).both()
    pruned.to(TYPES[type_name])
    Generation(pruned, tokens).both()  # So that neither side is charged for PyTorch's own caches.

    start = resident_bytes()
    dense = Generation(copy.deepcopy(pruned), tokens)
    dense_error = (dense.both() - exact).norm()
    dense_bytes = resident_bytes() - start
    sparse = Generation(copy.deepcopy(pruned), tokens)
    began = time.perf_counter()
    xishu.nn.sparsify(sparse.model, frozen=True)
    seconds = time.perf_counter() - began
    # In bf16 the two round differently, so each is compared with fp32.
    if not (sparse.both() - exact).norm() <= max(2 * dense_error, 1e-4 * exact.norm()):
        sys.exit(f"wrong answer at {name} in {type_name}")

    for each, step in (PROMPT, "prompt"), (token_race, "token"):
        if suite.wants(each, name, type_name):
            peers = {"dense": getattr(dense, step)}
            suite.record(each, name, type_name, getattr(sparse, step), peers)
    sparse_bytes = resident_bytes() - start - dense_bytes  # With any plans that reuse has earned.
    swapped = sum(isinstance(m, xishu.nn.SparseLinear) for m in sparse.model.modules())
    sizes = f"{dense_bytes / 1e6:.0f} MB | {sparse_bytes / 1e6:.0f} MB"
    print(f"note\t| {name}, {type_name} | {sizes} | {swapped} | {seconds:.1f} s |")


def main() -> None:
    suite = Suite()
    original = transformers.AutoModelForCausalLM.from_pretrained(example.MODEL, dtype=torch.float32)
    print(f"peer\tTransformers {transformers.__version__}")
    print("note\t| | resident, dense | resident, sparse | layers swapped | `sparsify` takes |")
    print("note\t" + "| --- " * 5 + "|")
    for sparsity in EACH_TOKEN:
        for type_name in TYPES:
            race(suite, original, sparsity, type_name)


if __name__ == "__main__":
    main()
