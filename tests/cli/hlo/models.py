"""Small models, written as their users write them."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from catalogue import EXACT, PRODUCTS, between, bf16, case, f32, given, ints
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

Arrays = tuple[Array, ...]
LINE = Mesh(np.array(jax.devices()[:4]), ("x",))
GRID = Mesh(np.array(jax.devices()[:8]).reshape(2, 4), ("data", "model"))
BLOCK = (f32(32, 96, scale=0.2), f32(32, 32, scale=0.2), f32(32, 64, scale=0.2), f32(64, 32, scale=0.1))


def layer_norm(x: Array) -> Array:
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def block(x: Array, qkv: Array, out: Array, up: Array, down: Array) -> Array:
    with jax.named_scope("attention"):
        q, k, v = (part.reshape(*x.shape[:2], 2, 16) for part in jnp.split(layer_norm(x) @ qkv, 3, -1))
        x = x + jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ out
    with jax.named_scope("mlp"):
        return x + jax.nn.gelu(layer_norm(x) @ up) @ down


def cross_entropy(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


@case(ints(0, 50, 2, 12), f32(50, 32), *BLOCK, tolerance=PRODUCTS, form="located")
def transformer(tokens: Array, table: Array, *weights: Array) -> Array:
    return block(table[tokens], *weights) @ table.T


@case(ints(0, 50, 2, 12), f32(50, 32, scale=0.3), *BLOCK, tolerance=PRODUCTS)
def transformer_gradients(tokens: Array, *weights: Array) -> Arrays:
    loss, gradients = jax.value_and_grad(lambda w: cross_entropy(transformer(tokens, *w), jnp.roll(tokens, -1, 1)))(weights)
    return loss, *gradients


@case(f32(2, 12, 32), *BLOCK, tolerance=PRODUCTS)
def scanned_layers_gradients(x: Array, *weights: Array) -> Arrays:
    layer = jax.checkpoint(lambda h, w: (block(h, *w), None))
    return jax.grad(lambda w: (lax.scan(layer, x, w)[0] ** 2).mean())(tuple(jnp.stack([w, -w]) for w in weights))


@case(bf16(2, 24, 4, 16), bf16(2, 24, 2, 16), bf16(2, 24, 2, 16), bf16(1, 4, 24, 24), given([24, 9], np.int32), tolerance=PRODUCTS)
def attention_variants(q: Array, k: Array, v: Array, bias: Array, lengths: Array) -> Arrays:
    attend = partial(jax.nn.dot_product_attention, q, k, v)
    capped = jax.nn.softmax(3 * jnp.tanh(jnp.einsum("bqhd,bkhd->bhqk", k, k, preferred_element_type=float) / 12))
    masked = attend(local_window_size=(5, 0)), attend(key_value_seq_lengths=lengths)
    return attend(), attend(bias=bias), *masked, jnp.einsum("bhqk,bkhd->bqhd", capped.astype(v.dtype), v)


@case(bf16(2, 2, 16), bf16(6, 8, 2, 16), ints(0, 6, 2, 3), given([17, 4], np.int32), tolerance=PRODUCTS, jit={"donate_argnums": 1})
def paged_decode(q: Array, cache: Array, pages: Array, at: Array) -> Arrays:
    cache = cache.at[jnp.arange(2), at % 8].set(q)
    keys = cache[pages].reshape(2, 24, 2, 16)
    scores = jnp.where(jnp.arange(24) <= at[:, None, None], jnp.einsum("bhd,bkhd->bhk", q, keys).astype(float) / 4, -jnp.inf)
    return jnp.einsum("bhk,bkhd->bhd", jax.nn.softmax(scores), keys.astype(float)), cache


def residual_block(x: Array, first: Array, second: Array, gain: Array, head: Array, act: Callable[[Array], Array]) -> Array:
    def normed(v: Array, w: Array) -> Array:
        v = lax.conv_general_dilated(v, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        return (v - v.mean((0, 1, 2))) * lax.rsqrt(v.var((0, 1, 2)) + 1e-5) * gain

    x = lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    return act(x + normed(act(normed(x, first)), second)).mean((1, 2)) @ head


RESIDUAL = (f32(2, 10, 10, 8), f32(3, 3, 8, 8), f32(3, 3, 8, 8), f32(8), f32(8, 5))


@case(*RESIDUAL, tolerance=PRODUCTS)
def resnet(*arguments: Array) -> Array:
    return residual_block(*arguments, jax.nn.relu)


@case(*RESIDUAL, tolerance=PRODUCTS)
def resnet_gradients(*arguments: Array) -> Arrays:
    return jax.grad(lambda w: cross_entropy(residual_block(*w, jax.nn.silu), jnp.array([1, 3])))(arguments)


@case(f32(6, 3, 8), f32(24, 64, scale=0.3), tolerance=PRODUCTS, fixture=True)
def lstm_gradients(inputs: Array, weights: Array) -> Arrays:
    def cell(w: Array, state: Arrays, x: Array) -> tuple[Arrays, Array]:
        i, f, g, o = jnp.split(jnp.concatenate([x, state[0]], 1) @ w, 4, 1)
        c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    return jax.value_and_grad(lambda w: (lax.scan(partial(cell, w), (jnp.zeros((3, 16)),) * 2, inputs)[1] ** 2).sum())(weights)


@case(f32(150, 2, 8), between(0.5, 1, 8), f32(8, 8, scale=0.3), tolerance=PRODUCTS)
def long_recurrence(inputs: Array, decay: Array, weights: Array) -> Arrays:
    return lax.scan(lambda h, x: (jnp.tanh(h * decay @ weights + x),) * 2, inputs[0], inputs)


@case(bf16(10, 16), bf16(16, 6), bf16(6, 16, 24, scale=0.3), bf16(6, 24, 16, scale=0.3), tolerance=PRODUCTS, fixture=True)
def top_two_experts(x: Array, router: Array, up: Array, down: Array) -> Arrays:
    gates, chosen = lax.top_k(jax.nn.softmax(jnp.dot(x, router, preferred_element_type=float)), 2)
    order = jnp.argsort(chosen.ravel())
    experts = chosen.ravel()[order]
    hidden = jax.nn.silu(jnp.einsum("td,tdf->tf", x[order // 2], up[experts]))
    out = jnp.einsum("tf,tfd->td", hidden, down[experts]) * gates.ravel()[order, None]
    return jnp.zeros(x.shape).at[order // 2].add(out), chosen


@case(f32(3, 60, scale=3), given([5, 6], np.uint32), tolerance=EXACT)
def sampling(logits: Array, key: Array) -> Arrays:
    ranked = jnp.sort(logits)[:, ::-1]
    cut = jnp.take_along_axis(ranked, (jnp.cumsum(jax.nn.softmax(ranked), 1) < 0.9).sum(1, keepdims=True), 1)
    nucleus = jax.random.categorical(key, jnp.where(logits < cut, -jnp.inf, logits))
    return nucleus, jax.random.categorical(key, lax.top_k(logits, 5)[0] / 0.7)


@case(bf16(20, 16), bf16(16, 20), given(3, np.int32), tolerance=EXACT)
def greedy_generation(table: Array, head: Array, first: Array) -> Arrays:
    def step(state: Arrays) -> Arrays:
        tokens, n = state
        return tokens.at[n + 1].set(jnp.dot(table[tokens[n]], head, preferred_element_type=float).argmax()), n + 1

    return lax.while_loop(lambda s: (s[1] < 7) & (s[0][s[1]] != 0), step, (jnp.zeros(8, int).at[0].set(first), 0))


@case(bf16(30, 8), ints(0, 30, 4, 9), tolerance=PRODUCTS)
def embedding_gradients(table: Array, ids: Array) -> Array:
    return jax.grad(lambda t: (t[ids].astype(float).mean(1) ** 2).sum())(table)


@case(f32(9, 7), f32(9, 7), between(0, 1, 9, 7), f32(9, 7), given(4, np.int32), jit={"donate_argnums": (0, 1, 2)}, fixture=True)
def adam_step(weights: Array, mean: Array, square: Array, gradient: Array, step: Array) -> Arrays:
    gradient = gradient * jnp.minimum(1, 1 / jnp.linalg.norm(gradient))
    mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
    return weights - 0.1 * (mean / (1 - 0.9**step) / (jnp.sqrt(square / (1 - 0.99**step)) + 1e-8)), mean, square, step + 1


@case(bf16(5, 32), ints(-127, 128, 32, 12, dtype=np.int8), between(0.01, 0.02, 12), tolerance=PRODUCTS)
def quantised(x: Array, weights: Array, scales: Array) -> Arrays:
    step = jnp.abs(x.astype(float)).max(1, keepdims=True) / 127
    whole = lax.dot(jnp.round(x / step).astype(jnp.int8), weights, preferred_element_type=jnp.int32)
    return x @ weights.astype(x.dtype) * scales, whole * step * scales


@case(f32(6, 6), f32(6, 3), tolerance=PRODUCTS)
def conjugate_gradients(a: Array, b: Array) -> Arrays:
    solved = jax.scipy.sparse.linalg.cg(a @ a.T + 5 * jnp.eye(6), b[:, 0], maxiter=6)[0]
    return solved, jnp.interp(b[:, 1], jnp.arange(6.0) - 3, a[0]), jnp.cov(b), jnp.linalg.matrix_power(a, 3)


def each_collective(v: Array) -> Arrays:
    sums = lax.psum(v, "x"), lax.pmax(v, "x"), lax.pmin((v * 9).astype(int), "x"), lax.pmean(v.sum(), "x")[None, None]
    gathered = lax.all_gather(v, "x", axis=1, tiled=True), lax.psum_scatter(v, "x", scatter_dimension=1, tiled=True)
    turned = lax.ppermute(v, "x", [(i, (i + 1) % 4) for i in range(4)]), lax.ppermute(v, "x", [(0, 2)])
    pairs = lax.all_gather(v, "x", axis_index_groups=[[0, 2], [3, 1]], tiled=True)
    return *sums, *gathered, *turned, pairs, lax.all_to_all(v, "x", 1, 0, tiled=True), v + lax.axis_index("x")


@case(f32(12, 8), chips="2x2", fixture=True)
def collectives(x: Array) -> Arrays:
    return jax.shard_map(each_collective, mesh=LINE, in_specs=P("x"), out_specs=P("x"), check_vma=False)(x)


@case(f32(12, 8), chips="2x2", form="generic")
def collectives_between_whole_tensors(x: Array) -> Arrays:
    return tuple(y * 2 for y in collectives(x + 1))


@case(f32(12, 8), chips="2x2", shardy=False)
def collectives_without_shardy(x: Array) -> Arrays:
    return collectives(x)


@case(f32(4, 3, 8), chips="2x2")
def collectives_by_pmap(x: Array) -> Arrays:
    return jax.pmap(lambda v: (lax.psum(v, "x"), v * lax.axis_index("x")), "x")(x)


@case(bf16(8, 16), bf16(16, 32, scale=0.3), bf16(32, 16, scale=0.3), chips="2x4", tolerance=PRODUCTS, form="located", fixture=True)
def two_axis_gradients(x: Array, up: Array, down: Array) -> Arrays:
    @partial(jax.shard_map, mesh=GRID, in_specs=(P("data"), P(None, "model"), P("model")), out_specs=P())
    def loss(x: Array, up: Array, down: Array) -> Array:
        y = lax.psum(jnp.dot(jnp.tanh(x @ up), down, preferred_element_type=float), "model")
        return lax.pmean((y**2).mean(), "data")

    spec = P(("model", "data"))
    placed = jax.shard_map(lambda v: v + lax.axis_index("data"), mesh=GRID, in_specs=spec, out_specs=spec)(x * 2)
    return *jax.grad(loss, (1, 2))(x, up, down), placed - 1


@case(bf16(8, 16), bf16(16, 32), chips="2x2", tolerance=PRODUCTS)
@partial(jax.shard_map, mesh=LINE, in_specs=(P("x"), P(None, "x")), out_specs=P(None, "x"), check_vma=False)
def ring_matmul(x: Array, w: Array) -> Array:
    def step(i: Array, state: Arrays) -> Arrays:
        out = lax.dynamic_update_slice(state[0], state[1] @ w, ((lax.axis_index("x") + i) % 4 * 2, 0))
        return out, lax.ppermute(state[1], "x", [(j, (j - 1) % 4) for j in range(4)])

    return lax.fori_loop(0, 4, step, (jnp.zeros((8, 8), x.dtype), x))[0]


@case(f32(8, 8), chips="2x2", jit={"in_shardings": NamedSharding(LINE, P("x"))})
def annotated(x: Array) -> Array:
    return lax.with_sharding_constraint(x * 2, NamedSharding(LINE, P(None, "x"))).sum(0)
