#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <cstring>
#include <systole/compiler/tpu/emitter.hpp>
#include <utility>

namespace systole::compiler::tpu {
namespace {

// A command that waits holds up those behind it, so each kind of copy has its engine.
constexpr unsigned kWeightEngine = 0;   ///< Fetches what nothing writes, as early as there is room.
constexpr unsigned kOperandEngine = 1;  ///< Fills all other tiles.
constexpr unsigned kResultEngine = 2;

/// The scalar core's cycles for one record, roughly.
constexpr double kLeastCommand = 40;

using Touches = boost::container::static_vector<Touch, hal::vpu::kOperands>;

template <class Command>
std::vector<std::uint64_t> words_of(const Command& command) {
  std::vector<std::uint64_t> words(sizeof command / 8);
  std::memcpy(words.data(), &command, sizeof command);
  return words;
}

Touch in_grains(const Home& home, Address low, Address high, std::uint32_t writer) {
  if (home.grain == 0) {
    return {};
  }
  return {low - (low - home.base) % home.grain, home.base + std::min(round_up(high - home.base, home.grain), home.size),
          writer};
}

Touch touch_of(const Block& block, bool writes) {
  const Place& first = block.first;
  return in_grains(first.home, first.address,
                   first.address + (block.rows - 1) * block.stride + block.cols * hal::size_of(first.type),
                   writes ? first.home.writer : 0);
}

hal::Matrix as_matrix(const Block& block) { return {block.first.address, block.stride}; }

double vector_cycles(const VpuConfig& vpu, const vpu::Code& code, const hal::VpuCommand& command) {
  double cycles = 0;
  for (const vpu::Section& section : code.sections) {
    vpu::PerSlot<double> counts{};
    for (const vpu::Step& step : section.steps) {
      const vpu::Slot slot = vpu::info_of(step.op)->slot;
      counts[vpu::index_of(slot)] += 1.0 / vpu::slots_of(vpu, slot).count;
    }
    cycles +=
        std::ranges::max(counts) * real(section.loop ? ceil_div(command.operands[*section.loop].cols(), vpu.lanes) : 1);
  }
  return cycles * real(ceil_div(command.rows, vpu.sublanes));
}

}  // namespace

Touch reading(const Place& place, const Shape& shape) {
  const Home& home = place.home;
  const auto [low, high] = place.shift ? std::pair(home.base, home.base + home.size) : place.bounds(shape);
  return in_grains(home, low, high, 0);
}

Touch writing(const Place& place, const Shape& shape) {
  Touch touch = reading(place, shape);
  touch.writer = place.home.writer;
  return touch;
}

/// Copies of one shape, which the firmware repeats at even steps.
struct Emitter::Transfer {
  Place from;
  Place to;
  std::uint64_t repeats = 1;
  std::int64_t from_step = 0;
  std::int64_t to_step = 0;
  bool each = false;
  bool skips = false;

