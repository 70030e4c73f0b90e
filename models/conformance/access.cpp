#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <systole/conformance/access.hpp>

namespace systole::conformance {
namespace {

constexpr std::size_t kMargin = 16;
constexpr std::uint8_t kFiller = 0xa5;

}  // namespace

Access::Access(tlm::tlm_command command, Address address, Data data)
    : command_(command), address_(address), sent_(std::move(data)), data_(sent_), width_(size()) {
  data_.resize(size() + kMargin, kFiller);
  set_command(command);
  set_address(address);
  set_data_ptr(data_.data());
  set_data_length(static_cast<unsigned>(size()));
  set_streaming_width(static_cast<unsigned>(size()));
}

Access& Access::enable(Data mask) {
  enables_ = mask_ = std::move(mask);
  set_byte_enable_ptr(enables_.data());
  set_byte_enable_length(static_cast<unsigned>(enables_.size()));
  return *this;
}

Access& Access::stream(Bytes width) {
  width_ = width.count();
  set_streaming_width(static_cast<unsigned>(width_));
  return *this;
}

Access& Access::manage() {
  managed_ = true;
  set_mm(this);
  acquire();
  return *this;
}

void Access::retire() {
  if (!managed_) {
    std::ranges::fill(data_, kFiller);
  } else if (get_ref_count() > 0) {
    release();
  }
}

void Access::free(tlm::tlm_generic_payload* /*payload*/) {
  freed_ = true;
  reset();
}

std::optional<std::string_view> Access::tampering() const {
  if (get_command() != command_) {
    return "changed the command";
  }
  if (get_data_ptr() != data_.data() || get_data_length() != size()) {
    return "changed the data pointer or length";
  }
  if (get_byte_enable_ptr() != (mask_.empty() ? nullptr : enables_.data()) ||
      get_byte_enable_length() != mask_.size() || enables_ != mask_) {
    return "changed the byte enables";
  }
  if (get_streaming_width() != width_) {
    return "changed the streaming width";
  }
  if (command_ != tlm::TLM_READ_COMMAND && !std::equal(sent_.begin(), sent_.end(), data_.begin())) {
    return "changed the data";
  }
  if (std::ranges::count(std::span(data_).last(kMargin), kFiller) != kMargin) {
    return "wrote past the end of the data array";
  }
  return std::nullopt;
}

std::string Access::describe() const {
  constexpr std::array kCommands{"read", "write", "ignore command"};
  return fmt::format("{} of {} bytes at {:#x}{}{}", kCommands.at(command_), size(), address_,
                     mask_.empty() ? "" : " with byte enables",
                     width_ == size() ? "" : fmt::format(" with streaming width {}", width_));
}

}  // namespace systole::conformance
