#include <fmt/core.h>

#include <algorithm>
#include <systole/conformance/tester.hpp>

namespace systole::conformance {
namespace {

std::string name_of(tlm::tlm_response_status status) {
  tlm::tlm_generic_payload payload;
  payload.set_response_status(status);
  return payload.get_response_string();
}

unsigned extension_count(const Access& access) {
  unsigned count = 0;
  for (unsigned i = 0; i < tlm::max_num_extensions(); ++i) {
    count += access.get_extension(i) != nullptr ? 1U : 0U;
  }
  return count;
}

}  // namespace

bool Span::meets_any(std::span<const AddressRange> ranges) const {
  return std::ranges::any_of(
      ranges, [this](const AddressRange& range) { return meets({range.base, range.base + range.size.count() - 1}); });
}

Tester::Tester(tlm::tlm_initiator_socket<>& socket, TargetConfig config)
    : socket_(socket), config_(std::move(config)), random_(config_.seed), phases_(socket, findings_, random_()) {
  socket.bind(static_cast<tlm::tlm_bw_transport_if<>&>(*this));
  for (const AddressRange& range : config_.storage) {
    add_places(range, true);
  }
  for (const AddressRange& range : config_.read_only) {
    add_places(range, false);
  }
}

void Tester::add_places(const AddressRange& range, bool writable) {
  const std::uint64_t granule = config_.granule.count();
  const Bytes length{round_up(std::max<std::uint64_t>(2 * config_.longest.count(), 128), granule)};
  if (range.size <= length * 3) {
    places_.push_back({range, writable});
    return;
  }
  const Address middle = length.count() + random_below((range.size - length * 3).count()) / granule * granule;
  for (const Address offset : {Address{0}, middle, (range.size - length).count()}) {
    places_.push_back({{range.base + offset, length}, writable});
  }
}

void Tester::report(const Access& access, std::string_view what, std::optional<Rule> rule) {
  add(findings_, rule.value_or(rule_), fmt::format("{}: {}", access.describe(), what));
}

std::string Tester::progress() const {
  if (unanswered_.empty()) {
    return "the bench has not run to its end; simulate until the model runs dry, or until done()";
  }
  return fmt::format("in the {} check, a {} has had no answer", name_of(rule_), unanswered_.front()->describe());
}

void Tester::guarded(const std::function<void()>& action) {
  try {
    action();
  } catch (const sc_core::sc_unwind_exception&) {
    throw;
  } catch (const std::exception& error) {
    report(fmt::format("the target threw: {}", error.what()));
  }
}

AddressRange Tester::random_part(const AddressRange& range) {
  const std::uint64_t granule = config_.granule.count();
  const std::uint64_t size = 1 + random_below(std::min(range.size, config_.longest).count() / granule);
  return {range.base + random_below(range.size.count() / granule - size + 1) * granule, config_.granule * size};
}

Access& Tester::make(tlm::tlm_command command, const AddressRange& range) {
  Data data(range.size.count());
  std::ranges::generate(data, [this] { return static_cast<std::uint8_t>(random_()); });
  return accesses_.emplace_back(command, range.base, std::move(data));
}

void Tester::send(Access& access, Statuses allowed, Picoseconds ahead) {
  const unsigned extensions = extension_count(access);
  sc_core::sc_time delay = to_time(ahead);
  const sc_core::sc_time asked = sc_core::sc_time_stamp() + delay;
  unanswered_.push_back(&access);
  socket_->b_transport(access, delay);
  std::erase(unanswered_, &access);
  if (sc_core::sc_time_stamp() + delay < asked) {
    report(access,
           fmt::format("made at {}, it was answered at {}; add to the delay", asked.to_string(),
                       (sc_core::sc_time_stamp() + delay).to_string()),
           Rule::kDelay);
  }
  if (!access.managed() && (access.has_mm() || extension_count(access) > extensions)) {
    report(access, "came with no memory manager, and left with one or with an extension", Rule::kMemoryManager);
  }
  judge(access, allowed);
  sc_core::wait(delay);
}

void Tester::send_in_phases(Access& access) {
  unanswered_.push_back(&access);
  phases_.transport(access.manage());
  std::erase(unanswered_, &access);
  judge(access, {tlm::TLM_OK_RESPONSE});
}

void Tester::judge(Access& access, Statuses allowed) {
  if (const auto tampering = access.tampering()) {
    report(access, *tampering, Rule::kPayload);
  }
  if (access.freed()) {
    report(access, "released a reference that it had not acquired", Rule::kMemoryManager);
  }
  if (std::ranges::find(allowed, access.get_response_status()) == allowed.end()) {
    std::string wanted;
    for (const tlm::tlm_response_status status : allowed) {
      wanted += (wanted.empty() ? "" : " or ") + name_of(status);
    }
    report(access, fmt::format("answered {}, not {}", access.get_response_string(), wanted));
  } else if (access.is_response_ok()) {
    follow(access, access.size());
  }
  access.retire();
}

void Tester::follow(const Access& access, std::size_t count) {
  const std::string source = access.describe();
  for (std::size_t i = 0; i < count; ++i) {
    if (!access.enabled(i)) {
      if (access.returned(i) != access.sent(i)) {
        report(access, fmt::format("changed byte {} of the data, which is disabled", i));
      }
    } else if (access.command() == tlm::TLM_WRITE_COMMAND) {
      note_byte(access.address_of(i), access.sent(i));
    } else if (access.command() == tlm::TLM_READ_COMMAND) {
      expect_byte(access.address_of(i), access.returned(i), source);
    }
  }
}

void Tester::expect_byte(Address address, std::uint8_t value, std::string_view source) {
  std::uint8_t& expected = model_.try_emplace(address, value).first->second;
  if (expected != value) {
    report(fmt::format("{}: the byte at {:#x} is {:#04x}, but should be {:#04x}", source, address, value, expected));
    expected = value;  // So that one fault is not blamed on every later check too.
  }
}

void Tester::audit() {
  for (const Place& place : places_) {
    for (Bytes done; done < place.size; done += config_.longest) {
      send(make(tlm::TLM_READ_COMMAND, {place.base + done.count(), std::min(config_.longest, place.size - done)}));
    }
  }
}

void Tester::invalidate_direct_mem_ptr(sc_dt::uint64 first, sc_dt::uint64 last) {
  std::erase_if(grants_, [&](const Span& grant) { return grant.meets({first, last}); });
}

}  // namespace systole::conformance
