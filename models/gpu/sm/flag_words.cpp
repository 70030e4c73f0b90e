#include <algorithm>
#include <systole/hal/gpu_peers.hpp>
#include <systole/sm/flag_words.hpp>

namespace systole::sm {
namespace {

constexpr unsigned kFlagWord = 4;
constexpr Bytes kLargestWithFlags = 256_MiB;

std::size_t word_number(const DeviceMemory::Buffer& buffer, Address address) {
  return (hal::peers::own(address) - buffer.range.base) / kFlagWord;
}

}  // namespace

bool store_words(const Issue& issue, const ptx::Store& store, const Target& target, const Access& access) {
  DeviceMemory::Buffer& buffer = *target.buffer;
  if (!store.ordered || store.element_size < kFlagWord) {
    return false;
  }
  const auto inputs = std::span(issue.instruction.inputs).subspan(1);
  for (std::size_t i = 0; i < inputs.size() && buffer.unknown == 0 && buffer.range.size <= kLargestWithFlags; ++i) {
    if (const Unknown its = issue.warp.unknown_of(inputs[i]); (its.lanes & access.lanes) != 0) {
      buffer.unknown = its.origin;
      buffer.known_words.assign(ceil_div(buffer.range.size.count(), kFlagWord), 1);
    }
  }
  if (buffer.known_words.empty()) {
    return false;
  }
  std::byte* first = target.memory->at(hal::peers::own(target.from));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const LaneMask unknown = issue.warp.unknown_of(inputs[i]).lanes;
    for_each_lane(access.lanes, [&](unsigned lane) {
      const Address address = access.address[lane] + i * store.element_size;
      const bool known = (unknown >> lane & 1U) == 0;
      std::fill_n(&buffer.known_words[word_number(buffer, address)], store.element_size / kFlagWord, known ? 1 : 0);
      if (known) {
        store_bits(first + (address - target.from), store.element_size, issue.warp.value(inputs[i], lane));
      }
    });
  }
  return true;
}

unsigned load_words(const Issue& issue, const ptx::Load& load, const Target& target, const Access& access) {
  if (!load.ordered || load.element_size < kFlagWord || target.buffer == nullptr ||
      target.buffer->known_words.empty() || access.lanes != issue.lanes) {
    return 0;
  }
  const DeviceMemory::Buffer& buffer = *target.buffer;
  const std::byte* first = target.memory->at(hal::peers::own(target.from));
  unsigned outputs = 0;
  for (std::size_t i = 0; i < issue.instruction.outputs.size(); ++i) {
    bool known = true;
    for_each_lane(access.lanes, [&](unsigned lane) {
      const Address address = access.address[lane] + i * load.element_size;
      const std::size_t word = word_number(buffer, address);
      known = known && buffer.known_words[word] != 0 && buffer.known_words[word + load.element_size / 8] != 0;
      if (known) {
        issue.warp.set(issue.instruction.outputs[i], lane,
                       load_bits(first + (address - target.from), load.element_size));
      }
    });
    outputs |= known ? 1U << i : 0;
  }
  return outputs;
}

}  // namespace systole::sm
