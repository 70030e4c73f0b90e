#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <systole/vpu/evaluator.hpp>
#include <systole/vpu/job.hpp>
#include <systole/vpu/packer.hpp>
#include <systole/vpu/vpu.hpp>
#include <utility>

namespace systole {
namespace {

using vpu::kOperands;
using vpu::Slot;

// Blocks are the simulation's grain, and no part of the machine.
constexpr std::size_t kBlocksAhead = 3;
constexpr std::size_t kBlocksBehind = 3;
constexpr Bytes kLargestBlock = 256_KiB;  ///< So that those in flight stay in the host's cache.
constexpr Cycles kShortestBlock{16};
constexpr std::uint64_t kExposedShare = 32;

constexpr std::size_t kMostRemembered = 256;

constexpr vpu::PerSlot<std::string_view> kOperationCounters{"alu_operations", "load_operations", "store_operations",
                                                            "transcendental_operations", "cross_lane_operations"};
constexpr vpu::PerSlot<std::string_view> kSlotCounters{"alu_slots", "load_slots", "store_slots", "transcendental_slots",
                                                       "cross_lane_slots"};

/// A block's stores follow its loads, where the machine's would run beside them. If the two together outlast its
/// bundles, the command is cut finely enough to make that a small error.
std::uint64_t blocks_for_overlap(const VpuConfig& config, const vpu::PerSlot<std::uint64_t>& operations,
                                 Cycles cycles) {
  const std::uint64_t loading = operations[index_of(Slot::kLoad)] / config.load.count;
  const std::uint64_t storing = operations[index_of(Slot::kStore)] / config.store.count;
  if (loading + storing <= cycles.count()) {
    return 1;
  }
  const std::uint64_t wanted = ceil_div(std::min(loading, storing) * kExposedShare, cycles.count());
  return std::max<std::uint64_t>(1, std::min(wanted, cycles.count() / kShortestBlock.count()));
}

}  // namespace

struct Vpu::Program {
  Program(vpu::Code code, const Config& config) : packer(std::move(code), config) {}