  void repeat_along(std::size_t axis, const Shape& shape) {
    repeats = shape[axis];
    from_step = from.steps[axis];
    to_step = to.steps[axis];
  }
};

Emitter::Emitter(const TpuConfig& tpu, unsigned cores, Schedule& schedule, ProgramStore& programs, const Tiles& tiles)
    : tpu_(tpu),
      estimates_(tpu, cores),
      schedule_(schedule),
      programs_(programs),
      rings_(cores, TileRing(tiles.base, tiles.size)),
      room_(tiles.room) {}

void Emitter::begin(std::uint32_t step, unsigned core, bool steers) {
  site_ = hal::graph::site_of(step, false);
  core_ = core;
  steers_ = steers;
}

Place Emitter::tile(DataType type, const Shape& shape) {
  Home home = rings_[core_].take(dense_size(type, shape).count());
  home.writer = new_writer();
  return Place::dense(home, type, shape);
}

void Emitter::copy(const Place& from, const Place& to, const Shape& shape) {
  transfer({from, to}, shape, std::array{reading(from, shape), writing(to, shape)});
}

void Emitter::copy_each(const Place& from, const Place& to, const Shape& shape, bool skips) {
  Transfer work{.from = from, .to = to, .each = true, .skips = skips};
  work.repeat_along(0, shape);
  Shape one = shape;
  one[0] = 1;
  Touches touches{reading(from, shape), writing(to, shape)};
  transfer(work, one, {touches.data(), touches.size()});
  if (skips) {
    // Any of those may be left out, so one more on the same engine signals for them.
    const Shift& shift = to.shift ? *to.shift : *from.shift;
    touches.push_back(in_grains(shift.home, shift.cell, shift.cell + 4 * shape[0], 0));
    schedule_.add(lane_for(from, to), {.words = words_of(hal::DmaCommand{kRankCell, kSpareCell, 1}), .site = site_},
                  kLeastCommand, {touches.data(), touches.size()});
  }
}

void Emitter::transfer(Transfer work, Shape shape, std::span<const Touch> touches) {
  const Axes order = work.to.order(shape);
  shape = picked(shape, order);
  work.from = work.from.along(order);
  work.to = work.to.along(order);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (work.to.steps[axis] < 0) {
      work.from.flip(axis, shape[axis]);
      work.to.flip(axis, shape[axis]);
    }
  }
  std::array groups{shape.size()};
  merge_axes(shape, groups, std::array{&work.from, &work.to});

  hal::DmaCommand command{.width = hal::size_of(work.to.type)};
  if (work.from.steps.back() == work.to.element() && work.to.steps.back() == work.to.element()) {
    command.width *= std::exchange(shape.back(), 1);
  }
  // The descriptor takes the longest axes that run forward, the firmware the next, and the stream the rest.
  Axes longest = axes_between(0, shape.size());
  std::ranges::sort(longest, std::greater{}, [&](std::size_t axis) { return std::pair(shape[axis], axis); });
  Axes own;
  for (const std::size_t axis : longest) {
    if (shape[axis] > 1 && work.from.steps[axis] >= 0 && own.size() < std::size(command.count)) {
      own.push_back(axis);
    } else if (shape[axis] > 1 && !work.each && work.repeats == 1) {
      work.repeat_along(axis, shape);
      shape[axis] = 1;
    }
  }
  std::ranges::sort(own, std::greater{});
  for (std::size_t i = 0; i < own.size(); ++i) {
    command.count[i] = std::exchange(shape[own[i]], 1);
    command.source_stride[i] = as_unsigned(work.from.steps[own[i]]);
    command.destination_stride[i] = as_unsigned(work.to.steps[own[i]]);
  }
  for (const Box& box : boxes_of(shape, Shape(shape.size(), 1))) {
    command.source = work.from.at(box.start).address;
    command.destination = work.to.at(box.start).address;
    submit(work, command, touches);
  }
}

void Emitter::submit(const Transfer& work, const hal::DmaCommand& command, std::span<const Touch> touches) {
  Order order{.words = words_of(command), .repeats = static_cast<std::uint32_t>(work.repeats), .site = site_};
  Touches cells;
  for (const std::uint32_t word : {0U, 1U}) {
    const std::optional<Shift>& shift = word == 0 ? work.from.shift : work.to.shift;
    if (!shift && work.repeats == 1) {
      continue;
    }
    hal::graph::Term term{
        .base = order.words[word], .step = word == 0 ? work.from_step : work.to_step, .target = word + 1};
    if (shift) {
      term.cell = shift->cell;
      term.scale = shift->scale;
      term.cell_step = work.each ? 4 : 0;
      term.skips = work.skips ? 1 : 0;
      cells.push_back(in_grains(shift->home, shift->cell, shift->cell + 4 * (work.each ? work.repeats : 1), 0));
    }
    order.terms.push_back(term);
    order.unused |= 1U << word;
  }
  schedule_.add(lane_for(work.from, work.to), std::move(order), real(work.repeats) * copy_cycles(command), touches,
                {cells.data(), cells.size()});
}

