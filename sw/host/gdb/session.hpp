#pragma once

#include <set>
#include <string>
#include <string_view>
#include <systole/host/gdb/debug_target.hpp>
#include <systole/host/gdb/packets.hpp>
#include <vector>

namespace systole::gdb {

/// GDB's own numbers.
enum class Signal : std::uint8_t { kInterrupt = 2, kTrap = 5, kAbort = 6 };

/// The stub's side of GDB's remote protocol, in all-stop mode, with a thread for each core. It has no socket: bytes go
/// in and come out as strings. The target starts stopped.
class Session {
 public:
  enum class State : std::uint8_t { kStopped, kRunning, kDetached, kKilled };
  enum class Action : std::uint8_t { kStay, kStep, kContinue };

  explicit Session(DebugTarget& target) : target_(target), actions_(target.cores(), Action::kStay) {}

  /// Takes bytes from GDB, and returns those to send back.
  std::string receive(std::string_view bytes);

  State state() const { return state_; }

  /// While it is running: whether GDB has asked for a stop, and what it asked of each core.
  bool interrupted() const { return interrupted_; }
  Action action(unsigned core) const { return actions_[core]; }
  bool has_breakpoint(Address address) const { return breakpoints_.contains(address); }

  /// What to send when the target stops or ends, and what shows a text on GDB's console before that.
  std::string stop(unsigned core, Signal signal);
  std::string exit(std::uint8_t status);
  static std::string console(std::string_view text);

 private:
  /// Nothing for a packet that has no reply, or none yet.
  std::optional<std::string> answer(std::string_view packet);
  std::string query(std::string_view packet) const;
  std::optional<std::string> resume(std::string_view actions);
  std::string select(std::string_view thread);
  std::string read_registers();
  std::string write_registers(std::string_view text);
  std::string read_register(std::string_view text);
  std::string write_register(std::string_view text);
  std::string read_memory(std::string_view text);
  std::string write_memory(std::string_view text);
  std::string change_breakpoint(std::string_view packet);
  std::optional<unsigned> core_of(std::string_view thread) const;
  std::string stop_reply() const;
  std::string send(std::string_view body);

  DebugTarget& target_;
  PacketReader reader_;
  State state_ = State::kStopped;
  bool interrupted_ = false;
  unsigned selected_ = 0;
  unsigned stopped_core_ = 0;
  Signal signal_ = Signal::kTrap;
  std::vector<Action> actions_;
  std::set<Address> breakpoints_;
  std::string last_sent_;
};

}  // namespace systole::gdb