  vpu::Packer packer;
  std::optional<vpu::Evaluator> evaluator;
  bool steers = false;
};

Vpu::Vpu(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : CommandUnit(name, "vpu", config.clock, std::move(clock), config.port, {config.queue_depth, hal::vpu::kFields},
                  {State::kSemaphore, State::kMemory, State::kHazard}),
      config_(config),
      pool_(config.values) {
  vpu::check(config, this->name());
  bank().constant(hal::vpu::kSublanes, config.sublanes);
  bank().constant(hal::vpu::kLanes, config.lanes);
  bank().constant(hal::vpu::kRegisters, config.registers);
  bank().stored(hal::vpu::kCodeAddress, {&loader_[0], 1});
  bank().stored(hal::vpu::kCodeWords, {&loader_[1], 1});
  bank().stored(hal::vpu::kCodeSite, {&loader_[2], 1});
  bank().action(hal::vpu::kLoad, [this](std::uint64_t slot, Cycles) {
    if (const auto problem = stopped() ? std::nullopt : load_program(slot)) {
      fail({fmt::format("program for slot {}: {}", slot, *problem), std::bit_cast<hal::Site>(loader_[2])});
    }
  });
  declare_counter("bundles", [this] { return bundles_.count(); });
  for (const Slot slot : vpu::kSlots) {
    declare_counter(kOperationCounters[index_of(slot)], [this, slot] { return operations_[index_of(slot)]; });
    declare_counter(kSlotCounters[index_of(slot)],
                    [this, slot] { return bundles_.count() * slots_of(config_, slot).count; });
  }
}

std::optional<std::string> Vpu::load_program(std::uint64_t slot) {
  const Address address = loader_[0];
  const std::uint64_t length = loader_[1];
  const bool steers = (slot & hal::vpu::kSteers) != 0;
  slot &= ~hal::vpu::kSteers;
  if (slot >= slots_.size()) {
    return fmt::format("the slots are 0 to {}", slots_.size() - 1);
  }
  if (length == 0 || length > hal::vpu::kMostWords) {
    return fmt::format("it has {} words, and must have from 1 to {}", length, hal::vpu::kMostWords);
  }
  std::vector<hal::vpu::Instruction> words(length);
  const std::span bytes = std::as_writable_bytes(std::span(words));
  tlm::tlm_generic_payload payload;
  prepare(payload, Direction::kRead, address, bytes.data(), Bytes{bytes.size()});
  if (memory->transport_dbg(payload) != bytes.size()) {
    return fmt::format("no memory that the unit can reach holds its {} bytes at {:#x}", bytes.size(), address);
  }
  const std::string key = std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()) + (steers ? "s" : "");
  if (!packed_.contains(key)) {
    auto checked = vpu::check_code(words, config_.lanes);
    if (const auto* problem = std::get_if<std::string>(&checked)) {
      return *problem;
    }
    auto program = std::make_shared<Program>(std::get<vpu::Code>(std::move(checked)), config_);
    if (!program->packer.fits()) {
      return fmt::format("it keeps more values at once than the {} registers hold; split it, or store and load some",
                         config_.registers);
    }
    program->steers = steers;
    if (packed_.size() == kMostRemembered) {
      packed_.clear();
    }
    packed_[key] = std::move(program);
  }
  slots_[slot] = packed_[key];
  return std::nullopt;
}

std::optional<std::string> Vpu::decode(Command& command) const {
  const auto job = command.as<hal::VpuCommand>();
  if (job.program >= slots_.size() || !slots_[job.program]) {
    return fmt::format("no program has been loaded into slot {}", job.program);
  }
  const vpu::Code& code = slots_[job.program]->packer.code();
  if (auto problem = vpu::check_operands(code, job)) {
    return problem;
  }
  for (unsigned i = 0; i < kOperands; ++i) {
    if (code.operands[i].input()) {
      command.reads.push_back(range_of(job.operands[i], code.operands[i], 0, job.rows));
    }
    if (!code.operands[i].stores.empty()) {
      command.writes.push_back(range_of(job.operands[i], code.operands[i], 0, job.rows));
    }
  }
  // A command refused after this stops the unit until a reset, which empties the list.
  queued_.push_back(slots_[job.program]);
  return std::nullopt;
}

State Vpu::work(Cycles now) {
  while (run_block(now) || retire_block(now) || fetch_block(now)) {
  }
  if (due_ && now < *due_) {
    alarm().wake_at(*due_);
    return State::kBusy;
  }
  const bool only_stores_left = ended_ == blocks_.size();
  return blocks_.empty() || (only_stores_left && blocked() == State::kHazard) ? blocked() : State::kMemory;
}

void Vpu::begin(const Command& command) {
  const auto job = command.as<hal::VpuCommand>();
  vpu::Packer& packer = queued_.front()->packer;
  const vpu::Code& code = packer.code();
  const vpu::Trips trips = trips_of(code, job, config_.lanes);
  const std::uint64_t groups = ceil_div(job.rows, config_.sublanes);
  const Cycles cycles = packer.cycles(groups, trips);
  vpu::PerSlot<std::uint64_t> operations = packer.operations(trips);
  for (std::size_t i = 0; i < operations.size(); ++i) {
    operations[i] *= groups;
    operations_[i] += operations[i];
  }
  bundles_ += cycles;

  Bytes bytes;
  for (unsigned i = 0; i < kOperands; ++i) {
    bytes += code.operands[i].touched() ? range_of(job.operands[i], code.operands[i], 0, job.rows).size() : 0_B;
  }
  const std::uint64_t blocks =
      std::max(ceil_div(bytes.count(), kLargestBlock.count()), blocks_for_overlap(config_, operations, cycles));
  walk_ = std::make_shared<Walk>(
      Walk{command.id, job, queued_.front(), cycles, ceil_div(groups, blocks) * config_.sublanes});
  queued_.pop_front();
  next_row_ = 0;
}

bool Vpu::fetch_block(Cycles now) {
  if (blocks_.size() - ended_ >= kBlocksAhead) {
    return false;
  }
  if (!walk_) {
    // The next command may fetch during this one's last block, and no sooner.
    const Command* command = blocks_.size() - ended_ > 1 ? nullptr : take(now);
    if (command == nullptr) {
      return false;
    }
    if (blocks_.size() > ended_ && due_ != now) {
      hold(command->id);
    }
    begin(*command);
  }
  const hal::VpuCommand& job = walk_->command;
  const std::uint64_t rows = std::min(walk_->block_rows, job.rows - next_row_);
  const auto cycles_to = [&](std::uint64_t row) { return Cycles{scale_down(walk_->cycles.count(), row, job.rows)}; };
  Block& block =
      blocks_.emplace_back(Block{walk_, next_row_, rows, cycles_to(next_row_ + rows) - cycles_to(next_row_)});
  block.real.resize(walk_->program->steers && !config_.values ? kOperands : 0);
  for (unsigned i = 0; i < kOperands; ++i) {
    const vpu::OperandUse& use = walk_->program->packer.code().operands[i];
    if (!use.touched()) {
      continue;
    }
    StridedRange range = range_of(job.operands[i], use, block.first, rows);
    block.buffers[i] = pool_.take(range.size() + vpu::Rows::kSpare);
    const bool shared_row = job.operands[i].stride == 0 && !use.transposed;
    std::uint64_t loads = use.loads.size() * (shared_row ? ceil_div(rows, config_.sublanes) : 1);
    if (use.input()) {
      block.ticket = port().read(range, block.buffers[i].bytes().first(config_.values ? range.size().count() : 0),
                                 walk_->id, block.real_of(i));
      --loads;
    }
    if (loads > 0) {
      // Loading the same bytes again costs bandwidth again, but the host need not copy them.
      range.outer[1] = {loads, 0};
      block.ticket = port().read(range, {}, walk_->id);
    }
  }
  next_row_ += rows;
  if (next_row_ == job.rows) {
    walk_.reset();
  }
  return true;
}

bool Vpu::run_block(Cycles now) {
  if (ended_ == blocks_.size() || (!due_ && ended_ >= kBlocksBehind)) {
    return false;
  }
  Block& block = blocks_[ended_];
  if (!due_) {
    due_ = now + block.cycles;
  }
  if (!block.stored && port().done(block.ticket)) {
    store(block);
  }
  if (!block.stored || now < *due_) {
    return false;
  }
  due_.reset();
  ++ended_;
  return true;
}

void Vpu::evaluate(const Block& block, const std::array<std::byte*, kOperands>& data) const {
  Program& program = *block.walk->program;
  if (!program.evaluator) {
    program.evaluator.emplace(program.packer.code(), config_.lanes);
  }
  program.evaluator->run(block.walk->command, {block.first, block.rows, data});
}

/// The results have values only if every byte that was loaded has one.
void Vpu::evaluate_known(Block& block) const {
  const vpu::Code& code = block.walk->program->packer.code();
  std::array<std::vector<std::byte>, kOperands> bytes;
  std::array<std::byte*, kOperands> data{};
  bool known = true;
  for (unsigned i = 0; i < kOperands; ++i) {
    if (!code.operands[i].touched()) {
      continue;
    }
    Bytes missing = range_of(block.walk->command.operands[i], code.operands[i], block.first, block.rows).size();
    bytes[i].resize((missing + vpu::Rows::kSpare).count());
    data[i] = bytes[i].data();
    for (const RealBytes::Run& run : std::exchange(block.real[i].runs, {})) {
      std::ranges::copy(run.bytes, data[i] + run.offset);
      missing -= Bytes{run.bytes.size()};
    }
    known = known && (!code.operands[i].input() || missing == Bytes{});
  }
  if (!known) {
    return;
  }
  evaluate(block, data);
  for (unsigned i = 0; i < kOperands; ++i) {
    block.real[i].runs.push_back({0, std::move(bytes[i])});
  }
}

void Vpu::store(Block& block) {
  const hal::VpuCommand& job = block.walk->command;
  const vpu::Code& code = block.walk->program->packer.code();
  if (config_.values) {
    std::array<std::byte*, kOperands> data{};
    std::ranges::transform(block.buffers, data.begin(), [](const auto& buffer) { return buffer.bytes().data(); });
    evaluate(block, data);
  } else if (!block.real.empty()) {
    evaluate_known(block);
  }
  for (unsigned i = 0; i < kOperands; ++i) {
    for (std::size_t stores = code.operands[i].stores.size(); stores > 0; --stores) {
      const StridedRange range = range_of(job.operands[i], code.operands[i], block.first, block.rows);
      block.ticket = port().write(range, block.buffers[i].bytes().first(config_.values ? range.size().count() : 0),
                                  block.walk->id, block.real_of(i));
    }
  }
  block.stored = true;
}

bool Vpu::retire_block(Cycles now) {
  if (ended_ == 0 || !port().done(blocks_.front().ticket)) {
    return false;
  }
  Block& block = blocks_.front();
  // In reverse, so that the next block's operands get buffers of their own sizes.
  std::for_each(block.buffers.rbegin(), block.buffers.rend(), [&](auto& buffer) { pool_.give_back(buffer); });
  if (block.first + block.rows == block.walk->command.rows) {
    finish(now);
  }
  blocks_.pop_front();
  --ended_;
  return true;
}

void Vpu::drop_work() {
  loader_ = {};
  slots_ = {};
  queued_.clear();
  walk_.reset();
  blocks_.clear();
  ended_ = 0;
  due_.reset();
}

}  // namespace systole
