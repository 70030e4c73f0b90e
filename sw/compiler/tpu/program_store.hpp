#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <systole/compiler/tpu/place.hpp>
#include <systole/compiler/tpu/stream_writer.hpp>
#include <systole/vpu/code.hpp>
#include <systole/vpu/vpu_config.hpp>

namespace systole::compiler::tpu {

struct VectorProgram {
  ProgramCode stored;
  vpu::Code code;
};

/// A graph's vector programs and literals, each once, as they will lie in device memory.
class ProgramStore {
 public:
  ProgramStore(Address base, const std::optional<VpuConfig>& vpu) : base_(base), vpu_(vpu) {}

  /// Null if it needs more registers than the VPU has.
  const VectorProgram* program(std::span<const hal::vpu::Instruction> words);

  /// One element, given as scalar_op.hpp holds it, for every index of so many axes.
  Place literal(DataType type, std::uint32_t bits, std::size_t rank);

  const std::vector<std::byte>& bytes() const { return bytes_; }

 private:
  Address append(std::span<const std::byte> bytes);

  Address base_;
  std::optional<VpuConfig> vpu_;
  std::vector<std::byte> bytes_;
  std::map<std::string, std::optional<VectorProgram>, std::less<>> programs_;
};

}  // namespace systole::compiler::tpu
