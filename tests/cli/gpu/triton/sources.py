"""The Triton kernels that make_fixtures.py compiles."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor, tensor_descriptor
from triton.language.extra import libdevice


@triton.jit
def matmul(a: tensor, b: tensor, c: tensor, M: tensor, N: tensor, K: tensor, ROWS: constexpr, COLS: constexpr,
           DEPTH: constexpr, SPLITS: constexpr) -> None:
    """a times the transpose of b."""
    m = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    n = tl.program_id(1) * COLS + tl.arange(0, COLS)[None, :]
    sums = tl.zeros((ROWS, COLS), c.dtype.element_ty)
    for first in range(tl.program_id(2) * DEPTH, K, DEPTH * SPLITS):
        k = first + tl.arange(0, DEPTH)
        left = tl.load(a + m * K + k[None, :], (m < M) & (k[None, :] < K), 0.0)
        right = tl.load(b + n * K + k[:, None], (n < N) & (k[:, None] < K), 0.0)
        sums = tl.dot(left, right, sums, out_dtype=sums.dtype)
    if SPLITS > 1:
        tl.atomic_add(c + m * N + n, sums, (m < M) & (n < N), sem="relaxed")
    else:
        tl.store(c + m * N + n, sums, (m < M) & (n < N))


@triton.jit
def persistent_matmul(a: tensor_descriptor, b: tensor_descriptor, c: tensor_descriptor) -> None:
    """Adds a times the transpose of b to c."""
    rows: constexpr = c.block_shape[0]
    cols: constexpr = c.block_shape[1]
    across = tl.cdiv(c.shape[1], cols)
    for tile in tl.range(tl.program_id(0), tl.cdiv(c.shape[0], rows) * across, tl.num_programs(0), flatten=True):
        m = tile // across * rows
        n = tile % across * cols
        sums = tl.zeros((rows, cols), tl.float32)
        for k in range(0, a.shape[1], a.block_shape[1]):
            sums = tl.dot(a.load([m, k]), b.load([n, k]).T, sums)
        c.atomic_add([m, n], sums)


@triton.jit
def specialised_matmul(a: tensor, b: tensor, c: tensor, M: tensor, N: tensor, K: tensor) -> None:
    """The same product, with tensor maps that it makes itself, and with warps that only load."""
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [128, 32])
    right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [32, 32])
    product = tl.make_tensor_descriptor(c, [M, N], [N, 1], [128, 32])
    m = tl.program_id(0) * 128
    n = tl.program_id(1) * 32
    sums = tl.zeros((128, 32), tl.float32)
    for step in tl.range(tl.cdiv(K, 32), warp_specialize=True):
        sums = tl.dot(left.load([m, step * 32]), right.load([n, step * 32]).T, sums)
    product.store([m, n], sums.to(tl.float16))


@triton.jit
def attention_backward(q: tensor, k: tensor, v: tensor, do: tensor, log_sums: tensor, deltas: tensor, dq: tensor,
                       dk: tensor, dv: tensor, length: tensor) -> None:
    """Causal, for one head of 16 dimensions. A program owns 16 keys."""
    lanes = tl.arange(0, 16)
    n = tl.program_id(0) * 16 + lanes[:, None]
    at_keys = n * 16 + lanes[None, :]
    keys = tl.load(k + at_keys)
    values = tl.load(v + at_keys)
    key_sums = tl.zeros((16, 16), tl.float32)
    value_sums = tl.zeros((16, 16), tl.float32)
    for first in range(tl.program_id(0) * 16, length, 16):
        m = first + lanes[None, :]
        at_queries = m.T * 16 + lanes[None, :]
        queries = tl.load(q + at_queries)
        gradients = tl.load(do + at_queries)
        weights = tl.where(m >= n, tl.exp(tl.dot(keys, queries.T) / 4 - tl.load(log_sums + m)), 0.0)
        value_sums += tl.dot(weights.to(tl.float16), gradients)
        scores = (weights * (tl.dot(values, gradients.T) - tl.load(deltas + m)) / 4).to(tl.float16)
        key_sums += tl.dot(scores, queries)
        tl.atomic_add(dq + at_queries, tl.dot(scores.T, keys))
    tl.store(dk + at_keys, key_sums)
    tl.store(dv + at_keys, value_sums)


@triton.jit
def norm_and_dropout(x: tensor, y: tensor, cols: tensor, seed: tensor) -> None:
    """Layer norm and GELU of a row, of which about half is then dropped."""
    col = tl.arange(0, 128)
    at = tl.program_id(0).to(tl.int64) * cols + col
    row = tl.load(x + at, col < cols, 0.0)
    centred = tl.where(col < cols, row - tl.sum(row) / cols, 0.0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / cols)
    active = normal * (1 + libdevice.erf(normal * 0.5**0.5)) / 2
    tl.store(y + at, tl.where(tl.rand(seed, at) < 0.5, 2 * active, 0.0), col < cols)


@triton.jit
def ranks(x: tensor, ordered: tensor, sums: tensor, counts: tensor, gathered: tensor, peak: tensor) -> None:
    """Of 64 integers below 64."""
    i = tl.arange(0, 64)
    values = tl.load(x + i)
    tl.store(ordered + i, tl.sort(values))
    tl.store(sums + i, tl.cumsum(values))
    tl.store(counts + i, tl.histogram(values, 64))
    tl.store(gathered + i, tl.gather(values, values, 0))
    tl.store(peak, tl.argmax(values, 0))


@triton.jit
def locked_sum(x: tensor, y: tensor, lock: tensor) -> None:
    """Adds rows of 64 to y, one program at a time."""
    i = tl.arange(0, 64)
    row = tl.load(x + tl.program_id(0) * 64 + i)
    tl.device_assert(row >= 0, "negative")
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    total = tl.load(y + i) + row
    tl.store(y + i, total)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)
    if tl.program_id(0) == 3:
        tl.device_print("row", row)
