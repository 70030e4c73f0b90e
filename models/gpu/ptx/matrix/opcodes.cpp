#include <array>
#include <systole/ptx/matrix/families.hpp>
#include <systole/ptx/matrix/opcodes.hpp>

namespace systole::ptx {

std::span<const Opcode> matrix_opcodes() {
  static constexpr auto kOpcodes = std::to_array<Opcode>({
      {"mma", matrix::decode_mma},
      {"wmma.load", matrix::decode_wmma_load},
      {"wmma.store", matrix::decode_wmma_store},
      {"wmma.mma", matrix::decode_wmma_mma},
      {"wgmma.mma_async", matrix::decode_wgmma},
      {"wgmma.fence", matrix::decode_wgmma_fence},
      {"wgmma.commit_group", matrix::decode_wgmma_commit},
      {"wgmma.wait_group", matrix::decode_wgmma_wait},
      {"ldmatrix", matrix::decode_ldmatrix},
      {"stmatrix", matrix::decode_stmatrix},
      {"movmatrix", matrix::decode_movmatrix},
      {"cp.async.bulk.tensor", matrix::decode_tensor_copy},
      {"cp.reduce.async.bulk.tensor", matrix::decode_tensor_reduction},
      {"cp.async.bulk.prefetch.tensor", matrix::decode_tensor_prefetch},
      {"tensormap.replace", matrix::decode_map_replace},
      {"tensormap.cp_fenceproxy", matrix::decode_map_copy},
  });
  return kOpcodes;
}

}  // namespace systole::ptx
