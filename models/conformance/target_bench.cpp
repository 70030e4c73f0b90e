#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/conformance/checks.hpp>
#include <systole/conformance/target_bench.hpp>

namespace systole::conformance {
namespace {

struct Check {
  Rule rule;
  void (*run)(Tester&);
};

// The first finds whether what debug transport wrote before the simulation is still there.
constexpr Check kChecks[] = {
    {Rule::kDebug, [](Tester& tester) { tester.audit(); }},
    {Rule::kStorage, check_storage},
    {Rule::kReadOnly, check_read_only},
    {Rule::kByteEnables, check_byte_enables},
    {Rule::kStreamingWidth, check_streaming_width},
    {Rule::kBadAddress, check_bad_addresses},
    {Rule::kIgnoreCommand, check_ignore_command},
    {Rule::kExtensions, check_extensions},
    {Rule::kDelay, check_delay},
    {Rule::kDebug, check_debug},
    {Rule::kDmi, check_dmi},
    {Rule::kDmiInvalidation, check_dmi_invalidation},
    {Rule::kReentry, check_reentry},
    {Rule::kPhases, check_phases},
    {Rule::kMemoryManager, check_memory_manager},
};

void validate(const TargetConfig& config, const char* name) {
  const std::uint64_t granule = config.granule.count();
  require(granule >= 1 && config.longest >= config.granule && config.longest <= 1_MiB &&
              config.longest.count() % granule == 0,
          name, "granule must be above 0, and longest a multiple of it, of at most 1 MiB");
  require(config.rounds >= 1 && config.rounds <= 4096, name, "rounds must be from 1 to 4096");
  require(!config.storage.empty() || !config.read_only.empty(), name, "give at least one storage or read_only range");
  std::vector<AddressRange> all = config.storage;
  all.insert(all.end(), config.read_only.begin(), config.read_only.end());
  all.insert(all.end(), config.unmapped.begin(), config.unmapped.end());
  std::ranges::sort(all, {}, &AddressRange::base);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto [base, size] = all[i];
    require(size > Bytes{} && size.count() - 1 <= ~base, name,
            fmt::format("the range at {:#x} is empty, or runs past the end of the address space", base));
    require(base % granule == 0 && size.count() % granule == 0, name,
            fmt::format("the range at {:#x} is not made of whole granules of {} bytes", base, granule));
    require(i == 0 || !all[i - 1].holds(base), name, fmt::format("two ranges overlap at {:#x}", base));
  }
}

}  // namespace

TargetBench::TargetBench(const sc_core::sc_module_name& name, Config config) : sc_module(name), socket("socket") {
  validate(config, this->name());
  tester_ = std::make_unique<Tester>(socket, std::move(config));
  SC_THREAD(run);
}

TargetBench::~TargetBench() = default;

void TargetBench::start_of_simulation() {
  if (!tester_->config().ready) {
    tester_->begin(Rule::kDebug);
    tester_->guarded([this] { check_debug_alone(*tester_); });
  }
}

void TargetBench::run() {
  wait(to_time(tester_->config().ready.value_or(Picoseconds{})));
  for (const Check& check : kChecks) {
    tester_->begin(check.rule);
    tester_->guarded([&] {
      check.run(*tester_);
      tester_->audit();
    });
  }
  finished_ = true;
  done_.notify(sc_core::SC_ZERO_TIME);
}

Findings TargetBench::findings() const {
  Findings all = tester_->findings();
  if (!finished_) {
    add(all, Rule::kFinishes, tester_->progress());
  }
  return all;
}

}  // namespace systole::conformance