std::uint32_t Emitter::lane_for(const Place& from, const Place& to) const {
  const bool is_result = !to.home.lease && to.address >= hal::map::kVmem && from.address < hal::map::kHostMemory;
  const bool is_weight = from.home.grain == 0 && !from.shift && from.address < hal::map::kHostMemory;
  return schedule_.dma(core_, is_result ? kResultEngine : is_weight ? kWeightEngine : kOperandEngine);
}

double Emitter::copy_cycles(const hal::DmaCommand& command) const {
  const std::uint64_t runs = command.count[0] * command.count[1] * command.count[2];
  const double bytes = real(runs * command.width);
  double cycles = 0;
  for (const auto& [address, stride] : {std::pair(command.source, command.source_stride[0]),
                                        std::pair(command.destination, command.destination_stride[0])}) {
    if (address >= hal::map::kHostMemory) {
      cycles += bytes / tpu_.pcie.bandwidth.real() * core().clock.real();
    } else if (address >= hal::map::kHbm) {
      cycles += estimates_.copy(runs, command.width, runs == 1 || stride == command.width);
    }
  }
  return std::max({cycles, estimates_.vmem(bytes, bytes), estimates_.copy_latency() / core().dma.queue_depth});
}

void Emitter::multiply(unsigned mxu, const Block& a, const Block& b, bool transposed, const Block& c,
                       const Block* addend) {
  const hal::MxuCommand command{.m = c.rows,
                                .n = c.cols,
                                .k = a.cols,
                                .a = as_matrix(a),
                                .b = as_matrix(b),
                                .c = as_matrix(c),
                                .addend = addend != nullptr ? as_matrix(*addend) : hal::Matrix{},
                                .type = a.first.type,
                                .out_type = c.first.type,
                                .transpose_b = static_cast<std::uint8_t>(transposed),
                                .add = static_cast<std::uint8_t>(addend != nullptr)};
  constexpr std::uint32_t kAddendWords = 3U << (offsetof(hal::MxuCommand, addend) / 8);
  // As a write, the addend does not wait for the other MXUs' columns.
  const std::array touches{touch_of(a, false), touch_of(b, false), touch_of(c, true),
                           addend != nullptr ? touch_of(*addend, true) : Touch{}};
  schedule_.add(schedule_.mxu(core_, mxu),
                {.words = words_of(command), .unused = addend != nullptr ? 0 : kAddendWords, .site = site_},
                std::max(kLeastCommand, estimate_product(core().mxu, {c.rows, c.cols, a.cols}, command.type).cycles),
                touches);
}

unsigned Emitter::next_mxus(std::uint64_t count) {
  return static_cast<unsigned>(std::exchange(mxu_turns_, mxu_turns_ + count) % core().mxu_count);
}

void Emitter::vector(const VectorProgram& program, std::uint64_t rows, std::span<const Block> operands,
                     std::span<const std::uint32_t> parameters) {
  hal::VpuCommand command{.rows = static_cast<std::uint32_t>(rows)};
  Order order{.unused = ~1U, .program = program.stored, .site = site_};
  order.program->steers = steers_;
  Touches touches;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const vpu::OperandUse& use = program.code.operands[i];
    const Block& block = operands[i];
    if (use.touched() || use.bounds_loop) {
      command.operands[i] = {as_matrix(block), use.transposed ? block.rows : block.cols, block.first.type};
      order.unused &= ~(3U << (1 + 2 * i));
    }
    if (use.touched()) {
      touches.push_back(touch_of(block, !use.stores.empty()));
    }
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    command.parameters[i] = parameters[i];
    order.unused &= ~(1U << (offsetof(hal::VpuCommand, parameters) / 8 + i / 2));
  }
  order.words = words_of(command);
  schedule_.add(schedule_.vpu(core_), std::move(order),
                std::max(kLeastCommand, vector_cycles(*core().vpu, program.code, command)),
                {touches.data(), touches.size()});
}

}  // namespace systole::compiler::tpu
