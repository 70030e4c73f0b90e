"""Small JAX functions, each with the arguments that it is tried on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
import numpy as np

Maker = Callable[[np.random.Generator], np.ndarray]
EXACT, FUNCTIONS, PRODUCTS = 0.0, 2e-5, 0.02


@dataclass
class Case:
    function: Callable[..., Any]
    arguments: tuple[Maker, ...]
    tolerance: float = FUNCTIONS
    chips: str = ""
    form: str = "pretty"  # Or "located" or "generic".
    x64: bool = False
    shardy: bool = True
    eager: bool = False  # For the answers, where XLA cannot compile the whole.
    fixture: bool = False
    jit: dict[str, Any] = field(default_factory=dict)


CASES: dict[str, Case] = {}


def case(*arguments: Maker, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        assert function.__name__ not in CASES
        CASES[function.__name__] = Case(function, arguments, **options)
        return function

    return register


def f32(*shape: int, scale: float = 1, dtype: Any = np.float32) -> Maker:
    return lambda random: np.asarray(scale * random.standard_normal(shape)).astype(dtype)


def bf16(*shape: int, scale: float = 1) -> Maker:
    return f32(*shape, scale=scale, dtype=jnp.bfloat16)


def between(low: float, high: float, *shape: int) -> Maker:
    return lambda random: np.asarray(random.uniform(low, high, shape), np.float32)


def ints(low: int, high: int, *shape: int, dtype: Any = np.int32) -> Maker:
    return lambda random: np.asarray(random.integers(low, high, shape, np.uint64 if low >= 0 else np.int64)).astype(dtype)


def given(values: Any, dtype: Any = np.float32) -> Maker:
    return lambda _: np.array(values, dtype)
