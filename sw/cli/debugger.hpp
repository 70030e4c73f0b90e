#pragma once

#include <functional>
#include <span>
#include <systole/host/gdb/session.hpp>
#include <systole/scalar/scalar_core.hpp>
#include <vector>

#include "loopback_socket.hpp"

namespace systole::cli {

/// Lets GDB drive the scalar cores. While it has them stopped, the whole simulation stands still.
class Debugger : private ScalarDebugger, private gdb::DebugTarget {
 public:
  /// Waits for GDB to connect. Throws InputError if there is no scalar core, or the port cannot be had.
  Debugger(std::span<Unit* const> units, std::uint16_t port, std::function<void()> kill);

  /// Looks for a Ctrl-C, for when every core sleeps.
  void poll();

  /// A failed run stops in the debugger, in the core that its first failure names.
  void finish(std::span<const std::string> failures);

 private:
  bool before_instruction(ScalarCore& core) override;

  unsigned cores() const override { return static_cast<unsigned>(cores_.size()); }
  std::string describe(unsigned core) const override { return cores_[core]->get_parent_object()->name(); }
  std::optional<std::uint64_t> read_register(unsigned core, unsigned number) override;
  bool write_register(unsigned core, unsigned number, std::uint64_t value) override;
  std::size_t read_memory(unsigned core, Address address, std::span<std::byte> bytes) override;
  bool write_memory(unsigned core, Address address, std::span<const std::byte> bytes) override;

  std::size_t on_bus(unsigned core, Direction direction, Address address, std::span<std::byte> bytes);
  void receive(bool wait);
  void stop(unsigned core, gdb::Signal signal);
  void serve();
  void let_go();
  unsigned a_resumed_core() const;

  std::vector<ScalarCore*> cores_;
  std::function<void()> kill_;
  LoopbackSocket socket_;
  gdb::Session session_;
  std::vector<std::uint64_t> resumed_at_;  ///< Each core's count of instructions.
  std::uint64_t instructions_seen_ = 0;
  bool attached_ = true;
};

}  // namespace systole::cli
