"""What libraries of layers and optimisers write, in plain JAX."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from catalogue import PRODUCTS, between, bf16, case, f32, given, ints
from jax import Array, lax
from jax.sharding import PartitionSpec as P
from models import GRID, LINE, cross_entropy, layer_norm

Arrays = tuple[Array, ...]
KEY = given([7, 11], np.uint32)


def rms_norm(x: Array) -> Array:
    return (x * lax.rsqrt(jnp.square(x.astype(float)).mean(-1, keepdims=True) + 1e-6)).astype(x.dtype)


def rotary(x: Array, positions: Array) -> Array:
    angles = positions[..., None, None] / 10000 ** (jnp.arange(0, x.shape[-1], 2) / x.shape[-1])
    even, odd = x[..., ::2], x[..., 1::2]
    pairs = even * jnp.cos(angles) - odd * jnp.sin(angles), even * jnp.sin(angles) + odd * jnp.cos(angles)
    return jnp.stack(pairs, -1).reshape(x.shape).astype(x.dtype)


@case(bf16(1, 21, 2, 8), bf16(1, 21, 2, 8), bf16(1, 21, 2, 8), tolerance=PRODUCTS, fixture=True)
def sliding_windows(q: Array, k: Array, v: Array) -> Arrays:
    def masked(hidden: Array, q: Array = q, k: Array = k, v: Array = v) -> Array:
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k, preferred_element_type=float) / 3
        return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(jnp.where(hidden, -1e30, scores)).astype(v.dtype), v)

    i, j = jnp.arange(21)[:, None], jnp.arange(21)
    return (
        jax.nn.dot_product_attention(k, q, v, is_causal=True, local_window_size=(5, 0)),
        jax.nn.dot_product_attention(v, k, q, local_window_size=(2, 3)),
        masked(jnp.triu(jnp.tril(jnp.ones((21, 21))), -3) == 0),
        masked((j > i[:5] + 16) | (j < i[:5] + 10), q[:, :5]),
        masked(~((j[:9] <= i) & (j[:9] > i - 4)), q, k[:, :9], v[:, :9]),  # The last queries see no key.
    )


@case(*(bf16(2, 6, 6, 6),) * 3, tolerance=PRODUCTS, fixture=True)
def late_divisions(q: Array, k: Array, v: Array) -> Arrays:
    def attend(q: Array, k: Array, order: str, sums: str) -> Array:
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k, preferred_element_type=float) / 2
        powers = jnp.exp(scores - scores.max(-1, keepdims=True))
        return jnp.einsum(f"bhqk,bkhd->{order}", powers.astype(v.dtype), v) / jnp.einsum(sums, powers.sum(-1))[..., None]

    # The last divides by the sums of other rows, so it is no attention.
    return attend(q, k, "bhqd", "bhq->bhq"), attend(k, q, "bqhd", "bhq->bqh"), attend(q, v, "bqhd", "bhq->bhq")


@case(ints(0, 37, 2, 9), bf16(37, 24), bf16(24, 6, 8, scale=0.2), bf16(4, 8, 24, scale=0.2), bf16(2, 24, 40, scale=0.2), bf16(40, 24, scale=0.2), tolerance=0.03, form="generic")
def gemma_layer(tokens: Array, table: Array, qkv: Array, out: Array, gated: Array, down: Array) -> Array:
    x = jnp.take(table, tokens, 0) * jnp.sqrt(24).astype(table.dtype)
    q, k, v = jnp.split(jnp.einsum("btd,dnh->btnh", rms_norm(x), qkv), [4, 5], 2)
    at = jnp.broadcast_to(jnp.arange(9), (2, 9))
    x += jnp.einsum("btnh,nhd->btd", jax.nn.dot_product_attention(rotary(q, at), rotary(k, at), v, is_causal=True), out)
    gate, up = jnp.einsum("btd,gdf->gbtf", rms_norm(x), gated)
    return 30 * jnp.tanh(rms_norm(x + (jax.nn.gelu(gate) * up) @ down) @ table.T / 30)


@case(bf16(3, 16), bf16(16, 48, scale=0.3), ints(-127, 128, 2, 3, 13, 2, 8, dtype=np.int8), between(0.005, 0.01, 2, 3, 13, 2, 1), given([0, 12, 5], np.int32), tolerance=PRODUCTS, jit={"donate_argnums": 3})
def ragged_decode(x: Array, weights: Array, cache: Array, scales: Array, at: Array) -> Arrays:
    q, *fresh = (x @ weights).reshape(3, 1, 3, 2, 8).transpose(2, 0, 1, 3, 4)
    fresh = jnp.stack(fresh).astype(float)
    scale = jnp.abs(fresh).max(-1, keepdims=True) / 127
    put = jax.vmap(jax.vmap(lambda old, new, i: lax.dynamic_update_slice_in_dim(old, new, i, 0)), (0, 0, None))
    scales = put(scales, scale, at)
    k, v = (put(cache, jnp.clip(jnp.rint(fresh / scale), -127, 127).astype(jnp.int8), at) * scales).astype(x.dtype)
    return jax.nn.dot_product_attention(rotary(q, at[:, None]), k, v, key_value_seq_lengths=at + 1), scales


@case(f32(3, 2, 11, 9), f32(5, 2, 3, 3, scale=0.3), f32(5, 1, 1), f32(4, 30, scale=0.2), ints(0, 4, 3), tolerance=PRODUCTS, form="located")
def vmapped_cnn_gradients(images: Array, kernel: Array, bias: Array, head: Array, labels: Array) -> Any:
    def model(w: dict[str, Array], x: Array) -> Array:
        x = jnp.tanh(lax.conv_general_dilated(x[None], w["kernel"], (1, 1), [(1, 1), (0, 1)])[0] + w["bias"])
        x = lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2), (1, 2, 2), "VALID")
        pool = partial(lax.reduce_window, init_value=0.0, computation=lax.add, window_dimensions=(1, 3, 3), window_strides=(1, 2, 2), padding="SAME")
        return w["head"] @ (pool(x) / pool(jnp.ones_like(x))).ravel()

    each = jax.vmap(jax.grad(lambda w, x, y: cross_entropy(model(w, x), y)), (None, 0, 0))
    return each({"kernel": kernel, "bias": bias, "head": head}, images, labels)


@case(f32(2, 5, 7, 3), f32(3, 3, 3, 6, scale=0.3), f32(4, 4, 6, 2, scale=0.3), tolerance=PRODUCTS)
def decoder_gradients(x: Array, first: Array, second: Array) -> Any:
    def loss(w: Arrays) -> Array:
        y = lax.conv_transpose(jax.nn.elu(lax.conv_transpose(x, w[0], (2, 2), "SAME")), w[1], (1, 2), "VALID")
        y = jnp.pad(jax.image.resize(y, (2, 9, 17, 2), "bilinear"), ((0, 0), (1, 1), (2, 0), (0, 0)), "reflect")
        return jnp.abs(jnp.diff(y, axis=1)).mean() + (jax.image.resize(y, (2, 13, 8, 2), "cubic") ** 2).mean()

    return jax.value_and_grad(loss)((first, second))


@case(f32(7, 13), ints(0, 5, 7), f32(13, 11, scale=0.3), f32(11, 5, scale=0.3), f32(2, 11), KEY, tolerance=PRODUCTS, form="generic")
def training_with_state(x: Array, labels: Array, first: Array, second: Array, running: Array, key: Array) -> Any:
    def loss(w: Arrays, key: Array) -> Arrays:
        h = x @ w[0]
        moments = jnp.stack([h.mean(0), jnp.maximum(0, (h * h).mean(0) - h.mean(0) ** 2)])
        h = jax.nn.gelu((h - moments[0]) * lax.rsqrt(moments[1] + 1e-5), approximate=False)
        logits = lax.select(jax.random.bernoulli(key, 0.8, h.shape), h / 0.8, jnp.zeros_like(h)) @ w[1]
        smooth = 0.9 * jax.nn.one_hot(labels, 5) + 0.02
        return (jax.nn.logsumexp(logits, 1) - (smooth * logits).sum(1)).mean(), (moments, (logits.argmax(1) == labels).mean())

    def step(w: Arrays, i: Array) -> Any:
        gradients, extra = jax.grad(loss, has_aux=True)(w, jax.random.fold_in(key, i))
        finite = jnp.all(jnp.array([jnp.isfinite(g).all() for g in gradients]))
        rate = 0.1 * (1 + jnp.cos(jnp.pi * i / 3))
        return lax.cond(finite, lambda: jax.tree.map(lambda p, g: p - rate * g, w, gradients), lambda: w), extra

    weights, (moments, accuracy) = lax.scan(step, (first, second), jnp.arange(2))
    return weights, 0.9 * running + 0.1 * moments[-1], accuracy


@case(ints(0, 19, 3, 7), given([7, 2, 5], np.int32), f32(19, 6), f32(6, 15, scale=0.4), f32(5, 15, scale=0.4), tolerance=PRODUCTS)
def bidirectional_gru_gradients(tokens: Array, lengths: Array, *weights: Array) -> Any:
    def run(w: Arrays, ids: Array, length: Array, reverse: bool) -> Array:
        def cell(h: Array, pair: Arrays) -> Arrays:
            a, b = jnp.split(pair[0] @ w[1], 3), jnp.split(h @ w[2], 3)
            z = jax.nn.sigmoid(a[1] + b[1])
            new = (1 - z) * jnp.tanh(a[2] + jax.nn.sigmoid(a[0] + b[0]) * b[2]) + z * h
            return jnp.where(pair[1] < length, new, h), new

        return lax.scan(cell, jnp.zeros(5), (w[0][ids], jnp.arange(7)), reverse=reverse, unroll=2)[1]

    def loss(w: Arrays) -> Array:
        both = [jax.vmap(partial(run, w, reverse=reverse))(tokens, lengths) for reverse in (False, True)]
        return jnp.concatenate(both, -1).max(1).sum()

    return jax.grad(loss)(weights)


@case(f32(1, 6, 6, 8), f32(8, 24, scale=0.3), f32(25, 2), f32(32, 5, scale=0.2), tolerance=PRODUCTS)
def shifted_windows(x: Array, qkv: Array, table: Array, merge: Array) -> Array:
    places = np.stack(np.meshgrid(range(3), range(3), indexing="ij")).reshape(2, 9)
    apart = places[:, :, None] - places[:, None] + 2
    windows = jnp.roll(layer_norm(x), (-1, -1), (1, 2)).reshape(2, 3, 2, 3, 8).swapaxes(1, 2).reshape(4, 9, 8)
    q, k, v = jnp.moveaxis((windows @ qkv).reshape(4, 9, 3, 2, 4), 2, 0)
    y = jax.nn.dot_product_attention(q, k, v, bias=table[apart[0] * 5 + apart[1]].transpose(2, 0, 1)[None])
    y = x + jnp.roll(y.reshape(2, 2, 3, 3, 8).swapaxes(1, 2).reshape(x.shape), (1, 1), (1, 2))
    return jnp.concatenate([y[:, i::2, j::2] for i in (0, 1) for j in (0, 1)], -1) @ merge


@case(f32(11, 12), f32(12, 5), f32(5, 12, 7, scale=0.3), f32(5, 7, 12, scale=0.3), tolerance=PRODUCTS)
def expert_gradients(x: Array, *weights: Array) -> Any:
    def loss(w: Arrays) -> Array:
        shares = jax.nn.softmax(x @ w[0])
        gates, chosen = lax.top_k(shares, 2)
        load = jnp.bincount(chosen.ravel(), length=5)
        y = jax.vmap(lambda row, own: jax.vmap(lambda e: jax.nn.silu(row @ w[1][e]) @ w[2][e])(own))(x, chosen)
        return (jnp.einsum("tk,tkd->td", gates / gates.sum(1, keepdims=True), y) ** 2).mean() + shares.mean(0) @ load

    return jax.value_and_grad(loss)(weights)


@case(bf16(13, 12), ints(0, 4, 13), bf16(4, 12, 10, scale=0.3), tolerance=PRODUCTS)
def ragged_experts(x: Array, chosen: Array, experts: Array) -> Array:
    order = jnp.argsort(chosen)
    return lax.ragged_dot(x[order], experts, jnp.bincount(chosen, length=4))[jnp.argsort(order)]


@case(f32(16, 8), f32(8, 4), f32(4, 8, 8, scale=0.3), chips="2x2", tolerance=PRODUCTS, form="located")
@partial(jax.shard_map, mesh=LINE, in_specs=(P("x"), P(), P("x")), out_specs=P("x"))
def expert_parallel(x: Array, router: Array, expert: Array) -> Array:
    chosen = (x @ router).argmax(1)
    slot = (jnp.cumsum(jax.nn.one_hot(chosen, 4, dtype=int), 0) - 1)[jnp.arange(4), chosen]
    sent = jnp.zeros((4, 2, 8)).at[chosen, slot].set(x, mode="drop")
    done = lax.all_to_all(jnp.tanh(lax.all_to_all(sent, "x", 0, 0) @ expert[0]), "x", 0, 0)
    return done.at[chosen, slot].get(mode="fill", fill_value=0)


@case(ints(0, 28, 2, 8), f32(28, 6), f32(6, 12, scale=0.4), f32(12, 6, scale=0.3), chips="2x4", tolerance=PRODUCTS)
def vocabulary_parallel_gradients(tokens: Array, *weights: Array) -> Any:
    @partial(jax.shard_map, mesh=GRID, in_specs=((P("model"), P(None, "model"), P("model")), P("data")), out_specs=P())
    def loss(w: Arrays, tokens: Array) -> Array:
        own = jax.nn.one_hot(tokens - 7 * lax.axis_index("model"), 7)
        x = lax.psum_scatter(own @ w[0], "model", scatter_dimension=1, tiled=True)
        gather = partial(lax.all_gather, axis_name="model", axis=1, tiled=True)
        x += lax.psum_scatter(jax.nn.gelu(gather(layer_norm(x)) @ w[1]) @ w[2], "model", scatter_dimension=1, tiled=True)
        logits = gather(x) @ w[0].T
        logits -= lax.pmax(lax.stop_gradient(logits).max(-1, keepdims=True), "model")
        total, right = lax.psum((jnp.exp(logits).sum(-1), (logits * jnp.roll(own, -1, 1)).sum(-1)), "model")
        return lax.pmean((jnp.log(total) - right).mean(), "data")

    return jax.value_and_grad(loss)(weights, tokens)


@case(f32(3, 2, 7), f32(4, 7, 7, scale=0.4), chips="2x2", tolerance=PRODUCTS, form="generic")
@partial(jax.shard_map, mesh=LINE, in_specs=(P(), P("x")), out_specs=P(), check_vma=False)
def pipeline(batches: Array, weights: Array) -> Array:
    def tick(held: Array, i: Array) -> Arrays:
        y = jnp.tanh(lax.cond(lax.axis_index("x") == 0, lambda: batches[i % 3], lambda: held) @ weights[0])
        return lax.ppermute(y, "x", [(j, j + 1) for j in range(3)]), y

    return lax.psum(lax.scan(tick, batches[0], jnp.arange(6))[1][3:] * (lax.axis_index("x") == 3), "x")


@case(*(f32(2, 15, 8),) * 3, tolerance=PRODUCTS)
def blockwise_attention_gradients(*qkv: Array) -> Arrays:
    def attend(q: Array, k: Array, v: Array) -> Array:
        @partial(jax.checkpoint, policy=jax.checkpoint_policies.dots_saveable)
        def block(i: Array, state: Arrays) -> Arrays:
            keys, values = (lax.dynamic_slice_in_dim(x, 5 * i, 5, 1) for x in (k, v))
            scores = jnp.where(jnp.arange(15)[:, None] >= 5 * i + jnp.arange(5), q @ keys.mT / 3, -1e9)
            top = jnp.maximum(state[0], scores.max(-1, keepdims=True))
            decay, powers = jnp.exp(state[0] - top), jnp.exp(scores - top)
            return top, state[1] * decay + powers.sum(-1, keepdims=True), state[2] * decay + powers @ values

        _, total, sums = lax.fori_loop(0, 3, block, (jnp.full((2, 15, 1), -1e9), jnp.zeros((2, 15, 1)), 0 * q))
        return jnp.sin(sums / total).sum()

    return jax.grad(attend, (0, 1, 2))(*qkv)


@case(f32(2, 5, 6, 7, 4, dtype=np.float16), f32(3, 2, 3, 2, 6, scale=0.2, dtype=np.float16), f32(6, 9), KEY, tolerance=PRODUCTS)
def quantised_autoencoder(video: Array, kernel: Array, codes: Array, key: Array) -> Any:
    def loss(w: Arrays) -> Arrays:
        z = lax.conv_general_dilated(video, w[0], (1, 2, 2), "SAME", None, (2, 1, 1), ("NDHWC", "DHWIO", "NDHWC"), 2)
        z = z.reshape(-1, 6).astype(float) + 0.1 * jax.random.truncated_normal(key, -2, 2, (120, 6))
        nearest = w[1].T[jnp.linalg.norm(z[:, :, None] - w[1], axis=1).argmin(1)]
        return (jax.nn.softplus(z + lax.stop_gradient(nearest - z)) + (lax.stop_gradient(z) - nearest) ** 2).mean()

    return jax.value_and_grad(loss)((kernel, codes))


@case(f32(9, 2), f32(2, 7), f32(7, 7, scale=0.4), f32(7), tolerance=PRODUCTS)
def laplacian_gradients(points: Array, *weights: Array) -> Arrays:
    def field(w: Arrays, x: Array) -> Array:
        return jnp.tanh(jnp.sin(x @ w[0]) @ w[1]) @ w[2]

    return jax.grad(lambda w: (lax.map(lambda x: jnp.trace(jax.hessian(field, 1)(w, x)), points, batch_size=4) ** 2).mean())(weights)
