#pragma once

#include <optional>
#include <string>
#include <systemc>
#include <systole/common/port_config.hpp>
#include <tlm>
#include <vector>

namespace systole::conformance {

using Data = std::vector<std::uint8_t>;

inline sc_core::sc_time to_time(Picoseconds time) { return {time.real(), sc_core::SC_PS}; }

/// A payload that owns its arrays, and remembers how it was sent.
class Access : public tlm::tlm_generic_payload, private tlm::tlm_mm_interface {
 public:
  Access(tlm::tlm_command command, Address address, Data data);

  Access& enable(Data mask);
  Access& stream(Bytes width);

  /// Gives it a memory manager, and takes the initiator's reference.
  Access& manage();
  bool managed() const { return managed_; }
  bool freed() const { return freed_; }

  /// Gives up the initiator's reference; with no memory manager, reuses the data array as an initiator may.
  void retire();

  tlm::tlm_command command() const { return command_; }
  std::size_t size() const { return sent_.size(); }
  std::uint8_t sent(std::size_t index) const { return sent_[index]; }
  std::uint8_t returned(std::size_t index) const { return data_[index]; }
  bool enabled(std::size_t index) const { return mask_.empty() || mask_[index % mask_.size()] == TLM_BYTE_ENABLED; }
  Address address_of(std::size_t index) const { return address_ + index % width_; }

  /// What has changed that only an initiator may change, if anything.
  std::optional<std::string_view> tampering() const;

  /// Like "write of 8 bytes at 0x10 with byte enables".
  std::string describe() const;

 private:
  void free(tlm::tlm_generic_payload* payload) override;

  tlm::tlm_command command_;
  Address address_;
  Data sent_;
  Data data_;  ///< With a margin after it, to catch an overrun.
  Data mask_;
  Data enables_;
  std::size_t width_;
  bool managed_ = false;
  bool freed_ = false;
};

}  // namespace systole::conformance
