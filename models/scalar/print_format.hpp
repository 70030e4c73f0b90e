#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <systole/common/units.hpp>
#include <systole/hal/print_record.hpp>

namespace systole {

/// What a hal::PrintRecord says.
struct FirmwareMessage {
  std::string text;
  hal::Site site{};
  std::optional<std::string> problem{};  ///< If there is one, the text means nothing.
};

/// Reads firmware's memory, and says whether it could.
using FirmwareReader = std::function<bool(Address, std::span<std::byte>)>;

/// Formats the record at an address as C's printf would, whatever nonsense it holds.
FirmwareMessage read_message(Address record, const FirmwareReader& read);

}  // namespace systole
