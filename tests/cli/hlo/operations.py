"""Each family of operations."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from catalogue import EXACT, PRODUCTS, between, bf16, case, f32, given, ints
from jax import Array, lax
from jax.scipy import special

Arrays = tuple[Array, ...]
WORDS = (-(2**31), 2**31)
ODD = given([0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.49999997, 8388609, np.inf, -np.inf, np.nan, 3e38, -7.25])


def bits(x: Array) -> Array:
    return lax.bitcast_convert_type(jnp.where(jnp.isnan(x), 77, x), jnp.int32)


@case(f32(5, 7), between(0.1, 3, 5, 7), fixture=True)
def float_functions(x: Array, y: Array) -> Array:
    unary = [jnp.exp, jnp.expm1, jnp.tanh, jnp.sin, jnp.cos, jnp.cbrt, lax.logistic, lax.erf, lax.erfc, jnp.arctan]
    unary += [jnp.sinh, jnp.cosh, jnp.arcsinh, jnp.square, jnp.exp2, jax.nn.softplus, jax.nn.elu, jnp.sinc]
    positive = [jnp.log, jnp.log1p, jnp.sqrt, lax.rsqrt, jnp.log2, jnp.reciprocal, lambda v: jnp.arccosh(1 + v)]
    small = [jnp.tan, jnp.arcsin, jnp.arccos, jnp.arctanh, lax.erf_inv]
    binary = [x / y, y**x, jnp.arctan2(x, y), jnp.fmod(x, y), jnp.hypot(x, y), jnp.logaddexp(x, y), x**3, x % y]
    return jnp.stack([f(x) for f in unary] + [f(y) for f in positive] + [f(y / 1.5 - 1.02) for f in small] + binary)


@case(between(0.05, 30, 40), between(-5.9, -0.1, 40), tolerance=1e-4, fixture=True)
def special_functions(x: Array, y: Array) -> Arrays:
    tails = jnp.log(lax.erfc(x / 4)), lax.erf_inv(1 - jnp.exp(-x / 3)), jnp.arcsinh(x * 1e30), jnp.sinh(x * 1e-8)
    return lax.lgamma(x), lax.lgamma(y), lax.digamma(x), lax.digamma(y), special.ndtr(y), lax.erfc(y), *tails


@case(between(0.05, 30, 40), between(1.5, 6, 40), tolerance=1e-4)
def rare_functions(x: Array, y: Array) -> Arrays:
    return lax.bessel_i0e(x), special.ndtri(x / 31), special.expit(y), special.xlogy(x, y), special.betaln(x, y), lax.bessel_i1e(x), lax.zeta(y, x), lax.polygamma(jnp.floor(y) - 1, x + 1)


@case(ODD, tolerance=EXACT, fixture=True)
def float_edges(x: Array) -> Arrays:
    floats = [jnp.sign(x), jnp.floor(x), jnp.ceil(x), jnp.round(x), lax.round(x), jnp.trunc(x), -x, abs(x)]
    floats += [jnp.clip(x, -1, 2), jnp.nan_to_num(x), jnp.copysign(2, x), lax.reduce_precision(x, 5, 3), jnp.sort(x)]
    floats += [jnp.nextafter(x + 3, 1), x.astype(jnp.bfloat16).astype(jnp.float32), x.astype(jnp.float16).astype(float)]
    tests = [jnp.isfinite(x), jnp.isinf(x), jnp.isnan(x), x >= 0.5, x > 0, x <= 0, x != 0, jnp.signbit(x), x.astype(bool)]
    return bits(jnp.stack(floats)), jnp.stack(tests), x.astype(jnp.int32), x.astype(jnp.int8), jnp.argmax(x), jnp.argmin(x)


def integer_results(x: Array, y: Array) -> Arrays:
    n = y & (2 * jnp.iinfo(x.dtype).bits - 1)
    values = [x + y, x - y, x * y, lax.div(x, n), lax.rem(x, n), lax.div(x, y >> 3), lax.rem(x, y >> 3), x & y, x | y, x ^ y]
    values += [~x, -x, abs(x), jnp.sign(x), jnp.maximum(x, y), jnp.minimum(x, y), lax.population_count(x), lax.clz(x >> n)]
    values += [lax.shift_left(x, n), lax.shift_right_logical(x, n), lax.shift_right_arithmetic(x, n), jnp.cumsum(x, dtype=x.dtype)]
    return jnp.stack(values), jnp.stack([x < y, x >= y, x == y]), x.astype(jnp.float32), x.astype(jnp.int8), x.max()


@case(ints(*WORDS, 24), ints(*WORDS, 24), tolerance=EXACT, fixture=True)
def integers(x: Array, y: Array) -> Arrays:
    unsigned = integer_results(x.astype(jnp.uint32), y.astype(jnp.uint32))
    return *integer_results(x, y), *unsigned, jnp.power(x % 7 - 3, y % 9), x // 7


@case(ints(-128, 128, 24, dtype=np.int8), ints(0, 256, 24, dtype=np.uint8), tolerance=EXACT)
def bytes_(x: Array, y: Array) -> Arrays:
    return *integer_results(x, y.astype(jnp.int8)), *integer_results(x.astype(jnp.uint8), y)


@case(ints(*WORDS, 24), ints(*WORDS, 24), tolerance=EXACT, eager=True)
def halves(x: Array, y: Array) -> Arrays:
    results = [r for t in (jnp.int16, jnp.uint16) for r in integer_results(x.astype(t), y.astype(t))]
    return tuple(r.astype(jnp.int32) if r.itemsize == 2 else r for r in results)


@case(ints(-(2**63), 2**63 - 1, 24, dtype=np.int64), ints(-(2**63), 2**63 - 1, 24, dtype=np.int64), tolerance=EXACT, x64=True)
def long_integers(x: Array, y: Array) -> Arrays:
    unsigned = integer_results(x.astype(jnp.uint64), y.astype(jnp.uint64))
    return *integer_results(x, y), *(r.astype(jnp.int64) if r.itemsize == 8 else r for r in unsigned)


@case(f32(9, 6), ints(-9, 9, 5, dtype=np.int64), ints(1, 4, dtype=np.int64), x64=True, fixture=True)
def long_indices(x: Array, i: Array, n: Array) -> Arrays:
    looped = lax.fori_loop(0, n, lambda k, v: v + x[k], x[0])
    sums = (i * 2**40).sum(), (x[0] * 1e12).astype(jnp.int64) >> 30
    return x[i], x.at[i].add(1), x.argmax(1), jnp.argsort(x[0]), lax.dynamic_slice(x, (n, n), (2, 2)), looped, *sums


@case(f32(4, 6), ints(0, 2, 4, 6, dtype=bool), tolerance=EXACT, fixture=True)
def casts(x: Array, p: Array) -> Arrays:
    cast = lax.bitcast_convert_type
    narrow = [(jnp.bfloat16, jnp.uint16), (jnp.float16, jnp.int16), (jnp.float8_e4m3fn, jnp.uint8), (jnp.float8_e5m2, jnp.int8)]
    there = [cast((x / 16).astype(real), whole) for real, whole in narrow]
    back = [cast(word ^ 1, real).astype(float) for word, (real, _) in zip(there, narrow)]
    parts = cast(x, jnp.uint8)
    logic = jnp.stack([p & (x > 0), p | (x > 0), p ^ (x > 0), ~p, p > (x > 0), p == (x > 0)])
    return jnp.stack([w.astype(int) for w in there]), jnp.stack(back), parts, cast(parts, jnp.int32), logic, p.sum(), p.any(0), p.all(1)


@case(bf16(6, 40), f32(6, 40, dtype=np.float16), tolerance=PRODUCTS)
def narrow_floats(x: Array, y: Array) -> Arrays:
    return jax.nn.gelu(x, False), jax.nn.softmax(x), jnp.cumsum(x, 1), jnp.tanh(y) * y, y.sum(0), jnp.sort(x), x.argmax(1)


@case(f32(3, 4, 5), tolerance=EXACT, form="generic", fixture=True)
def shapes(x: Array) -> Arrays:
    pads = lax.pad(x, 2.0, [(1, -1, 1), (-2, 3, 2), (0, 0, 0)]), jnp.pad(x[0], 2, "reflect"), jnp.pad(x[0], 1, "edge")
    cuts = x[::-1, 1:, ::2], x.transpose(2, 0, 1).reshape(10, 6), jnp.concatenate([x, x[:, :0], x[:, :2]], 1)
    made = jnp.tril(x[0]), jnp.eye(4), jnp.roll(x, 2, 2), jnp.tile(x[0], (2, 2)), jnp.repeat(x, 2, 1), jnp.diagonal(x)
    return *pads, *cuts, *made, x, jnp.zeros((2, 2)), x[0] + np.arange(20).reshape(4, 5), x.ravel()[np.arange(120) * 7 % 60]


@case(f32(12, 11), tolerance=EXACT)
def constants(x: Array) -> Arrays:
    table = np.arange(132).reshape(12, 11)
    typed = [jnp.asarray(table % 13, t).astype(float) for t in (jnp.bfloat16, jnp.float16, jnp.int8, jnp.uint16, jnp.float8_e5m2)]
    return jnp.where(table % 3 == 0, x, 0), x * (table / 8), *(x + t for t in typed), lax.optimization_barrier((x, x[0]))[1]


@case(f32(6, 7, 8), ints(0, 4, 5, 9), fixture=True)
def reductions(x: Array, i: Array) -> Arrays:
    plain = x.sum(), x.max((0, 2)), x.min(1), x[0].prod(0), x.var(-1), jax.nn.logsumexp(x, 1), x.max(0, initial=1.0)
    ties = i.argmax(1), i.argmin(0), x.argmax(1), x.argmin(), (i > 1).argmax(1), lax.reduce(i, 0, lax.bitwise_xor, (1,))
    general = lax.reduce(x, 0.0, lambda a, b: jnp.sqrt(a * a + b * b), (0, 1))
    both = lax.reduce((x, -x), (-np.inf, 0.0), lambda a, b: (lax.max(a[0], b[0]), a[1] + b[1]), (1,))
    return *plain, *ties, general, *both


@case(f32(2, 9, 8, 3), f32(3, 37), fixture=True)
def windows(x: Array, y: Array) -> Arrays:
    def pool(v: Array, size: int, stride: int, padding: str) -> Array:
        return lax.reduce_window(v, -np.inf, lax.max, (1, size, size, 1), (1, stride, stride, 1), padding)

    dilated = lax.reduce_window(y, 0.0, lax.add, (2, 3), (1, 2), [(1, 0), (2, 3)], (2, 1), (1, 2))
    general = lax.reduce_window(y, 0.0, lambda a, b: jnp.sqrt(a * a + b * b), (1, 3), (1, 2), "VALID")
    scans = jnp.cumsum(y, 1), lax.cumsum(y, 1, True), lax.cummax(y, 1), jnp.cumprod(y, 0), lax.cumlogsumexp(y, 1)
    back = [jax.grad(lambda v, w=w: (pool(v, *w) ** 2).sum())(jnp.round(x)) for w in [(2, 2, "VALID"), (3, 2, "SAME")]]
    return pool(x, 3, 2, "SAME"), dilated, general, *scans, *back


@case(f32(2, 8, 8, 3), f32(3, 37))
def rare_windows(x: Array, y: Array) -> Arrays:
    pool = partial(lax.reduce_window, init_value=-np.inf, computation=lax.max, window_dimensions=(1, 2, 2, 1), window_strides=(1, 1, 2, 1), padding="SAME")
    mean = jax.grad(lambda v: (lax.reduce_window(v, 0.0, lax.add, (1, 3, 3, 1), (1, 2, 2, 1), "SAME") ** 2).sum())(x)
    return jax.jvp(pool, (x,), (x * 2,))[1], mean, lax.associative_scan(jnp.add, y, axis=1), lax.cummin(y, 0, True)


@case(f32(3, 13), ints(0, 4, 11, 2), tolerance=EXACT, fixture=True)
def sorting(x: Array, i: Array) -> Arrays:
    keys = lax.sort((i[:, 0], i[:, 1], x[0, :11]), num_keys=2)
    return jnp.sort(x), jnp.argsort(i, 0), jnp.argsort(x, descending=True), *keys, *lax.top_k(x, 3), *lax.top_k(i.T, 10)


@case(f32(2, 300), ints(0, 9, 20), tolerance=EXACT)
def searching(x: Array, i: Array) -> Arrays:
    found = jnp.searchsorted(jnp.sort(x[0]), x[1, :9]), jnp.unique(i, size=6), jnp.nonzero(i > 4, size=5)[0]
    return *lax.top_k(x, 40), *lax.top_k(x, 1), jnp.median(x[:, :9], 1), *found, jnp.bincount(i, length=9), *lax.approx_max_k(x, 4)


@case(f32(7, 6, 5), ints(-7, 7, 4), ints(0, 5, 7, 6, 2), given([9, -9, 2], np.int32), tolerance=EXACT, fixture=True)
def gathers(x: Array, i: Array, j: Array, far: Array) -> Arrays:
    picks = x[i], x[:, i % 6], x[i, :, i % 5], x[i[:, None], i % 6], jnp.take_along_axis(x, j, 2), x[i[0]]
    edges = x.at[far].get(mode="clip"), x.at[far].get(mode="fill", fill_value=3), lax.dynamic_slice(x, far, (2, 3, 2))
    batched = jax.vmap(lambda v, k: lax.dynamic_slice(v, k, (2, 3)))(x, j[:, 0])
    return *picks, *edges, batched, lax.dynamic_update_slice(x, x[:2, :3, :2], far)


@case(f32(7, 6), ints(-7, 7, 9), f32(9, 6), given([9, -9, 2, 5], np.int32), fixture=True)
def scatters(x: Array, i: Array, u: Array, far: Array) -> Arrays:
    combined = x.at[i].add(u), x.at[i].max(u), x.at[i].min(u), x.at[i].mul(u), x.at[i].subtract(u), x.at[i, i % 6].add(u[:, 0])
    placed = x.at[far].set(u[:4]), x.at[:, far].set(1), x.at[1:5:2].set(0), x.at[2, 3].add(1), x.at[far].apply(jnp.sin)
    batched = jax.vmap(lambda v, k: lax.dynamic_update_slice(v, u[0, :2], (k,)))(x, i[:7])
    return *combined, *placed, batched, jax.ops.segment_sum(u, i % 3, 3), jnp.zeros(7, int).at[i].add(1), x.at[i].apply(jnp.cos)


@case(bf16(2, 5, 12), bf16(2, 12, 7), f32(12, 9), ints(-128, 128, 6, 40, dtype=np.int8), tolerance=PRODUCTS, fixture=True)
def products(a: Array, b: Array, c: Array, q: Array) -> Arrays:
    whole = jnp.matmul(q, q.T, preferred_element_type=jnp.int32), q.astype(int) * 1000 @ q.T.astype(int), (q > 0) @ (q > 99).T
    mixed = lax.dot(a[0], q[:, :12].T.astype(jnp.bfloat16)), lax.dot(a[0], c, preferred_element_type=jnp.float32)
    sums = jnp.einsum("bmk,bkn->nmb", a, b), jnp.einsum("bmk,bkn->mn", a, b), jnp.einsum("bmk,bnk->bk", a, a)
    return a @ b, *sums, c.T @ c, c[0] @ c[1], c @ c[0], jnp.einsum("i,j->ij", c[0], c[1]), *whole, *mixed


@case(f32(9, 20), f32(20, 6), given([2, 0, 6], np.int32), tolerance=PRODUCTS)
def rare_products(a: Array, b: Array, sizes: Array) -> Arrays:
    small = [lax.dot(a.astype(t), b.astype(t), preferred_element_type=jnp.float32) for t in (jnp.float16, jnp.float8_e4m3fn)]
    chosen = jnp.dot(a, b, precision="highest"), jnp.dot(a, b, precision="BF16_BF16_F32")
    unsigned = lax.dot((a * 40 + 128).astype(jnp.uint8), (b * 40 + 128).astype(jnp.uint8), preferred_element_type=jnp.int32)
    return *small, *chosen, unsigned, lax.ragged_dot(a, jnp.stack([b, -b, 2 * b]), sizes)


@case(bf16(2, 9, 8, 4), bf16(3, 2, 4, 6), tolerance=PRODUCTS, fixture=True)
def convolutions(x: Array, w: Array) -> Arrays:
    conv = partial(lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"), preferred_element_type=jnp.float32)
    plain = conv(x, w, (2, 1), "SAME"), conv(x, w, (1, 2), [(2, -1), (0, 3)], (2, 1), (1, 2))
    groups = conv(x, w[:, :, :2], (1, 1), "VALID", feature_group_count=2), conv(x, w[:, :, :1, :4], (2, 2), "SAME", feature_group_count=4)
    first = lax.conv(x.transpose(0, 3, 1, 2), w.transpose(3, 2, 0, 1), (1, 1), "SAME")
    return *plain, *groups, conv(x, w, (1, 1), "VALID", batch_group_count=2), first, jnp.convolve(x.ravel()[:30], w.ravel()[:5])


@case(f32(2, 8, 8, 4), f32(3, 3, 2, 6), tolerance=PRODUCTS, form="generic")
def convolution_gradients(x: Array, w: Array) -> Arrays:
    conv = partial(lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"), feature_group_count=2)
    back = jax.grad(lambda a, b: (conv(a, b, (2, 2), "SAME") ** 2).sum(), (0, 1))(x, w)
    solid = lax.conv(x[None], w[None, None, :2, :, 0].repeat(2, 1), (1, 2, 1), "SAME")
    return *back, solid, lax.conv_transpose(x[..., :2], w, (2, 2), "SAME"), jax.image.resize(x, (2, 12, 12, 4), "bilinear")


@case(f32(4, 6), given(3, np.int32), form="located", fixture=True)
def control(x: Array, n: Array) -> Arrays:
    grown = lax.while_loop(lambda s: jnp.abs(s[0]).sum() < 200, lambda s: (s[0] * 1.5 + x, s[1] + 1), (x, 0))
    swapped = lax.fori_loop(0, n, lambda i, s: (s[1], s[0] + x[i]), (x[0], x[1]))
    branches = [jnp.sin, jnp.cos, lambda v: v * 2]
    chosen = lax.switch(n - 2, branches, x), lax.switch(n, branches, x), lax.cond(x.sum() > 0, jnp.exp, lambda v: v, x)
    nested = lax.fori_loop(0, n, lambda i, v: lax.fori_loop(0, i, lambda j, u: lax.cond(j > 0, jnp.sin, jnp.cos, u), v), x)
    never = lax.fori_loop(5, n, lambda _, v: v + 1, x)
    return *grown, *swapped, *chosen, nested, never, *lax.scan(lambda c, r: (c + r, c * r), x[0], x, reverse=True)


@case(f32(4, 6), ints(1, 6, 4), form="generic")
def rare_control(x: Array, n: Array) -> Arrays:
    each = jax.vmap(lambda v, k: lax.fori_loop(0, k, lambda _, u: u * 1.1, v))(x, n)
    long = lax.fori_loop(0, 3000, lambda i, v: v * 0.5 + jnp.sin(x + i % 3), x)
    composed = lax.composite(lambda v: jnp.tanh(v) + 1, "my.activation")(x)
    return each, long, composed, lax.map(lambda r: r.max(), x), jax.grad(lambda v: jax.checkpoint(jnp.sin)(v).sum())(x)


@case(given([1, 2], np.uint32), fixture=True)
def random_numbers(key: Array) -> Arrays:
    a, b = jax.random.split(key)
    return jax.random.bits(a, (5,)), jax.random.normal(b, (3, 4)), jax.random.bernoulli(jax.random.fold_in(a, 3), 0.3, (9,))


@case(given(7, np.int32))
def rare_random_numbers(seed: Array) -> Arrays:
    key = jax.random.key(seed)
    narrow = jax.random.uniform(key, (9,), jnp.bfloat16), jax.random.uniform(key, (9,), jnp.float16)
    return *narrow, jax.random.randint(key, (6,), 0, 50), jax.random.permutation(key, 10), jax.random.truncated_normal(key, -2, 2, (8,))
