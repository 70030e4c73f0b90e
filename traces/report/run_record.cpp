#include <fmt/core.h>

#include <algorithm>
#include <systole/report/run_record.hpp>
#include <systole/report/wording.hpp>

namespace systole {

std::uint64_t RunRecord::flops() const {
  std::uint64_t total = 0;
  for (const Step& step : steps) {
    total += step.flops;
  }
  return total;
}

double RunRecord::utilization() const {
  return flops() == 0 ? 0 : static_cast<double>(flops()) * clock.real() / (peak_flops * cycles.real());
}

bool RunRecord::sampled() const {
  return std::ranges::any_of(steps, [](const Step& step) {
    return step.kernel && (step.kernel->sampled() || step.kernel->reused_launches > 0);
  });
}

std::vector<std::string> RunRecord::all_notes() const {
  std::vector<std::string> all = notes;
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> of_samples;
  std::uint64_t reused = 0;
  for (const Step& step : steps) {
    reused += step.kernel ? step.kernel->reused_launches : 0;
    if (step.kernel && step.kernel->sampled() && step.kernel->simulated_work > 0) {
      of_samples.push_back(fmt::format(
          "{} is sampled: {} of its blocks and {} of its instructions were simulated, so its DRAM traffic and hit "
          "rates are rough; --no-sampling simulates all",
          step.name, report::percent(step.kernel->simulated_blocks), report::percent(step.kernel->simulated_work)));
    }
  }
  if (of_samples.size() > kMostNamed) {
    of_samples = {
        fmt::format("{} steps are sampled, so their DRAM traffic and hit rates are rough; --no-sampling simulates all",
                    of_samples.size())};
  }
  all.insert(all.end(), of_samples.begin(), of_samples.end());
  if (reused > 0) {
    all.push_back(
        fmt::format("identical launches are simulated once: {} took the time and the traffic of an earlier one; "
                    "--no-sampling simulates all",
                    reused));
  }
  return all;
}

const KernelRecord* RunRecord::longest_kernel() const {
  const Step* longest = nullptr;
  for (const Step& step : steps) {
    if (step.kernel && (longest == nullptr || step.cycles > longest->cycles)) {
      longest = &step;
    }
  }
  return longest == nullptr ? nullptr : &*longest->kernel;
}

std::vector<RunRecord::Traffic> RunRecord::traffic() const {
  std::vector<Traffic> levels;
  for (const UnitRecord& unit : units) {
    if (unit.kind != "dram" && unit.kind != "sram" && unit.kind != "cache") {
      continue;
    }
    auto level = std::ranges::find(levels, role_of(unit), &Traffic::level);
    if (level == levels.end()) {
      level = levels.insert(levels.begin(), {role_of(unit), {}, {}});
    }
    level->read += Bytes{unit.counter("read_bytes")};
    level->written += Bytes{unit.counter("write_bytes")};
  }
  return levels;
}

const UnitRecord& RunRecord::most_loaded() const { return *std::ranges::max_element(units, {}, &UnitRecord::load); }

std::string RunRecord::bound() const { return most_loaded().load > 0.5 ? role_of(most_loaded()) : "latency"; }

std::string_view name_of(RunRecord::Check check) {
  if (check == RunRecord::Check::kSkipped) {
    return "skipped";
  }
  return check == RunRecord::Check::kPass ? "pass" : "fail";
}

std::string role_of(const UnitRecord& unit) {
  const std::string leaf = unit.name.substr(unit.name.rfind('.') + 1);
  return unit.kind == "cache" ? leaf : leaf.substr(0, leaf.find_last_not_of("0123456789") + 1);
}

}  // namespace systole
