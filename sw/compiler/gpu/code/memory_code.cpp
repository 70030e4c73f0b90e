#include <fmt/core.h>

#include <map>
#include <systole/compiler/gpu/code/memory_code.hpp>
#include <systole/compiler/gpu/code/scalar_code.hpp>

namespace systole::compiler::cuda {
namespace {

/// Like "ld.global.v4.b32".
std::string access_opcode(std::string_view verb, Space space, std::uint64_t bytes) {
  const std::string form = bytes > 4 ? fmt::format("v{}.b32", bytes / 4) : fmt::format("u{}", 8 * bytes);
  return fmt::format("{}.{}.{}", verb, space == Space::kGlobal ? "global" : "shared", form);
}

/// For each element of one access, in order, the positions in the list of addresses that name it.
using AccessRun = std::vector<std::vector<std::size_t>>;

std::vector<AccessRun> runs_of(std::span<const Index> addresses, std::span<const Guard> guards, std::uint64_t size) {
  std::map<std::string, std::size_t> numbers;
  std::vector<std::map<std::int64_t, std::vector<std::size_t>>> families;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    const std::string key = addresses[i].variable().name + (guards.empty() || !guards[i] ? "" : guards[i]->name);
    const std::size_t number = numbers.emplace(key, numbers.size()).first->second;
    families.resize(numbers.size());
    families[number][addresses[i].constant()].push_back(i);
  }
  std::vector<AccessRun> runs;
  for (const auto& family : families) {
    for (auto next = family.begin(); next != family.end();) {
      std::uint64_t neighbours = 1;
      while (neighbours * size < kWidestAccess &&
             family.contains(next->first + static_cast<std::int64_t>(neighbours * size))) {
        ++neighbours;
      }
      std::uint64_t count = kWidestAccess / size;
      while (count > 1 && (count > neighbours || !addresses[next->second.front()].is_multiple_of(count * size))) {
        count /= 2;
      }
      for (AccessRun& run = runs.emplace_back(); run.size() < count; ++next) {
        run.push_back(next->second);
      }
    }
  }
  return runs;
}

}  // namespace

Registers load_words(PtxWriter& out, Space space, const Index& address, std::uint64_t bytes, const Guard& guard) {
  const std::string opcode = access_opcode("ld", space, bytes);
  const std::size_t count = ceil_div(bytes, 4);
  if (space == Space::kGlobal && !guard) {
    return out.values(count, Width::k32, opcode, {address.as_address()});
  }
  Registers words(count);
  for (Register& word : words) {
    word = guard ? out.variable(out.constant(0)) : out.fresh();
  }
  out.emit_if(guard, opcode, words, address.as_address());
  return words;
}

void store_words(PtxWriter& out, Space space, const Index& address, std::uint64_t bytes, const Registers& words,
                 const Guard& guard) {
  out.emit_if(guard, access_opcode("st", space, bytes), address.as_address(), words);
}

Registers load_elements(PtxWriter& out, Space space, DataType type, std::span<const Index> addresses) {
  const std::uint64_t size = hal::size_of(type);
  Registers elements(addresses.size());
  for (const AccessRun& run : runs_of(addresses, {}, size)) {
    const Registers loaded =
        unpack(out, type, load_words(out, space, addresses[run.front().front()], run.size() * size), run.size());
    for (std::size_t i = 0; i < run.size(); ++i) {
      for (const std::size_t position : run[i]) {
        elements[position] = loaded[i];
      }
    }
  }
  return elements;
}

void store_elements(PtxWriter& out, Space space, DataType type, std::span<const Index> addresses,
                    std::span<const Register> elements, std::span<const Guard> guards) {
  const std::uint64_t size = hal::size_of(type);
  for (const AccessRun& run : runs_of(addresses, guards, size)) {
    Registers together;
    for (const std::vector<std::size_t>& positions : run) {
      together.push_back(elements[positions.back()]);
    }
    const std::size_t first = run.front().front();
    store_words(out, space, addresses[first], run.size() * size, pack(out, type, together),
                guards.empty() ? Guard{} : guards[first]);
  }
}

}  // namespace systole::compiler::cuda
