"""Finds the optimisers that hold a table's parameters, and what they keep for each row."""

import functools
import gc
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_pre_hook

from csr_block_ops._rows import Spares

# What to tell an optimiser's step, by the id of the parameter that it concerns.
_listeners: dict[int, Any] = {}


class Statistic(NamedTuple):
    """`state[name]` has a row for each of a parameter's."""

    state: dict[str, Any]
    name: str
    fresh: float  # For a row that was never looked up.

    @property
    def is_average(self) -> bool:
        """ASGD's, of the values themselves."""
        return self.name == "ax"


def statistics(optimizer: Optimizer, values: Tensor) -> Iterator[Statistic]:
    state = {} if isinstance(optimizer, torch.optim.LBFGS) else optimizer.state.get(values, {})
    for name, x in state.items():
        if not isinstance(x, Tensor) or x.ndim != values.ndim or name == "col_var":  # Adafactor's.
            continue
        if x.shape[1:] in (values.shape[1:], (1,)):
            yield Statistic(state, name, _fresh_value(name, optimizer, values))


def _fresh_value(name: str, optimizer: Optimizer, values: Tensor) -> float:
    """The statistics that do not start at zero are Adagrad's and Rprop's."""
    option = {"sum": "initial_accumulator_value", "step_size": "lr"}.get(name)
    return float(group_of(optimizer, values).get(option, 0)) if option else 0


def group_of(optimizer: Optimizer, values: Tensor) -> dict[str, Any]:
    """Empty if the optimiser does not hold them."""
    groups = getattr(optimizer, "param_groups", ())
    return next((g for g in groups if any(p is values for p in g["params"])), {})


def is_familiar(optimizer: Optimizer) -> bool:
    """Other libraries' may keep matrices, such as projections, that only look like statistics."""
    return type(optimizer).__module__.startswith(("torch.optim", "csr_block_ops"))


def is_wrapper(optimizer: Optimizer) -> bool:
    """Such as Accelerate's, which derives from Optimizer but only forwards to a real one."""
    return "state" not in vars(optimizer)


def has_learned(optimizer: Optimizer, values: Tensor) -> bool:
    """Whether its state may differ from row to row."""
    state = optimizer.state.get(values, {})
    return bool(state) and bool(state.get("step", 1) != 0)


def catch_up(optimizer: Optimizer, values: Tensor, spares: Spares) -> None:
    """Gives the state a row for each that the table has gained without the optimiser's knowing."""
    for statistic in statistics(optimizer, values):
        state, name, fresh = statistic
        x = state[name]
        if len(x) == len(values):
            continue
        if len(x) > len(values) and has_learned(optimizer, values):
            raise RuntimeError(
                f"the optimiser has state for {len(x)} rows, but the table has {len(values)}; "
                "save and load the two together"
            )
        with torch.inference_mode(False), torch.no_grad():
            added = values[len(x) :] if statistic.is_average else fresh
            is_longer = len(x) > len(values)
            state[name] = (
                x[: len(values)].clone() if is_longer else spares.extended(x, len(values), added)
            )


def search_for_optimizers(values: Tensor) -> list[Optimizer]:
    """PyTorch announces an optimiser only when it steps. This looks through the whole heap."""
    found = (x for x in gc.get_objects() if issubclass(type(x), Optimizer))
    return [x for x in found if not is_wrapper(x) and group_of(x, values)]


def call_before_steps(values: Tensor, method: Callable[[Optimizer], None]) -> None:
    """Before each step of any optimiser that holds `values`, while the method's object lives."""
    _install_hook()
    key = id(values)
    if key not in _listeners or _listeners[key]() != method:
        _listeners[key] = weakref.WeakMethod(method, lambda _: _listeners.pop(key, None))


@functools.cache
def _install_hook() -> None:
    register_optimizer_step_pre_hook(_before_step)


def _before_step(optimizer: Optimizer, *_: Any) -> None:
    if torch.compiler.is_compiling():
        return
    for group in optimizer.param_groups:
        for values in group["params"]:
            if (listener := _listeners.get(id(values))) and (method := listener()):
                method(optimizer)
