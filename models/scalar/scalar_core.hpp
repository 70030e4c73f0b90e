#pragma once

#include <array>
#include <memory>
#include <optional>
#include <systole/common/active_unit.hpp>
#include <systole/hal/control_registers.hpp>
#include <systole/scalar/hart.hpp>
#include <systole/scalar/scalar_config.hpp>
#include <utility>
#include <vector>

namespace systole {

class KnownBytes;
class ScalarCore;
class Watchdog;

/// Sees a core before each of its instructions. It may take any amount of the host's time, and changes no cycle.
class ScalarDebugger {
 public:
  virtual ~ScalarDebugger() = default;

  /// True asks to see this core's next instruction before any other unit moves, where that changes nothing.
  virtual bool before_instruction(ScalarCore& core) = 0;
};

/// A RISC-V core that runs firmware. It runs ahead of the simulation within its own memories, and falls back into step
/// before any access outside them.
class ScalarCore : public ActiveUnit, private TargetHandler {
 public:
  using Config = ScalarConfig;

  /// Its data memory, for other units and debuggers, once firmware has started. Accesses take no time.
  OptionalTargetSocket data_memory;

  OptionalIn<bool> semaphore_irq;  ///< The machine software interrupt.

  /// Any number of lines, whose OR is the machine external interrupt.
  sc_core::sc_port<sc_core::sc_signal_in_if<bool>, 0, sc_core::SC_ZERO_OR_MORE_BOUND> unit_irqs;

  ScalarCore(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});
  ~ScalarCore() override;

  /// Sets what the `start` register will run. Throws InputError if it does not fit.
  void load_firmware(std::shared_ptr<const Program> program);
  const Program* program() const { return program_.get(); }

  /// From now on a fault in the unit stops running firmware too, which would otherwise wait for it for ever.
  void depend_on(Unit& unit);

  /// Says that the core's port reaches the unit's registers at `base` in no time, and that nothing else uses its
  /// descriptor while firmware runs. Stores to that then need not fall into step, which changes no cycle.
  void own_latches(Address base, ActiveUnit& unit);

  std::uint64_t argument(std::size_t index) const { return arguments_.at(index); }

  /// The handler hears of each load and store outside the core's own memories, and of its pc.
  void on_access(std::function<void(const Hart::Access&, Address)> handler) { access_handler_ = std::move(handler); }

  std::uint64_t instructions() const { return earlier_instructions_ + (hart_ ? hart_->instructions_retired() : 0); }
  std::optional<Diagnosis> unfinished() const override;
  bool waits_for_semaphore() const { return running_ && state() == State::kSemaphore; }

  /// Like "at kernel.cpp:12 (pc 0x10040)", once firmware has started.
  std::string place() const;

  /// Takes what firmware prints, in the pieces that it prints. Without a handler that is dropped.
  void on_print(std::function<void(std::string_view)> handler) { print_handler_ = std::move(handler); }

  /// A load or a store on the bus that `allowed` refuses is a fault.
  void guard_accesses(std::function<bool(const StridedRange&)> allowed) { allowed_ = std::move(allowed); }

  /// The core charges it, and stops with a fault when it expires. It must outlive the simulation.
  void set_watchdog(Watchdog& watchdog) { watchdog_ = &watchdog; }

  /// Null until a transfer with no data has touched the data memory.
  const KnownBytes* known_bytes() const { return known_.get(); }

  /// For debuggers. The hart is null until firmware has started, and its pc must stay put while it is accessing.
  void set_debugger(ScalarDebugger* debugger) { debugger_ = debugger; }
  Hart* hart() { return hart_ ? &*hart_ : nullptr; }
  bool accessing() const { return access_.has_value(); }

 private:
  State step(Cycles now) override;
  void clear() override;
  std::uint64_t status() const override { return running_ ? 0 : hal::unit::kIdle | hal::unit::kRoom; }
  bool passes_interrupt() const override { return !running_ && (software_line_ || external_line_); }

  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override;
  unsigned debug(tlm::tlm_generic_payload& payload) override;
  void move_data(bool read, Address offset, std::span<std::byte> bytes);

  Hart boot(std::shared_ptr<const Program> program) const;
  void load_image(Bytes size);
  void start(Cycles at);
  void exit(std::uint64_t code);
  bool finish_access();
  void begin_access();
  Hart::Stop run(Cycles now);
  bool store_to_latch();
  void follow_interrupts();
  Hart::Stop run_by_instruction(Cycles until);
  bool show_debugger();
  void show_message(Address record, bool aborts);
  void report_trap();
  void move_known(const tlm::tlm_generic_payload& payload, const StridedRange& range);

  Config config_;
  std::shared_ptr<const Program> program_;
  std::optional<Hart> hart_;
  bool running_ = false;
  bool watches_interrupts_ = false;
  Cycles first_instruction_;
  std::uint64_t earlier_instructions_ = 0;
  Address image_ = 0;
  std::array<std::uint64_t, hal::control::kArgumentWords> arguments_{};

  std::vector<std::pair<Address, ActiveUnit*>> latch_owners_;  ///< In order of address.
  std::optional<MemoryPort::Ticket> access_;
  std::uint64_t access_data_ = 0;
  std::function<void(const Hart::Access&, Address)> access_handler_;
  bool software_line_ = false;
  bool external_line_ = false;
  Probe& pc_probe_;

  std::unique_ptr<KnownBytes> known_;
  std::function<void(std::string_view)> print_handler_;
  std::function<bool(const StridedRange&)> allowed_;
  Watchdog* watchdog_ = nullptr;
  ScalarDebugger* debugger_ = nullptr;
  bool asleep_ = false;
  std::pair<std::uint64_t, Address> shown_{};  ///< Instructions retired and pc, when the debugger last looked.
};

}  // namespace systole
