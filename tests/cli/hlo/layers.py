"""Layers and tricks of well-known models."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from catalogue import EXACT, PRODUCTS, between, bf16, case, f32, given, ints
from jax import Array, lax
from jax.sharding import PartitionSpec as P
from models import GRID, LINE, layer_norm

Arrays = tuple[Array, ...]
conv = partial(lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"))
QKV = (bf16(2, 20, 4, 16),) * 3


@case(*QKV, given([20, 7], np.int32), tolerance=PRODUCTS)
def padded_attention(q: Array, k: Array, v: Array, lengths: Array) -> Array:
    scores = jnp.einsum("...qhd,...khd->...hqk", q / jnp.sqrt(16).astype(q.dtype), k)
    mask = jnp.logical_and(jnp.tril(jnp.ones((20, 20))), jnp.arange(20) < lengths[:, None, None, None])
    return jnp.einsum("...hqk,...khd->...qhd", jax.nn.softmax(jnp.where(mask, scores, jnp.finfo(q.dtype).min)), v)


@case(*(f32(4, 20, 16),) * 3, tolerance=PRODUCTS)
def additive_mask_attention(q: Array, k: Array, v: Array) -> Array:
    scores = q @ k.swapaxes(1, 2) / 4 + (1 - jnp.tri(20)) * -1e10
    powers = jnp.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True) @ v


@case(*(bf16(4, 20, 16),) * 3, tolerance=PRODUCTS)
def late_division_attention(q: Array, k: Array, v: Array) -> Array:
    scores = jnp.einsum("hqd,hkd->hqk", q, k, preferred_element_type=float) * 0.25
    powers = jnp.exp(scores - scores.max(-1, keepdims=True))
    return jnp.einsum("hqk,hkd->hqd", powers.astype(v.dtype), v, preferred_element_type=float) / powers.sum(-1, keepdims=True)


@case(QKV[0], bf16(2, 20, 2, 16), bf16(2, 20, 2, 16), tolerance=PRODUCTS, fixture=True)
def repeated_heads_attention(q: Array, k: Array, v: Array) -> Array:
    k, v = jnp.repeat(k, 2, 2), jnp.repeat(v, 2, 2)
    distance = jnp.arange(20)[:, None] - jnp.arange(20)
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k).astype(float) / 4 - 2.0 ** -jnp.arange(4)[:, None, None] * distance
    weights = jax.nn.softmax(jnp.where((distance >= 0) & (distance < 6), scores, -jnp.inf))
    return jnp.einsum("bhqk,bkhd->bqhd", weights.astype(v.dtype), v)


@case(*QKV, tolerance=PRODUCTS)
def library_attention(q: Array, k: Array, v: Array) -> Array:
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


@case(*(bf16(4, 20, 16),) * 3, tolerance=PRODUCTS)
def softmax_where_attention(q: Array, k: Array, v: Array) -> Array:
    return jax.nn.softmax((q @ k.mT).astype(float) / 4, where=jnp.tri(20, dtype=bool)).astype(v.dtype) @ v


@case(f32(2, 16, 16, 3), f32(4, 4, 3, 24, scale=0.2), f32(1, 1, 24), f32(17, 24), given([1, 2], np.uint32), tolerance=PRODUCTS)
def patches_and_dropout(images: Array, kernel: Array, token: Array, places: Array, key: Array) -> Array:
    x = conv(images, kernel, (4, 4), "VALID").reshape(2, 16, 24)
    x = layer_norm(jnp.concatenate([jnp.tile(token, (2, 1, 1)), x], 1) + places)
    return jnp.where(jax.random.bernoulli(key, 0.9, x.shape), x / 0.9, 0)


@case(bf16(1, 12, 12, 8), bf16(1, 1, 8, 24, scale=0.3), bf16(3, 3, 1, 24, scale=0.3), bf16(24, 24, scale=0.2), tolerance=PRODUCTS)
def inverted_residual(x: Array, expand: Array, depthwise: Array, excite: Array) -> Array:
    x = jax.nn.hard_swish(conv(jax.nn.relu6(conv(x, expand, (1, 1), "SAME")), depthwise, (2, 2), "SAME", feature_group_count=24))
    return x * jax.nn.sigmoid(x.mean((1, 2), keepdims=True) @ excite)


@case(f32(1, 8, 8, 8), f32(3, 3, 8, 8, scale=0.2), f32(3, 3, 16, 4, scale=0.2), tolerance=PRODUCTS)
def unet(x: Array, down: Array, up: Array) -> Array:
    low = jax.nn.standardize(conv(x, down, (2, 2), "SAME").reshape(1, 4, 4, 2, 4), (1, 2, 4)).reshape(1, 4, 4, 8)
    both = jnp.concatenate([jax.image.resize(jax.nn.silu(low), x.shape, "nearest"), x], -1)
    return conv(jnp.pad(both, ((0, 0), (2, 2), (2, 2), (0, 0)), "wrap"), up, (1, 1), "VALID", rhs_dilation=(2, 2))


@case(f32(3, 40, 8), ints(0, 40, 3, 5, 4), f32(5, 8), tolerance=PRODUCTS)
def recommender(tables: Array, ids: Array, dense: Array) -> Array:
    features = jnp.concatenate([dense[None], jax.vmap(lambda table, rows: table[rows].sum(1))(tables, ids)])
    return jnp.einsum("ibd,jbd->bij", features, features)[:, *jnp.triu_indices(4, 1)]


@case(f32(12, 6), ints(0, 12, 2, 30), f32(6, 6), tolerance=PRODUCTS)
def graph_attention(nodes: Array, edges: Array, weights: Array) -> Array:
    h = nodes @ weights
    scores = jax.nn.leaky_relu((h[edges[0]] * h[edges[1]]).mean(1))
    powers = jnp.exp(scores - jax.ops.segment_max(scores, edges[1], 12)[edges[1]])
    return jax.ops.segment_sum(h[edges[0]] * (powers / jax.ops.segment_sum(powers, edges[1], 12)[edges[1]])[:, None], edges[1], 12)


@case(f32(2, 19, 8), f32(4, 1, 8), between(0.1, 1, 8, 4), tolerance=PRODUCTS)
def state_space(x: Array, taps: Array, rates: Array) -> Array:
    x = jax.nn.silu(lax.conv_general_dilated(x, taps, (1,), [(3, 0)], None, None, ("NWC", "WIO", "NWC"), 8))
    decay = jnp.exp(-jax.nn.softplus(x)[..., None] * rates)
    states = lax.associative_scan(lambda a, b: (a[0] * b[0], b[0] * a[1] + b[1]), (decay, x[..., None] * rates), axis=1)
    return states[1].sum(-1)


@case(f32(16, 4), bf16(16, 8), bf16(4, 8, 8), tolerance=PRODUCTS)
def experts_with_capacity(logits: Array, x: Array, experts: Array) -> Array:
    chosen = jax.nn.one_hot(logits.argmax(1), 4, dtype=int)
    dispatch = jax.nn.one_hot(jnp.cumsum(chosen, 0) * chosen - 1, 3, dtype=x.dtype)
    return jnp.einsum("tec,ecf->tf", dispatch, jnp.einsum("tec,td,edf->ecf", dispatch, x, experts))


@case(bf16(2, 8), bf16(3, 8, 8, scale=0.3), bf16(3, 2, 10, 8), given(4, np.int32), tolerance=PRODUCTS, jit={"donate_argnums": 2})
def scanned_decode(x: Array, weights: Array, caches: Array, at: Array) -> Arrays:
    def layer(h: Array, own: Arrays) -> Arrays:
        cache = lax.dynamic_update_slice(own[1], (h @ own[0])[:, None], (0, at, 0))
        scores = jnp.where(jnp.arange(10) <= at, jnp.einsum("bd,bkd->bk", h, cache, preferred_element_type=float) / 3, -1e30)
        return h + jnp.einsum("bk,bkd->bd", jax.nn.softmax(scores).astype(h.dtype), cache), cache

    return lax.scan(layer, x, (weights, caches))


@case(ints(-8, 8, 16, 12, dtype=np.int8), bf16(2, 1, 12), bf16(3, 16), tolerance=PRODUCTS)
def grouped_scales(weights: Array, scales: Array, x: Array) -> Array:
    nibbles = jnp.stack([weights << 4 >> 4, weights >> 4]).sum(0, dtype=jnp.int8)
    return x @ (nibbles.reshape(2, 8, 12) * scales).reshape(16, 12)


@case(bf16(9, 50), bf16(9, 50), tolerance=EXACT, fixture=True)
def compared_with_its_maximum(x: Array, y: Array) -> Array:
    product = x * y
    return (product == product.max(1, keepdims=True)).any(1)


@case(f32(2, 700), ints(0, 9, 600), tolerance=EXACT, fixture=True)
def long_rows(x: Array, i: Array) -> Arrays:
    return jnp.argsort(i), *lax.top_k(x, 3), jnp.cumsum(i)


@case(f32(16, 8), f32(8, 8), f32(16, 8), chips="2x2", tolerance=PRODUCTS, jit={"donate_argnums": 1}, fixture=True)
def sharded_training(x: Array, w: Array, y: Array) -> Arrays:
    @partial(jax.shard_map, mesh=LINE, in_specs=P("x"), out_specs=P())
    def loss(w: Array, x: Array, y: Array) -> Array:
        return lax.pmean(((jnp.tanh(x @ lax.all_gather(w, "x", tiled=True)) - y) ** 2).mean(), "x")

    value, gradient = jax.value_and_grad(loss)(w, x, y)
    return w - 0.5 * gradient, value


@case(f32(8, 8), chips="2x4")
def nested_shard_maps(x: Array) -> Array:
    inner = jax.shard_map(lambda v: v - lax.pmax(v, "model"), in_specs=P(None, "model"), out_specs=P(None, "model"), axis_names={"model"})
    return jax.shard_map(lambda v: lax.psum(inner(v), "data") + v, mesh=GRID, in_specs=P("data"), out_specs=P("data"), axis_names={"data"})(x)


@case(f32(8, 8), chips="2x4", shardy=False)
def transposed_mesh(x: Array) -> Array:
    return jax.shard_map(lambda v: lax.psum(v, "data") + lax.axis_index("model"), mesh=GRID, in_specs=P("model", "data"), out_specs=P(None, "model"))(x)
