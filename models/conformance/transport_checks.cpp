#include <algorithm>
#include <systole/conformance/checks.hpp>

namespace systole::conformance {
namespace {

constexpr tlm::tlm_response_status kOk = tlm::TLM_OK_RESPONSE;
constexpr tlm::tlm_response_status kBadAddress = tlm::TLM_ADDRESS_ERROR_RESPONSE;
constexpr tlm::tlm_response_status kBadBurst = tlm::TLM_BURST_ERROR_RESPONSE;
constexpr tlm::tlm_response_status kBadCommand = tlm::TLM_COMMAND_ERROR_RESPONSE;

struct UnknownExtension : tlm::tlm_extension<UnknownExtension> {
  tlm::tlm_extension_base* clone() const override { return new UnknownExtension; }
  void copy_from(const tlm::tlm_extension_base& /*other*/) override {}
};

tlm::tlm_command any_command(Tester& tester, const Place& place) {
  return place.writable && tester.random_below(2) == 0 ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND;
}

Access& any_access(Tester& tester, const Place& place) {
  const tlm::tlm_command command = any_command(tester, place);
  return tester.make(command, tester.random_part(place));
}

template <class Action>
void each_round(Tester& tester, Action action) {
  for (const Place& place : tester.places()) {
    for (unsigned round = 0; round < tester.config().rounds; ++round) {
      action(place);
    }
  }
}

/// Runs threads at once, each on bytes of its own: the protocol leaves the order of their accesses open.
template <class Send>
void in_parallel(Tester& tester, Send send) {
  constexpr std::uint64_t kThreads = 4;
  const Bytes granule = tester.config().granule;
  sc_core::sc_event_and_list ends;
  std::vector<sc_core::sc_process_handle> threads;
  for (std::uint64_t thread = 0; thread < kThreads; ++thread) {
    const auto work = [&tester, granule, send, thread] {
      each_round(tester, [&](const Place& place) {
        const std::uint64_t granules = place.size.count() / granule.count();
        const std::uint64_t from = scale_down(granules, thread, kThreads);
        const std::uint64_t to = scale_down(granules, thread + 1, kThreads);
        const Place share{{place.base + (granule * from).count(), granule * (to - from)}, place.writable};
        if (from < to) {
          send(any_access(tester, share));
        }
      });
    };
    threads.push_back(sc_core::sc_spawn([&tester, work] { tester.guarded(work); }));
    ends &= threads.back().terminated_event();
  }
  sc_core::wait(ends);
}

}  // namespace

void check_storage(Tester& tester) {
  each_round(tester, [&](const Place& place) { tester.send(any_access(tester, place)); });
}

void check_read_only(Tester& tester) {
  each_round(tester, [&](const Place& place) {
    if (!place.writable) {
      tester.send(tester.make(tlm::TLM_WRITE_COMMAND, tester.random_part(place)), {kBadCommand, kBadAddress});
    }
  });
}

void check_byte_enables(Tester& tester) {
  const std::uint64_t granule = tester.config().granule.count();
  each_round(tester, [&](const Place& place) {
    Access& access = any_access(tester, place);
    // A mask that is shorter than the data repeats.
    Data mask(granule * (1 + tester.random_below(access.size() / granule)));
    std::ranges::generate(mask, [&] { return tester.random_below(2) == 0 ? TLM_BYTE_DISABLED : TLM_BYTE_ENABLED; });
    tester.send(access.enable(std::move(mask)), {kOk, tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE});
  });
}

void check_streaming_width(Tester& tester) {
  const TargetConfig& config = tester.config();
  each_round(tester, [&](const Place& place) {
    AddressRange beat = tester.random_part({place.base, std::min(place.size, config.granule * 8)});
    if (tester.random_below(2) == 0) {
      // Only one beat need fit, so a target that adds the whole length to the address goes wrong here.
      beat.base = place.base + (place.size - beat.size).count();
    }
    const tlm::tlm_command command = any_command(tester, place);
    const Bytes length = beat.size * (2 + tester.random_below(3));
    tester.send(tester.make(command, {beat.base, length}).stream(beat.size), {kOk, kBadBurst});

    Access& plain = any_access(tester, place);
    tester.send(plain.stream(Bytes{plain.size()} + config.granule));
  });
}

std::vector<AddressRange> bad_granules(Tester& tester) {
  const TargetConfig& config = tester.config();
  std::vector<AddressRange> granules;
  for (const AddressRange& range : config.unmapped) {
    for (const Address address :
         {range.base, tester.random_part(range).base, range.base + (range.size - config.granule).count()}) {
      granules.push_back({address, config.granule});
    }
  }
  for (unsigned bit = 0; bit < 64; ++bit) {
    const Address alias = tester.places().front().base ^ (1ULL << bit);
    if (alias % config.granule.count() == 0 && Span{alias, alias}.meets_any(config.unmapped)) {
      granules.push_back({alias, config.granule});
    }
  }
  return granules;
}

void check_bad_addresses(Tester& tester) {
  const TargetConfig& config = tester.config();
  const auto unmapped = [&](Address address) { return Span{address, address}.meets_any(config.unmapped); };
  const auto refuse = [&](const AddressRange& range, bool writable, Tester::Statuses allowed) {
    tester.send(tester.make(tlm::TLM_READ_COMMAND, range), allowed);
    if (writable) {
      tester.send(tester.make(tlm::TLM_WRITE_COMMAND, range), allowed);
    }
  };
  for (const AddressRange& granule : bad_granules(tester)) {
    refuse(granule, true, {kBadAddress});
  }
  const Bytes pair = config.granule * 2;
  for (const Place& place : tester.places()) {
    for (const Address edge : {place.base, place.base + place.size.count()}) {
      if (edge != 0 && (unmapped(edge - 1) || unmapped(edge))) {
        refuse({edge - config.granule.count(), pair}, place.writable, {kBadAddress, kBadBurst});
      }
    }
  }
  if (unmapped(~Address{0})) {
    // The address plus the length wraps round to a small number.
    refuse({0 - config.granule.count(), pair}, true, {kBadAddress, kBadBurst});
  }
}

void check_ignore_command(Tester& tester) {
  each_round(tester, [&](const Place& place) {
    tester.send(tester.make(tlm::TLM_IGNORE_COMMAND, tester.random_part(place)), {kOk, kBadCommand});
  });
}

void check_extensions(Tester& tester) {
  each_round(tester, [&](const Place& place) {
    Access& access = any_access(tester, place);
    auto* extension = new UnknownExtension;  // The payload owns it.
    access.set_extension(extension);
    tester.send(access);
    if (access.get_extension<UnknownExtension>() != extension) {
      tester.report(access, "removed an extension that it does not know");
    }
  });
}

void check_delay(Tester& tester) {
  each_round(tester, [&](const Place& place) {
    const Picoseconds ahead{tester.random_below(tester.random_below(2) == 0 ? (5_ns).count() : (10_us).count())};
    tester.send(any_access(tester, place), {kOk}, ahead);
  });
}

void check_reentry(Tester& tester) {
  in_parallel(tester, [&tester](Access& access) { tester.send(access); });
}

void check_phases(Tester& tester) {
  in_parallel(tester, [&tester](Access& access) { tester.send_in_phases(access); });
}

void check_memory_manager(Tester& tester) {
  each_round(tester, [&](const Place& place) { tester.send(any_access(tester, place).manage()); });
  for (const AddressRange& range : tester.config().unmapped) {
    tester.send(tester.make(tlm::TLM_READ_COMMAND, {range.base, tester.config().granule}).manage(), {kBadAddress});
  }
  sc_core::wait(to_time(Tester::kGrace));
  for (const Access& access : tester.accesses()) {
    if (access.managed() && !access.freed()) {
      tester.report(access, "acquired the payload and never released it");
    }
  }
}

}  // namespace systole::conformance
