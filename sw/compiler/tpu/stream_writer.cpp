#include <algorithm>
#include <bit>
#include <cstring>
#include <systole/compiler/tpu/stream_writer.hpp>
#include <systole/hal/control_registers.hpp>
#include <systole/hal/memory_map.hpp>

namespace systole::compiler::tpu {
namespace {

using hal::graph::Kind;
using hal::graph::Poke;
using hal::graph::Record;

constexpr Address argument_register(std::uint64_t index) {
  return hal::control::kArguments.at(hal::map::kControl, index);
}

constexpr Address descriptor_word(Address unit, std::uint64_t index) {
  return unit + hal::queue::kDescriptor + 8 * index;
}

}  // namespace

bool Order::skips() const {
  return std::ranges::any_of(terms, [](const hal::graph::Term& term) { return term.skips != 0; });
}

template <class T>
void StreamWriter::put(const T& value) {
  const std::size_t at = bytes_.size();
  bytes_.resize(at + sizeof value);
  std::memcpy(&bytes_[at], &value, sizeof value);
}

void StreamWriter::begin(Kind kind, Address address, std::size_t goals, std::uint64_t most_bytes) {
  if (bytes_.size() % page_ + 3 * sizeof(Record) + goals * sizeof(hal::SemaphoreCount) + most_bytes > page_) {
    put(Record{Kind::kNextPage});
    bytes_.resize(round_up(bytes_.size(), page_));
    shadows_.erase(page_engine_);
  }
  record_ = bytes_.size();
  put(Record{kind, 0, static_cast<std::uint16_t>(goals), static_cast<std::uint32_t>(address)});
}

void StreamWriter::poke(Address address, std::uint64_t value) {
  put(Poke{static_cast<std::uint32_t>(address), static_cast<std::uint32_t>(value),
           static_cast<std::uint32_t>(value >> 32U)});
  std::byte& count = bytes_[record_ + offsetof(Record, pokes)];
  count = static_cast<std::byte>(std::to_integer<unsigned>(count) + 1);
}

unsigned StreamWriter::slot_of(const ProgramCode& program) {
  auto slot = static_cast<unsigned>(std::ranges::find(slots_, program) - slots_.begin());
  if (slot == slots_.size()) {
    slot = next_slot_++ % kCollectiveSlot;
    slots_[slot] = program;
    poke(hal::vpu::kCodeAddress.at(hal::map::kVpu), program.address);
    poke(hal::vpu::kCodeWords.at(hal::map::kVpu), program.words);
    poke(hal::vpu::kLoad.at(hal::map::kVpu), slot + (program.steers ? hal::vpu::kSteers : 0));
  }
  return slot;
}

void StreamWriter::command(Address unit, Order order, Goals goals, hal::SemaphoreCount signal) {
  constexpr std::uint64_t kOtherPokes = 5;
  begin(order.terms.empty() ? Kind::kCommand : Kind::kRepeated, unit, goals.size(),
        (order.words.size() + kOtherPokes) * sizeof(Poke) + sizeof(hal::graph::Repeats) +
            order.terms.size() * sizeof(hal::graph::Term));
  if (order.program) {
    order.words[0] |= slot_of(*order.program);
  }
  Shadow unknown;
  Shadow& shadow = collecting_ && (unit < hal::map::mxu(0) || unit >= hal::map::kVpu) ? unknown : shadows_[unit];
  for (std::size_t i = 0; i < order.words.size(); ++i) {
    if ((order.unused >> i & 1U) == 0 && shadow[i] != order.words[i]) {
      shadow[i] = order.words[i];
      poke(descriptor_word(unit, i), order.words[i]);
    }
  }
  const auto site = std::bit_cast<std::uint64_t>(order.site);
  if (order.terms.empty()) {
    poke(hal::queue::kSite.at(unit), site);
    if (signal.count() != 0) {
      poke(hal::queue::kSignal.at(unit), signal.word);
    }
  } else {
    poke(argument_register(hal::graph::kCellArgument), order.site.line - 1);
  }
  for (const hal::SemaphoreCount goal : goals) {
    put(goal);
  }
  if (!order.terms.empty()) {
    put(hal::graph::Repeats{order.repeats, static_cast<std::uint32_t>(order.terms.size()), site, signal.word});
  }
  for (hal::graph::Term& term : order.terms) {
    if (term.target != 0) {
      shadow[term.target - 1].reset();
      term.target = static_cast<std::uint32_t>(descriptor_word(unit, term.target - 1));
    }
    put(term);
  }
}

void StreamWriter::write_goals(Kind kind, Goals goals) {
  if (!goals.empty()) {
    begin(kind, 0, goals.size(), 0);
    for (const hal::SemaphoreCount goal : goals) {
      put(goal);
    }
  }
}

void StreamWriter::start_collective(Address arguments, std::uint32_t step) {
  begin(Kind::kStartCollective, arguments, 0, sizeof(Poke));
  poke(argument_register(hal::graph::kCollectiveArgument), step + 1);
  shadows_.clear();
  collecting_ = true;
}

void StreamWriter::finish_collective() {
  begin(Kind::kFinishCollective, 0, 0, sizeof(Poke));
  poke(argument_register(hal::graph::kCollectiveArgument), 0);
  collecting_ = false;
}

void StreamWriter::label(std::uint32_t step) {
  labels_[step] = bytes_.size();
  shadows_.clear();
  slots_ = {};
}

void StreamWriter::jump(std::uint32_t from, std::uint32_t step, Address unless) {
  begin(Kind::kJump, 0, 0, sizeof(Poke) + sizeof(hal::graph::Jump));
  poke(argument_register(hal::graph::kCellArgument), from);
  jumps_.emplace_back(bytes_.size() + offsetof(hal::graph::Jump, target), step);
  put(hal::graph::Jump{unless});
}

std::vector<std::byte> StreamWriter::finish() && {
  put(Record{Kind::kEnd});
  for (const auto& [at, step] : jumps_) {
    std::memcpy(&bytes_[at], &labels_.at(step), sizeof(std::uint64_t));
  }
  bytes_.resize(round_up(bytes_.size(), page_));
  return std::move(bytes_);
}

}  // namespace systole::compiler::tpu
