#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <systole/common/units.hpp>

namespace systole::ptx {

/// Reads a thread's memory at a generic address, or throws Fault.
using ReadGeneric = std::function<void(Address, std::span<std::byte>)>;

struct Printed {
  std::string text;
  unsigned arguments = 0;
};

std::string read_string(Address address, const ReadGeneric& read);

/// What CUDA's vprintf prints. Throws Fault for a format that it does not allow.
Printed format_print(Address format, Address arguments, const ReadGeneric& read);

}  // namespace systole::ptx
