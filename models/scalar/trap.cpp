#include <fmt/format.h>

#include <string_view>
#include <systole/scalar/trap.hpp>

namespace systole {
namespace {

std::string refused(std::string_view access, const Trap& trap) {
  switch (trap.refusal) {
    case Refusal::kReadOnly:
      return fmt::format("{} {:#x} in instruction memory, which is read-only", access, trap.tval);
    case Refusal::kCrossesEdge:
      return fmt::format("{} {:#x} which crosses the edge of the core's own memory", access, trap.tval);
    case Refusal::kRemoteAtomic:
      return fmt::format("atomic access to {:#x} outside the core's data memory", trap.tval);
    case Refusal::kUnanswered:
      break;
  }
  return fmt::format("{} {:#x} which nothing answers", access, trap.tval);
}

}  // namespace

std::string describe(const Trap& trap) {
  switch (trap.cause) {
    case TrapCause::kFetchAccess:
      return fmt::format("instruction fetch from {:#x} outside the core's own memory", trap.tval);
    case TrapCause::kIllegalInstruction:
      return fmt::format("illegal instruction {:#010x}", trap.tval);
    case TrapCause::kBreakpoint:
      return "breakpoint (ebreak)";
    case TrapCause::kLoadMisaligned:
    case TrapCause::kStoreMisaligned:
      return fmt::format("misaligned atomic access to {:#x}", trap.tval);
    case TrapCause::kLoadAccess:
      return refused("load from", trap);
    case TrapCause::kStoreAccess:
      return refused("store to", trap);
    case TrapCause::kEnvironmentCall:
      return "environment call (ecall)";
    case TrapCause::kStackOverflow:
      return fmt::format("stack overflow: {:#x} is below the stack's limit", trap.tval);
    case TrapCause::kUnknownValue:
      return fmt::format("load from {:#x}, whose value is unknown", trap.tval);
    case TrapCause::kSoftwareInterrupt:
      return "software interrupt";
    case TrapCause::kExternalInterrupt:
      return "external interrupt";
  }
  return fmt::format("trap with cause {:#x}", static_cast<std::uint64_t>(trap.cause));
}

std::string describe(const HartFault& fault) {
  std::string text = describe(static_cast<const Trap&>(fault));
  if (fault.trap_loop) {
    text += fmt::format(", and the trap handler at {:#x} itself traps: {}", fault.in_handler.pc,
                        describe(fault.in_handler));
  } else if ((static_cast<std::uint64_t>(fault.cause) & kInterruptCause) != 0) {
    text += " with no trap handler (mtvec is 0)";
  }
  return text;
}

}  // namespace systole
