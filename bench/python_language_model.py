"""The model of examples/pruned_language_model.py after `sparsify`, against itself when dense.

Its linear layers are pruned by magnitude; the head, which is tied to the embeddings, is left whole.
A prompt is 100 random tokens, and each token is one further step with their cache. Resident bytes
are the growth of the process from copying a whole model and running both. Accuracy is not measured.
"""

import copy
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor

import pruned_language_model as example
import xishu.nn
from harness.memory import growth_of
from harness.race import Race, Suite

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
        output = self.model(self.tokens[:, :-1], logits_to_keep=1)
        logits: Tensor = output.logits
        self.cache = output.past_key_values
        return logits

    @torch.inference_mode()
    def token(self) -> Tensor:
        # The cache goes by position, since Transformers has renamed that argument.
        logits: Tensor = self.model(self.tokens[:, -1:], None, None, self.cache).logits
        self.cache.crop(-1)
        return logits

    def both(self) -> Tensor:
        return torch.cat([self.prompt(), self.token()]).float()


@dataclass
class Side:
    steps: Generation
    logits: Tensor
    resident_bytes: int


def side_of(make: Callable[[], Any], tokens: Tensor) -> Side:
    made: list[Any] = []

    def build_and_run() -> None:
        steps = Generation(make(), tokens)
        made.extend([steps, steps.both()])

    held = growth_of(build_and_run).held
    return Side(made[0], made[1], held)


def race(suite: Suite, exact: Side, sparsity: float, type_name: str) -> None:
    name, seconds = f"{sparsity:.0%} zeros", 0.0

    def sparsified() -> Any:
        nonlocal seconds
        model, began = copy.deepcopy(dense.steps.model), time.perf_counter()
        xishu.nn.sparsify(model, frozen=True)
        seconds = time.perf_counter() - began
        return model

    dense, tokens = exact, exact.steps.tokens
    if type_name != "fp32":
        dense = side_of(lambda: copy.deepcopy(exact.steps.model).to(TYPES[type_name]), tokens)
    sparse = side_of(sparsified, tokens)
    # In bf16 the two round differently, so each is compared with fp32.
    ours, theirs = (float((side.logits - exact.logits).norm()) for side in (sparse, dense))
    if not ours <= max(2 * theirs, 1e-4 * float(exact.logits.norm())):
        sys.exit(f"wrong answer at {name} in {type_name}")

    for each, step in (PROMPT, "prompt"), (EACH_TOKEN[sparsity], "token"):
        if suite.wants(each, name, type_name):
            peers = {"dense": getattr(dense.steps, step)}
            suite.record(each, name, type_name, getattr(sparse.steps, step), peers)
    swapped = sum(isinstance(m, xishu.nn.SparseLinear) for m in sparse.steps.model.modules())
    sizes = f"{dense.resident_bytes / 1e6:.0f} MB | {sparse.resident_bytes / 1e6:.0f} MB"
    print(f"note\t| {name}, {type_name} | {sizes} | {swapped} | {seconds:.1f} s |")


def main() -> None:
    suite = Suite()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained(example.MODEL, dtype=torch.float32)
    tokens = torch.randint(model.config.vocab_size, (1, PROMPT_TOKENS + 1))
    Generation(model, tokens[:, :3]).both()  # So that neither side is charged for the first use.
    print(f"peer\tTransformers {transformers.__version__}")
    print("note\t| | resident, dense | resident, sparse | layers swapped | `sparsify` takes |")
    print("note\t" + "| --- " * 5 + "|")
    for sparsity, token_race in EACH_TOKEN.items():
        name = f"{sparsity:.0%} zeros"
        wanted = [t for t in TYPES if any(suite.wants(r, name, t) for r in (token_race, PROMPT))]
        if wanted:
            example.prune(model, sparsity)  # What the last round zeroed is among the smallest.
            exact = side_of(lambda: copy.deepcopy(model), tokens)
            for type_name in wanted:
                race(suite, exact, sparsity, type_name)


if __name__ == "__main__":
    main()
