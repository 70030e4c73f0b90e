#include "debugger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <systole/common/errors.hpp>

namespace systole::cli {
namespace {

using Action = gdb::Session::Action;
using SessionState = gdb::Session::State;

constexpr std::uint64_t kInstructionsBetweenPolls = 1U << 14U;

std::vector<ScalarCore*> scalar_cores(std::span<Unit* const> units) {
  std::vector<ScalarCore*> cores;
  for (Unit* unit : units) {
    if (auto* core = dynamic_cast<ScalarCore*>(unit)) {
      cores.push_back(core);
    }
  }
  if (cores.empty()) {
    throw InputError("this platform has no scalar core to debug; try -p tpu-v5e");
  }
  return cores;
}

}  // namespace

Debugger::Debugger(std::span<Unit* const> units, std::uint16_t port, std::function<void()> kill)
    : cores_(scalar_cores(units)), kill_(std::move(kill)), socket_(port), session_(*this), resumed_at_(cores_.size()) {
  std::cerr << fmt::format("systole: waiting for GDB: gdb-multiarch {} -ex 'target remote 127.0.0.1:{}'\n",
                           cores_.front()->program()->name(), socket_.port());
  socket_.accept();
  for (ScalarCore* core : cores_) {
    core->set_debugger(this);
  }
}

bool Debugger::before_instruction(ScalarCore& core) {
  const auto index = static_cast<unsigned>(std::ranges::find(cores_, &core) - cores_.begin());
  const bool stepped = session_.action(index) == Action::kStep && core.instructions() > resumed_at_[index];
  if (instructions_seen_++ == 0) {
    serve();
  } else if (session_.action(index) != Action::kStay && (stepped || session_.has_breakpoint(core.hart()->pc()))) {
    stop(index, gdb::Signal::kTrap);
  } else if (instructions_seen_ % kInstructionsBetweenPolls == 0) {
    poll();
  }
  // GDB lifts a breakpoint to step one core over it, and no other core may slip past meanwhile.
  for (unsigned other = 0; other < cores(); ++other) {
    if ((session_.action(other) == Action::kStay) == (other == index)) {
      return false;
    }
  }
  return attached_ && cores() > 1;
}

void Debugger::poll() {
  if (attached_ && instructions_seen_ > 0) {
    receive(false);
  }
  if (attached_ && session_.interrupted()) {
    stop(a_resumed_core(), gdb::Signal::kInterrupt);
  }
}

unsigned Debugger::a_resumed_core() const {
  unsigned core = 0;
  while (core + 1 < cores() && session_.action(core) == Action::kStay) {
    ++core;
  }
  return core;
}

void Debugger::finish(std::span<const std::string> failures) {
  serve();  // The run may have ended before its first instruction.
  if (attached_ && !failures.empty()) {
    std::string text;
    for (const std::string& failure : failures) {
      socket_.write(gdb::Session::console(failure + '\n'));
      text += failure;
    }
    const auto named = std::ranges::min_element(cores_, {}, [&](const ScalarCore* core) {
      return text.find(fmt::format("{}.", core->get_parent_object()->name()));
    });
    stop(static_cast<unsigned>(named - cores_.begin()), gdb::Signal::kAbort);
  }
  if (attached_) {
    socket_.write(session_.exit(failures.empty() ? 0 : 1));
    socket_.read(true);  // To close before the acknowledgement would look like a broken connection.
    let_go();
  }
}

void Debugger::stop(unsigned core, gdb::Signal signal) {
  socket_.write(session_.stop(core, signal));
  serve();
}

void Debugger::serve() {
  while (attached_ && session_.state() == SessionState::kStopped) {
    receive(true);
  }
  std::ranges::transform(cores_, resumed_at_.begin(), &ScalarCore::instructions);
}

void Debugger::receive(bool wait) {
  const std::optional<std::string> bytes = socket_.read(wait);
  if (bytes) {
    socket_.write(session_.receive(*bytes));
  }
  if (session_.state() == SessionState::kDetached) {
    socket_.read(true);
  } else if (session_.state() == SessionState::kKilled) {
    kill_();
  } else if (bytes) {
    return;
  }
  let_go();
}

void Debugger::let_go() {
  attached_ = false;
  for (ScalarCore* core : cores_) {
    core->set_debugger(nullptr);
  }
}

std::optional<std::uint64_t> Debugger::read_register(unsigned core, unsigned number) {
  const Hart* hart = cores_[core]->hart();
  if (hart == nullptr) {
    return std::nullopt;
  }
  if (number <= gdb::kPc) {
    return number == gdb::kPc ? hart->pc() : hart->x(number);
  }
  return number < gdb::kFirstCsr ? hart->f(number - gdb::kFirstFloat) : hart->csr(number - gdb::kFirstCsr);
}

bool Debugger::write_register(unsigned core, unsigned number, std::uint64_t value) {
  Hart* hart = cores_[core]->hart();
  if (read_register(core, number) == value) {
    return true;
  }
  if (hart == nullptr || (number == gdb::kPc && cores_[core]->accessing())) {
    return false;
  }
  if (number < gdb::kPc) {
    hart->set_x(number, value);
  } else if (number == gdb::kPc) {
    hart->set_pc(value);
  } else if (number < gdb::kFirstCsr) {
    hart->set_f(number - gdb::kFirstFloat, static_cast<std::uint32_t>(value));
  } else {
    return hart->set_csr(number - gdb::kFirstCsr, value);
  }
  return true;
}

std::size_t Debugger::on_bus(unsigned core, Direction direction, Address address, std::span<std::byte> bytes) {
  tlm::tlm_generic_payload payload;
  prepare(payload, direction, address, bytes.data(), Bytes{bytes.size()});
  return cores_[core]->memory->transport_dbg(payload);
}

std::size_t Debugger::read_memory(unsigned core, Address address, std::span<std::byte> bytes) {
  const Hart* hart = cores_[core]->hart();
  if (bytes.empty() || (hart != nullptr && hart->read_memory(address, bytes))) {
    return bytes.size();
  }
  return on_bus(core, Direction::kRead, address, bytes);
}

bool Debugger::write_memory(unsigned core, Address address, std::span<const std::byte> bytes) {
  std::vector<std::byte> copy(bytes.begin(), bytes.end());
  return copy.empty() || on_bus(core, Direction::kWrite, address, copy) == copy.size();
}

}  // namespace systole::cli
