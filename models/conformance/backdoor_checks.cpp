#include <fmt/core.h>

#include <algorithm>
#include <systole/conformance/checks.hpp>

// Debug transport and DMI.
namespace systole::conformance {
namespace {

/// Returns how many bytes the target moved, having judged them.
std::size_t debug(Tester& tester, Access& access, Bytes most) {
  const auto before = sc_core::sc_delta_count();
  const std::size_t count = tester.target().transport_dbg(access);
  if (sc_core::sc_delta_count() != before) {
    tester.report(access, "waited in transport_dbg");
  }
  if (const auto tampering = access.tampering()) {
    tester.report(access, *tampering);
  }
  if (count > most.count()) {
    tester.report(access, fmt::format("transport_dbg returned {}, where at most {} bytes exist", count, most.count()));
  }
  tester.follow(access, std::min<std::size_t>(count, most.count()));
  return count;
}

void debug_read(Tester& tester, const AddressRange& range) {
  Access& access = tester.make(tlm::TLM_READ_COMMAND, range);
  const std::size_t count = debug(tester, access, range.size);
  if (count < access.size() && tester.config().debug) {
    tester.report(access, fmt::format("transport_dbg returned {}{}", count,
                                      sc_core::sc_is_running() ? "" : " before the simulation started"));
  }
}

/// What is wrong with an answer to a DMI request, if anything.
std::optional<std::string_view> flaw_of(const TargetConfig& config, const Access& request, const tlm::tlm_dmi& dmi,
                                        bool granted) {
  const Span region{dmi.get_start_address(), dmi.get_end_address()};
  if (request.address_of(0) < region.first || request.address_of(0) > region.last) {
    return "does not hold the address";
  }
  if (!granted) {
    return std::nullopt;
  }
  if (dmi.get_dmi_ptr() == nullptr) {
    return "has a null pointer";
  }
  if (!(request.command() == tlm::TLM_READ_COMMAND ? dmi.is_read_allowed() : dmi.is_write_allowed())) {
    return "does not allow what was asked for";
  }
  if (region.meets_any(config.unmapped)) {
    return "holds unmapped addresses; its end address is inclusive";
  }
  if (dmi.is_write_allowed() && region.meets_any(config.read_only)) {
    return "allows writes to read-only addresses";
  }
  return std::nullopt;
}

/// Asks for a pointer, and uses it at the address and at both ends of its region. Returns whether one was granted.
bool try_dmi(Tester& tester, tlm::tlm_command command, Address address) {
  const TargetConfig& config = tester.config();
  Access& request = tester.make(command, {address, config.granule});
  tlm::tlm_dmi dmi;
  const auto before = sc_core::sc_delta_count();
  const bool granted = tester.target().get_direct_mem_ptr(request, dmi);
  if (sc_core::sc_delta_count() != before) {
    tester.report("waited in get_direct_mem_ptr");
  }
  const Span region{dmi.get_start_address(), dmi.get_end_address()};
  const std::string name = fmt::format("the DMI region {:#x} to {:#x}, {} for {:#x}", region.first, region.last,
                                       granted ? "granted" : "refused", address);
  if (const auto flaw = flaw_of(config, request, dmi, granted)) {
    tester.report(fmt::format("{}, {}", name, *flaw));
    return granted;
  }
  if (!granted) {
    return false;
  }
  tester.grants().push_back(region);
  std::vector<Address> used;
  for (const Address at : {region.first, address, region.last}) {
    const bool storage = Span{at, at}.meets_any(config.storage);
    if (!storage && !Span{at, at}.meets_any(config.read_only)) {
      continue;
    }
    unsigned char& byte = dmi.get_dmi_ptr()[at - region.first];
    if (dmi.is_read_allowed()) {
      tester.expect_byte(at, byte, name);
    }
    if (storage && dmi.is_write_allowed()) {
      byte = static_cast<unsigned char>(tester.random_below(256));
      tester.note_byte(at, byte);
    }
    used.push_back(at);
  }
  // Only now, since any transport may invalidate the pointer.
  for (const Address at : used) {
    tester.send(tester.make(tlm::TLM_READ_COMMAND, {at - at % config.granule.count(), config.granule}));
  }
  return true;
}

bool try_dmi_everywhere(Tester& tester) {
  bool granted = false;
  for (const Place& place : tester.places()) {
    for (const Address address : {place.base, place.base + (place.size - tester.config().granule).count()}) {
      for (const tlm::tlm_command command : {tlm::TLM_READ_COMMAND, tlm::TLM_WRITE_COMMAND}) {
        granted = try_dmi(tester, command, address) || granted;
      }
    }
  }
  return granted;
}

}  // namespace

void check_debug_alone(Tester& tester) {
  for (const Place& place : tester.places()) {
    for (unsigned round = 0; round < tester.config().rounds; ++round) {
      const AddressRange part = tester.random_part(place);
      debug_read(tester, part);
      // A register whose writes act must refuse them here, so a short count is no fault.
      if (place.writable) {
        debug(tester, tester.make(tlm::TLM_WRITE_COMMAND, part), part.size);
      }
      debug(tester, tester.make(tlm::TLM_IGNORE_COMMAND, part), part.size);
      debug_read(tester, part);
    }
  }
}

void check_debug(Tester& tester) {
  check_debug_alone(tester);
  const TargetConfig& config = tester.config();
  for (const tlm::tlm_command command : {tlm::TLM_READ_COMMAND, tlm::TLM_WRITE_COMMAND}) {
    for (const AddressRange& granule : bad_granules(tester)) {
      debug(tester, tester.make(command, granule), Bytes{});
    }
    for (const Place& place : tester.places()) {
      const Address end = place.base + place.size.count();
      if (end != 0 && Span{end, end}.meets_any(config.unmapped) &&
          (place.writable || command == tlm::TLM_READ_COMMAND)) {
        debug(tester, tester.make(command, {end - config.granule.count(), config.granule * 2}), config.granule);
      }
    }
  }
}

void check_dmi(Tester& tester) {
  try_dmi_everywhere(tester);
  for (const AddressRange& granule : bad_granules(tester)) {
    try_dmi(tester, tlm::TLM_READ_COMMAND, granule.base);
  }
}

void check_dmi_invalidation(Tester& tester) {
  if (!tester.config().revoke_dmi) {
    return;
  }
  if (!try_dmi_everywhere(tester)) {
    tester.report("revoke_dmi is set, but the target grants no DMI pointer to take back");
  }
  tester.config().revoke_dmi();
  sc_core::wait(to_time(Tester::kGrace));
  for (const Span& grant : tester.grants()) {
    tester.report(fmt::format("the DMI region {:#x} to {:#x} was not invalidated", grant.first, grant.last));
  }
}

}  // namespace systole::conformance
