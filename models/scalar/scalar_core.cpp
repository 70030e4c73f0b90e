#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <systole/common/errors.hpp>
#include <systole/common/known_bytes.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/scalar/firmware_place.hpp>
#include <systole/scalar/print_format.hpp>
#include <systole/scalar/scalar_core.hpp>
#include <systole/scalar/watchdog.hpp>

namespace systole {
namespace {

constexpr unsigned kStackPointer = 2;
constexpr unsigned kMtvec = 0x305;
constexpr unsigned kMip = 0x344;
constexpr Bytes kLargestImage = 256_MiB;

/// How far the core runs ahead while nothing outside can reach it.
constexpr Cycles kQuantum{16384};

constexpr auto kBaseOf = &std::pair<Address, ActiveUnit*>::first;

/// Whether the code may install a trap handler or poll the interrupt lines. A false alarm costs only speed.
bool may_watch_interrupts(std::span<const std::byte> code) {
  for (std::size_t at = 0; at + 4 <= code.size(); at += 2) {
    std::uint32_t word = 0;
    std::memcpy(&word, &code[at], sizeof word);
    const bool csr_instruction = (word & 0x7fU) == 0x73U && (word & 0x3000U) != 0;
    if (csr_instruction && (word >> 20U == kMtvec || word >> 20U == kMip)) {
      return true;
    }
  }
  return false;
}

}  // namespace

ScalarCore::ScalarCore(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : ActiveUnit(name, "scalar", config.clock, std::move(clock), config.port,
                 {State::kSemaphore, State::kQueue, State::kMemory, State::kStartup}),
      data_memory("data_memory", *this),
      semaphore_irq("semaphore_irq"),
      unit_irqs("unit_irqs"),
      config_(config),
      pc_probe_(declare_probe({"pc", ProbeKind::kAddress, 32})) {
  require(config.instruction_memory >= 1_KiB && config.instruction_memory <= 64_MiB, this->name(),
          "instruction_memory must be from 1 KiB to 64 MiB");
  require(config.data_memory >= 1_KiB && config.data_memory <= 64_MiB, this->name(),
          "data_memory must be from 1 KiB to 64 MiB");
  require(config.launch <= kLongestDelay, this->name(), "launch must be at most 2^40 cycles");
  const Config::Surroundings& around = config.surroundings;
  bank().constant(hal::control::kCoreIndex, around.core_index);
  bank().constant(hal::control::kCoreCount, around.core_count);
  bank().constant(hal::control::kMxuCount, around.mxu_count);
  bank().constant(hal::control::kDmaCount, around.dma_count);
  bank().constant(hal::control::kVmemSize, around.vmem_size.count());
  bank().constant(hal::control::kVpuCount, around.vpu_count);
  bank().constant(hal::control::kChip, around.chip);
  bank().constant(hal::control::kRank, around.rank);
  bank().constant(hal::control::kChipCount, around.slice.count());
  bank().constant(hal::control::kPortCount, around.port_count);
  const Config::Surroundings& kept = config_.surroundings;
  bank().computed(hal::control::kCoordinates,
                  [&kept](std::size_t axis) { return kept.slice.coordinates(kept.rank).at[axis]; });
  bank().computed(hal::control::kSliceSize, [&kept](std::size_t axis) { return kept.slice.size[axis]; });
  bank().computed(hal::control::kSliceWraps, [&kept](std::size_t axis) { return kept.slice.wraps[axis] ? 1U : 0U; });
  bank().constant(hal::control::kSliceTwisted, around.slice.twisted ? 1 : 0);
  bank().stored(hal::control::kArguments, arguments_);
  bank().stored(hal::control::kImage, {&image_, 1});
  bank().action(hal::control::kLoad, [this](std::uint64_t size, Cycles) { load_image(Bytes{size}); });
  bank().action(hal::control::kStart, [this](std::uint64_t, Cycles at) { start(at); });
  bank().action(hal::control::kExit, [this](std::uint64_t code, Cycles) { exit(code); });
  bank().action(hal::control::kPrint, [this](std::uint64_t record, Cycles) { show_message(record, false); });
  bank().action(hal::control::kAbort, [this](std::uint64_t record, Cycles) { show_message(record, true); });
  declare_counter("instructions", [this] { return instructions(); });
  on_change(semaphore_irq, "follow_semaphore_irq", [this] { follow_interrupts(); });
  on_change(unit_irqs, "follow_unit_irqs", [this] { follow_interrupts(); });
}

ScalarCore::~ScalarCore() = default;

Hart ScalarCore::boot(std::shared_ptr<const Program> program) const {
  const Address stack_limit = program->data().empty() ? hal::map::kDataMemory : program->data().back().end();
  Hart hart({hal::map::kInstructionMemory, config_.instruction_memory, hal::map::kDataMemory, config_.data_memory,
             config_.surroundings.core_index, stack_limit},
            std::move(program));
  hart.set_x(kStackPointer, (hal::map::kDataMemory + config_.data_memory.count()) / 16 * 16);
  return hart;
}

void ScalarCore::move_data(bool read, Address offset, std::span<std::byte> bytes) {
  if (read) {
    hart_->read_memory(hal::map::kDataMemory + offset, bytes);
  } else {
    hart_->write_memory(hal::map::kDataMemory + offset, bytes);
  }
}

void ScalarCore::move_known(const tlm::tlm_generic_payload& payload, const StridedRange& range) {
  const auto* chunk = payload.get_extension<ChunkExtension>();
  if (chunk == nullptr) {
    return;
  }
  const StridedRange whole = StridedRange::contiguous(0, config_.data_memory);
  if (!known_) {
    known_ = std::make_unique<KnownBytes>();
    known_->learn(whole);
  }
  if (payload.is_write()) {
    known_->deposit(range, chunk->offset, chunk->real,
                    [this](Address at, auto bytes) { hart_->write_memory(hal::map::kDataMemory + at, bytes); });
    // Checked loads and stores are slow, so they last only while something is unknown.
    hart_->track_known_bytes(known_->knows(whole) ? nullptr : known_.get());
  } else if (chunk->real != nullptr) {
    known_->collect(range, chunk->offset, *chunk->real, [this](Address at, auto bytes) { move_data(true, at, bytes); });
  }
}

void ScalarCore::transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& /*delay*/) {
  const StridedRange range = footprint(payload);
  if (!hart_ || !range.valid() || range.end() > config_.data_memory.count()) {
    payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
  } else if (payload.get_byte_enable_ptr() != nullptr) {
    payload.set_response_status(tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
  } else if (range.size().count() != payload.get_data_length()) {
    payload.set_response_status(tlm::TLM_BURST_ERROR_RESPONSE);
  } else {
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
    auto* data = reinterpret_cast<std::byte*>(payload.get_data_ptr());
    if (payload.get_command() == tlm::TLM_IGNORE_COMMAND) {
      return;
    }
    if (data == nullptr) {
      move_known(payload, range);
    } else {
      range.for_each_run([&](Address run) {
        move_data(payload.is_read(), run, {data, range.width.count()});
        data += range.width.count();
      });
    }
  }
}

unsigned ScalarCore::debug(tlm::tlm_generic_payload& payload) {
  const Address offset = payload.get_address();
  if (!hart_ || offset >= config_.data_memory.count() || payload.get_command() == tlm::TLM_IGNORE_COMMAND) {
    return 0;
  }
  const auto length = std::min<std::size_t>(payload.get_data_length(), config_.data_memory.count() - offset);
  if (payload.is_read() && known_ && !known_->knows(StridedRange::contiguous(offset, Bytes{length}))) {
    return 0;
  }
  move_data(payload.is_read(), offset, {reinterpret_cast<std::byte*>(payload.get_data_ptr()), length});
  return static_cast<unsigned>(length);
}

void ScalarCore::load_firmware(std::shared_ptr<const Program> program) {
  boot(program);
  program_ = std::move(program);
}

void ScalarCore::load_image(Bytes size) {
  if (stopped()) {
    return;
  }
  const std::string image = fmt::format("the image at {:#x}", image_);
  try {
    require(!running_, image, "firmware is running");
    require(size <= kLargestImage, image, "it is over 256 MiB");
    std::vector<std::byte> file(size.count());
    tlm::tlm_generic_payload payload;
    for (std::size_t read = 0; read < file.size();) {
      prepare(payload, Direction::kRead, image_ + read, &file[read], Bytes{file.size() - read});
      const unsigned moved = memory->transport_dbg(payload);
      require(moved > 0, image, "no memory there answers debug transport");
      read += moved;
    }
    load_firmware(Program::load(file, image));
  } catch (const InputError& error) {
    fail({error.what()});
  }
}

void ScalarCore::depend_on(Unit& unit) {
  unit.on_fault([this, &unit] {
    if (running_) {
      fail({fmt::format("stopped by {}: {}", unit.name(), unit.fault()->text), unit.fault()->site});
    }
  });
}

void ScalarCore::own_latches(Address base, ActiveUnit& unit) {
  latch_owners_.emplace(std::ranges::upper_bound(latch_owners_, base, {}, kBaseOf), base, &unit);
}

void ScalarCore::start(Cycles at) {
  if (stopped()) {
    return;
  }
  if (running_ || !program_) {
    fail({running_ ? "started while it was running" : "started with no firmware loaded"});
    return;
  }
  clear();  // A run that was ended in this very cycle may have left an access under way.
  earlier_instructions_ = instructions();
  hart_ = boot(program_);
  known_.reset();
  asleep_ = false;
  watches_interrupts_ = may_watch_interrupts(program_->code().contents);
  running_ = true;
  first_instruction_ = at + config_.launch;
  alarm().wake_at(at);
  update_irq();
}

void ScalarCore::exit(std::uint64_t code) {
  if (running_ && code != 0) {
    fail({fmt::format("the firmware exited with status {}, {}", static_cast<std::int64_t>(code), place())});
  }
  running_ = false;
  alarm().wake_now();
}

void ScalarCore::follow_interrupts() {
  software_line_ = semaphore_irq.size() > 0 && semaphore_irq->read();
  external_line_ = false;
  for (int i = 0; i < unit_irqs.size(); ++i) {
    external_line_ = external_line_ || unit_irqs[i]->read();
  }
  update_irq();
  if (running_ && (software_line_ || external_line_)) {
    alarm().wake_at(clock().now() + 1_cycles);
  }
}

State ScalarCore::step(Cycles now) {
  while (running_ && !fault()) {
    if (now < first_instruction_) {
      alarm().wake_at(first_instruction_);
      return State::kStartup;
    }
    if (hart_->now() > now) {
      alarm().wake_at(hart_->now());
      return State::kBusy;
    }
    hart_->advance_to(now);
    if (access_ && !finish_access()) {
      return State::kMemory;
    }
    if (watchdog_ != nullptr && watchdog_->expired()) {
      fail({fmt::format(
          "the firmware seems to loop for ever: after {} instructions it has long finished no new command, and is {}",
          instructions(), place())});
      break;
    }
    const Hart::Stop stop = run(now);
    if (hart_->now() > now) {
      continue;
    }
    if (stop == Hart::Stop::kWaiting) {
      return hart_->interrupt_enabled(InterruptLine::kSoftware) ? State::kSemaphore : State::kQueue;
    }
    if (stop == Hart::Stop::kAccess) {
      begin_access();
    } else if (stop == Hart::Stop::kFault) {
      report_trap();
    }
  }
  if (!fault()) {
    clear();
  }
  return State::kIdle;
}

Hart::Stop ScalarCore::run(Cycles now) {
  hart_->set_interrupt(InterruptLine::kSoftware, software_line_);
  hart_->set_interrupt(InterruptLine::kExternal, external_line_);
  // An interrupt must find the core where it really is, and a line that is high now may have fallen by the next wfi.
  const bool in_step = watches_interrupts_ || software_line_ || external_line_ || hart_->csr(kMtvec) != 0;
  const Cycles until = now + (in_step ? 1_cycles : kQuantum);
  const bool watched = pc_probe_.watched() || debugger_ != nullptr;
  Hart::Stop stop = watched ? run_by_instruction(until) : hart_->run(until);
  std::uint64_t latched = 0;
  for (; !watched && !in_step && stop == Hart::Stop::kAccess && store_to_latch(); ++latched) {
    stop = hart_->run(until);
  }
  if (watchdog_ != nullptr) {
    // A debugger's single steps must weigh what the same instructions do in one go.
    const bool costly = in_step || (stop == Hart::Stop::kAccess && hart_->now() == now);
    watchdog_->charge((hart_->now() - now).count() + (costly ? Watchdog::kWake : 0) + latched * (Watchdog::kWake - 1));
  }
  return stop;
}

bool ScalarCore::store_to_latch() {
  const Hart::Access& access = hart_->access();
  if (access.direction != Direction::kWrite || access.size != 8_B) {
    return false;
  }
  const auto after = std::ranges::upper_bound(latch_owners_, access.address, {}, kBaseOf);
  if (after == latch_owners_.begin()) {
    return false;
  }
  const auto [base, unit] = *std::prev(after);
  std::uint64_t* const latch = unit->latch(access.address - base);
  if (latch == nullptr || (allowed_ && !allowed_(StridedRange::contiguous(access.address, access.size)))) {
    return false;
  }
  if (access_handler_) {
    access_handler_(access, hart_->pc());
  }
  *latch = access.data;
  port().count_moved(Direction::kWrite, access.size);
  hart_->complete_access();
  return true;
}

Hart::Stop ScalarCore::run_by_instruction(Cycles until) {
  Hart::Stop stop = Hart::Stop::kTimeUp;
  for (bool go_on = true; go_on && stop == Hart::Stop::kTimeUp && hart_->now() < until;) {
    go_on = debugger_ == nullptr || show_debugger();
    pc_probe_.set(hart_->now(), hart_->pc());
    stop = hart_->run(hart_->now() + 1_cycles);
    asleep_ = stop == Hart::Stop::kWaiting;
  }
  return stop;
}

bool ScalarCore::show_debugger() {
  const bool sleeps_on = asleep_ && (hart_->csr(kMip).value_or(0) & hart_->mie()) == 0;
  if (sleeps_on || shown_ == std::pair(instructions(), hart_->pc())) {
    return false;
  }
  const bool alone = debugger_->before_instruction(*this);
  shown_ = {instructions(), hart_->pc()};
  return alone;
}

void ScalarCore::report_trap() {
  const HartFault& trap = hart_->fault();
  Diagnosis diagnosis{fmt::format("{}, {}", describe(trap), place())};
  diagnosis.unknown_value = trap.cause == TrapCause::kUnknownValue;
  if (diagnosis.unknown_value || trap.cause == TrapCause::kLoadAccess || trap.cause == TrapCause::kStoreAccess) {
    diagnosis.range = StridedRange::contiguous(trap.tval, 1_B);
  }
  fail(std::move(diagnosis));
}

void ScalarCore::show_message(Address record, bool aborts) {
  const FirmwareMessage message = read_message(record, [this](Address address, std::span<std::byte> bytes) {
    return hart_ && hart_->read_memory(address, bytes);
  });
  if (message.problem) {
    fail({fmt::format("a message cannot be printed: {}, {}", *message.problem, place())});
  } else if (aborts) {
    fail({message.text.substr(0, message.text.find_last_not_of('\n') + 1), message.site});
  } else if (print_handler_) {
    print_handler_(message.text);
  }
  if (watchdog_ != nullptr) {
    watchdog_->charge(Watchdog::kPrint + message.text.size());
  }
}

void ScalarCore::begin_access() {
  const Hart::Access& access = hart_->access();
  if (access_handler_) {
    access_handler_(access, hart_->pc());
  }
  access_data_ = access.data;
  const StridedRange range = StridedRange::contiguous(access.address, access.size);
  if (allowed_ && !allowed_(range)) {
    fail({fmt::format("{} {:#x}, {}", access.direction == Direction::kRead ? "load from" : "store to", access.address,
                      place()),
          {},
          range});
    return;
  }
  const auto data = std::as_writable_bytes(std::span(&access_data_, 1)).first(access.size.count());
  access_ = access.direction == Direction::kRead ? port().read(range, data, 0) : port().write(range, data, 0);
}

bool ScalarCore::finish_access() {
  if (const auto& error = port().error(); error && error->unknown_value) {
    const Trap trap{TrapCause::kUnknownValue, hart_->pc(), error->range.base};
    fail({fmt::format("{}, {}", describe(trap), place()), {}, error->range, true});
    return false;
  }
  if (port().error()) {
    port().clear();
    hart_->fail_access();
  } else if (port().done(*access_)) {
    hart_->complete_access(access_data_);
  } else {
    return false;
  }
  access_.reset();
  return true;
}

void ScalarCore::clear() {
  port().clear();
  access_.reset();
  running_ = false;
}

std::string ScalarCore::place() const { return hart_ ? place_of(*hart_) : "before any firmware ran"; }

std::optional<Diagnosis> ScalarCore::unfinished() const {
  if (!running_) {
    return std::nullopt;
  }
  const char* doing = state() == State::kSemaphore ? "waits for a semaphore"
                      : state() == State::kQueue   ? "waits for another unit"
                                                   : "is running";
  return Diagnosis{fmt::format("{} {}", doing, place())};
}

}  // namespace systole
