#include <stdexcept>
#include <systole/compiler/graph/scalar_op.hpp>
#include <systole/compiler/tpu/program_store.hpp>
#include <systole/numerics/convert.hpp>
#include <systole/vpu/packer.hpp>

namespace systole::compiler::tpu {

Address ProgramStore::append(std::span<const std::byte> bytes) {
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  return base_ + bytes_.size() - bytes.size();
}

const VectorProgram* ProgramStore::program(std::span<const hal::vpu::Instruction> words) {
  const std::string_view key(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  auto known = programs_.find(key);
  if (known == programs_.end()) {
    auto checked = vpu::check_code(words, vpu_->lanes);
    if (const auto* problem = std::get_if<std::string>(&checked)) {
      throw std::logic_error("the compiler wrote a bad vector program: " + *problem);
    }
    const vpu::Code& code = std::get<vpu::Code>(checked);
    known = programs_.emplace(key, std::nullopt).first;
    // Packing is slow, and a program has fewer values than words.
    if (2 * words.size() <= vpu_->registers || vpu::Packer(code, *vpu_).fits()) {
      known->second = {{append(std::as_bytes(words)), static_cast<std::uint32_t>(words.size())}, code};
    }
  }
  return known->second ? &*known->second : nullptr;
}

Place ProgramStore::literal(DataType type, std::uint32_t bits, std::size_t rank) {
  std::array<std::byte, 8> element{};
  store_element(type, value_of(type, bits), element.data());
  const Address address = append(element);
  return {address, type, Steps(rank), {address, element.size()}};
}

}  // namespace systole::compiler::tpu
