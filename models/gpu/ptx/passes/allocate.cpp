#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <queue>
#include <systole/ptx/passes/allocate.hpp>
#include <systole/ptx/passes/liveness.hpp>
#include <utility>

namespace systole::ptx::passes {
namespace {

constexpr std::uint32_t kCacheLine = 64;
constexpr std::array kWidths{Width::kPredicate, Width::kNarrow, Width::kWide};

std::uint32_t storage_of(Width width) {
  constexpr std::array<std::uint32_t, 3> kSizes{sizeof(LaneMask), kLanes * 4, kLanes * 8};
  return kSizes[static_cast<std::size_t>(width)];
}

std::uint32_t whole_lines(std::size_t bytes) {
  return static_cast<std::uint32_t>((bytes + kCacheLine - 1) / kCacheLine * kCacheLine);
}

/// From each register's first moment to its last. Only what works lane by lane for one output gets an input's storage
/// for it; anything else might have to copy its inputs first.
std::vector<Span> extents_of(const FlowGraph& graph) {
  std::vector<Span> extents;
  for (const Life& life : lives_of(graph)) {
    extents.push_back(life.empty() ? Span{} : Span{life.front().start, life.back().end});
  }
  std::uint32_t now = 0;
  for (const Block& block : graph.blocks) {
    for (const Instruction& instruction : block.code) {
      now += 2;
      if (instruction.outputs.size() > 1 || instruction.company != Company::kNone || !is<Compute>(instruction)) {
        for_each_read(instruction,
                      [&](const Operand& reg) { extents[reg.index].end = std::max(extents[reg.index].end, now); });
      }
    }
    now += 2;
  }
  return extents;
}

/// A linear scan that reuses the storage freed last, which is likeliest to be in the host's cache. Pools of different
/// widths cannot overlap, since their lanes do not line up and other lanes may be elsewhere in the code.
std::uint32_t fill_pool(const std::vector<std::uint32_t>& regs, const std::vector<Span>& extents, std::uint32_t size,
                        std::uint32_t end, std::vector<Operand>& places) {
  using Lease = std::pair<std::uint32_t, std::uint32_t>;  // Its end, and the offset.
  std::priority_queue<Lease, std::vector<Lease>, std::greater<>> leases;
  std::vector<std::uint32_t> free;
  for (const std::uint32_t reg : regs) {
    for (; !leases.empty() && leases.top().first <= extents[reg].start; leases.pop()) {
      free.push_back(leases.top().second);
    }
    if (free.empty()) {
      free.push_back(std::exchange(end, end + size));
    }
    places[reg].offset = free.back();
    free.pop_back();
    leases.emplace(extents[reg].end, places[reg].offset);
  }
  return whole_lines(end);
}

template <class Lane>
void append_lanes(AlignedVector<std::byte>& pool, std::uint64_t bits, std::size_t lanes) {
  const auto value = static_cast<Lane>(bits);
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    pool.resize(pool.size() + sizeof value);
    std::memcpy(&pool[pool.size() - sizeof value], &value, sizeof value);
  }
}

AlignedVector<std::byte> pool_constants(FlowGraph& graph) {
  AlignedVector<std::byte> pool;
  std::vector<std::uint32_t> offsets(graph.values.constants.size(), kNowhere);
  const auto place = [&](Operand& operand) {
    if (!operand.constant) {
      return;
    }
    if (offsets[operand.index] == kNowhere) {
      offsets[operand.index] = static_cast<std::uint32_t>(pool.size());
      if (operand.width == Width::kWide) {
        append_lanes<std::uint64_t>(pool, graph.bits_of(operand), kLanes);
      } else {
        append_lanes<std::uint32_t>(pool, graph.bits_of(operand), kLanes);
      }
    }
    operand.offset = offsets[operand.index];
  };
  for_each_instruction(graph, [&](Instruction& instruction) {
    std::ranges::for_each(instruction.inputs, place);
    if (instruction.guard) {
      place(*instruction.guard);
    }
  });
  return pool;
}

}  // namespace

Allocation allocate(FlowGraph& graph) {
  const std::vector<Span> extents = extents_of(graph);
  std::vector<std::uint32_t> used;
  for (std::uint32_t reg = 0; reg < extents.size(); ++reg) {
    if (extents[reg].end > 0) {
      used.push_back(reg);
    }
  }
  std::ranges::stable_sort(used, {}, [&](std::uint32_t reg) { return extents[reg].start; });

  std::vector<Operand> places(graph.registers());
  std::uint32_t count = 0;
  for (const std::uint32_t reg : used) {
    places[reg] = {.index = count++, .width = graph.values.registers[reg]};
  }
  std::uint32_t end = 0;
  for (const Width width : kWidths) {
    std::vector<std::uint32_t> pool = used;
    std::erase_if(pool, [&](std::uint32_t reg) { return places[reg].width != width; });
    end = fill_pool(pool, extents, storage_of(width), end, places);
  }
  for_each_instruction(graph, [&](Instruction& instruction) {
    for_each_register(instruction, [&](Operand& reg) { reg = places[reg.index]; });
  });
  return {.constants = pool_constants(graph), .registers = count, .register_file = Bytes{end}};
}

}  // namespace systole::ptx::passes
