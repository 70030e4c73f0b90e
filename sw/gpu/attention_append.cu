// Writes new keys and values into the cache, as a serving engine does before attention: a block for each token, and a
// thread for each element.
#include "attention/problem.cuh"

using namespace systole::gpu;

namespace {

/// The new tokens are [batch, kv_heads, q_len, dim].
template <class T>
SYSTOLE_DEVICE void append(const Cache& cache, const T* new_k, const T* new_v, T* k, T* v, unsigned q_len,
                           unsigned dim) {
  const unsigned sequence = blockIdx.x / q_len;
  const unsigned token = blockIdx.x % q_len;
  const unsigned key = cache.length(sequence) - q_len + token;
  const unsigned page = cache.page(sequence, key);
#pragma unroll 1
  for (unsigned element = threadIdx.x; element < cache.kv_heads * dim; element += blockDim.x) {
    const unsigned head = element / dim;
    const size_t from = size_t{(sequence * cache.kv_heads + head) * q_len + token} * dim + element % dim;
    const size_t to = size_t{cache.row(page, head, key)} * dim + element % dim;
    const T of_k = __ldg(new_k + from);
    const T of_v = __ldg(new_v + from);
    k[to] = of_k;
    v[to] = of_v;
  }
}

}  // namespace

#define APPEND_KERNEL(bits)                                                                                     \
  extern "C" __global__ void attention_append_b##bits(const uint##bits##_t* new_k, const uint##bits##_t* new_v, \
                                                      uint##bits##_t* k, uint##bits##_t* v, unsigned q_len,     \
                                                      unsigned dim, Cache cache) {                              \
    append(cache, new_k, new_v, k, v, q_len, dim);                                                              \
  }
APPEND_KERNEL(8)
APPEND_KERNEL(16)
APPEND_KERNEL(32)
