#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <queue>
#include <systole/ptx/passes/allocate.hpp>
#include <systole/ptx/passes/evaluate.hpp>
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

/// Only what works lane by lane for one output is given an input's storage for it. Anything else might have to copy.
bool needs_inputs_apart(const Instruction& instruction) {
  return instruction.outputs.size() > 1 || instruction.company != Company::kNone || !is<Compute>(instruction);
}

/// A linear scan over slots of one size, in which a life may borrow a gap in another. Pools of different widths cannot
/// overlap, since their lanes do not line up and other lanes may be elsewhere in the code.
class Pool {
 public:
  /// Lives must come in the order in which they start.
  std::uint32_t slot_for(const Life& life) {
    const std::uint32_t now = life.front().start;
    for (Slots* slots : {&busy_, &free_}) {
      while (!slots->empty() && slots->begin()->first <= now) {
        file(slots->extract(slots->begin()).mapped(), now);
      }
    }
    const auto gap = free_.lower_bound(life.back().end);
    const std::uint32_t slot = gap == free_.end() ? size() : free_.extract(gap).mapped();
    bookings_.resize(std::max(size(), slot + 1));
    for (const Span& span : life) {
      bookings_[slot].emplace(span.start, span.end);
    }
    file(slot, now);
    return slot;
  }

  std::uint32_t size() const { return static_cast<std::uint32_t>(bookings_.size()); }

 private:
  using Slots = std::multimap<std::uint32_t, std::uint32_t>;  ///< By the moment at which they stop being so.
  using Booking = std::pair<std::uint32_t, std::uint32_t>;

  void file(std::uint32_t slot, std::uint32_t now) {
    auto& bookings = bookings_[slot];
    while (!bookings.empty() && bookings.top().second <= now) {
      bookings.pop();
    }
    const std::uint32_t until = bookings.empty() ? kNowhere : bookings.top().first;
    if (until <= now) {
      busy_.emplace(bookings.top().second, slot);
    } else {
      // Ahead of its equals: the slot freed last is the likeliest to be in the host's cache.
      free_.emplace_hint(free_.lower_bound(until), until, slot);
    }
  }

  std::vector<std::priority_queue<Booking, std::vector<Booking>, std::greater<>>> bookings_;
  Slots busy_;
  Slots free_;
};

AlignedVector<std::byte> pool_constants(FlowGraph& graph) {
  AlignedVector<std::byte> pool;
  std::vector<std::uint32_t> offsets(graph.values.constants.size(), kNowhere);
  const auto place = [&](Operand& operand) {
    if (!operand.constant) {
      return;
    }
    if (offsets[operand.index] == kNowhere) {
      offsets[operand.index] = append_constant(pool, operand.width, graph.bits_of(operand));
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
  const std::vector<Life> lives = lives_of(graph, needs_inputs_apart);
  std::vector<std::uint32_t> used;
  for (std::uint32_t reg = 0; reg < lives.size(); ++reg) {
    if (!lives[reg].empty()) {
      used.push_back(reg);
    }
  }
  std::ranges::stable_sort(used, {}, [&](std::uint32_t reg) { return lives[reg].front().start; });

  std::vector<Operand> places(graph.registers());
  std::uint32_t count = 0;
  for (const std::uint32_t reg : used) {
    places[reg] = {.index = count++, .width = graph.values.registers[reg]};
  }
  std::uint32_t end = 0;
  for (const Width width : kWidths) {
    Pool pool;
    for (const std::uint32_t reg : used) {
      if (places[reg].width == width) {
        places[reg].offset = end + pool.slot_for(lives[reg]) * storage_of(width);
      }
    }
    end = whole_lines(end + pool.size() * storage_of(width));
  }
  for_each_instruction(graph, [&](Instruction& instruction) {
    for_each_register(instruction, [&](Operand& reg) { reg = places[reg.index]; });
  });
  return {.constants = pool_constants(graph), .registers = count, .register_file = Bytes{end}};
}

}  // namespace systole::ptx::passes
