#include "sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/crc.hpp>
#include <fstream>
#include <iostream>
#include <systole/catalog/platform_config.hpp>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/text_file.hpp>

#include "sweep_values.hpp"

namespace systole::cli {
namespace {

using AxisKind = Sweep::Axis::Kind;

/// Of `run`, besides the workload's own.
constexpr auto kVariableFlags =
    std::to_array<std::string_view>({"platform", "slice", "placement", "cores", "from-host", "kernel", "seed"});

struct Variation {
  explicit Variation(const std::string& text) : place("--vary " + in_quotes(text)) {
    const std::size_t equals = text.find('=');
    key = one_line(text.substr(0, equals));
    require(equals != std::string::npos && !key.empty(), place, "write it as KEY=V1,V2 or KEY=FROM:TO:STEP");
    list = text.substr(equals + 1);
  }

  std::vector<std::string> values(bool ranges) const {
    return in_context(place, [&] { return sweep_values(list, ranges); });
  }

  std::string place;
  std::string key;
  std::string list;
};

bool is_on(const std::string& value) { return std::get<bool>(Setting::boolean("", "").parse(value)); }

/// One bad value makes rows with a reason. If all are bad, it is a slip.
void require_one_allowed(const Setting& setting, const std::vector<std::string>& values) {
  const auto allowed = [&](const std::string& value) {
    try {
      setting.parse(value);
      return true;
    } catch (const InputError&) {
      return false;
    }
  };
  if (std::ranges::none_of(values, allowed)) {
    setting.parse(values.front());
  }
}

/// The keys that a workload and its platforms have.
class VariableKeys {
 public:
  VariableKeys(const Workload& workload, std::span<const Description> platforms) : workload_(workload.name) {
    for (const Schema& schema : platform_schemas()) {
      if (std::ranges::count(platforms, schema.kind, &Description::kind) > 0) {
        settings_.insert(settings_.end(), schema.settings.begin(), schema.settings.end());
      }
    }
    for (Flag& flag : flags_of_run()) {
      const bool own = std::ranges::count(workload.options, flag.name, &Workload::Option::name) > 0;
      if ((own && !RepeatedRun::suits_only_one_run(flag)) || std::ranges::count(kVariableFlags, flag.name) > 0) {
        flags_.push_back(std::move(flag));
      }
    }
  }

  Sweep::Axis axis_of(const Variation& variation) const {
    if (const auto setting = std::ranges::find(settings_, variation.key, &Setting::key); setting != settings_.end()) {
      std::vector<std::string> values = variation.values(!std::holds_alternative<std::string>(setting->least));
      in_context(variation.place, [&] { require_one_allowed(*setting, values); });
      return {variation.key, AxisKind::kSetting, std::move(values)};
    }
    const auto flag = std::ranges::find(flags_, variation.key, &Flag::name);
    if (flag == flags_.end()) {
      refuse_key(variation);
    }
    std::vector<std::string> values = variation.values(variation.key != "platform");
    if (!flag->value_name.empty()) {
      return {variation.key, AxisKind::kOption, std::move(values)};
    }
    in_context(variation.place, [&] { std::ranges::for_each(values, is_on); });
    return {variation.key, AxisKind::kSwitch, std::move(values)};
  }

 private:
  [[noreturn]] void refuse_key(const Variation& variation) const {
    std::vector<std::string> options(flags_.size());
    std::ranges::transform(flags_, options.begin(), &Flag::name);
    std::vector<std::string> keys = options;
    std::ranges::transform(settings_, std::back_inserter(keys), &Setting::key);
    const std::string hint = did_you_mean(variation.key, keys);
    throw InputError(
        fmt::format("{}: unknown key {}{}", variation.place, in_quotes(variation.key),
                    hint.empty() ? fmt::format("; give a setting, as `systole show` lists them, or for {} one of {}",
                                               workload_, list_of(options))
                                 : hint));
  }

  std::string workload_;
  std::vector<Setting> settings_;
  std::vector<Flag> flags_;
};

class Fingerprint {
 public:
  void add(std::string_view text) {
    crc_.process_bytes(text.data(), text.size());
    crc_.process_byte(0);
  }

  void add_file(const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary);
    std::vector<char> block(1U << 16U);
    while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
      crc_.process_bytes(block.data(), static_cast<std::size_t>(file.gcount()));
    }
    require(file.eof(), path.string(), "cannot read that file");
  }

  std::string text() const { return fmt::format("{:016x}", crc_.checksum()).substr(0, Sweep::kFingerprintDigits); }

 private:
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693> crc_;  // ECMA-182
};

std::string fingerprint_of(const RepeatedRun& run, std::span<const Description> platforms,
                           std::span<const Sweep::Axis> axes) {
  Fingerprint print;
  print.add(SYSTOLE_VERSION);
  print.add(run.workload());
  for (const std::string& option : run.options()) {
    if (!option.starts_with("--platform=") && !option.starts_with("--set=")) {
      print.add(option);
    }
  }
  for (const Description& platform : platforms) {
    for (const Description::Entry& entry : platform.entries) {
      if (std::ranges::count(axes, entry.key, &Sweep::Axis::key) == 0) {
        print.add(fmt::format("{}={}", entry.key, to_text(entry.value)));
      }
    }
  }
  for (const std::filesystem::path& path : run.inputs()) {
    print.add_file(path);
  }
  for (const Sweep::Axis& axis : axes) {
    print.add(axis.key);
    for (const std::string& value : axis.values) {
      print.add(value);
    }
  }
  return print.text();
}

}  // namespace

Sweep::Sweep(RepeatedRun& run, std::span<const std::string> varied) : run_(run) {
  const std::vector<Variation> variations(varied.begin(), varied.end());
  const auto variation_of = [&](std::string_view key) { return std::ranges::find(variations, key, &Variation::key); };
  const auto displace = [&](const std::string& name, const Variation& variation) {
    if (run.drop(name)) {
      std::cerr << fmt::format("systole: warning: {} is varied, so its fixed value is not used\n", variation.key);
    }
  };
  std::vector<std::string> stand_ins;
  if (const auto slices = variation_of("slice"); slices != variations.end()) {
    displace("--slice", *slices);
    stand_ins.emplace_back("--slice=1");  // Without one, --placement would be refused.
  }
  const RunOptions fixed = run.inspect(stand_ins);
  const auto names = variation_of("platform");
  std::vector<Description> platforms;
  for (const std::string& name : names == variations.end() ? std::vector{fixed.platform} : names->values(false)) {
    platforms.push_back(run.inspect_platform(name, fixed.overrides));
  }
  platform_ = names == variations.end() ? platforms.front().name : "";

  const VariableKeys keys(*fixed.workload, platforms);
  for (const Variation& variation : variations) {
    require(std::ranges::count(axes_, variation.key, &Axis::key) == 0, variation.place,
            "that key is already varied; put all its values in one list");
    const Axis& axis = axes_.emplace_back(keys.axis_of(variation));
    displace((axis.kind == AxisKind::kSetting ? "--set=" : "--") + axis.key, variation);
    size_ *= axis.values.size();
    require(size_ <= kMostSweepPoints, variation.place,
            fmt::format("that makes {} points; a sweep has at most {}", size_, kMostSweepPoints));
  }
  fingerprint_ = fingerprint_of(run, platforms, axes_);
}

std::vector<std::string> Sweep::values_at(std::size_t point) const {
  std::vector<std::string> values(axes_.size());
  for (std::size_t i = axes_.size(); i-- > 0; point /= axes_[i].values.size()) {
    values[i] = axes_[i].values[point % axes_[i].values.size()];
  }
  return values;
}

ChildRun Sweep::run_at(std::size_t point) const {
  const std::vector<std::string> values = values_at(point);
  std::vector<std::string> options;
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    const Axis& axis = axes_[i];
    if (axis.kind != AxisKind::kSwitch) {
      options.push_back(fmt::format("--{}{}={}", axis.kind == AxisKind::kSetting ? "set=" : "", axis.key, values[i]));
    } else if (is_on(values[i])) {
      options.push_back("--" + axis.key);
    }
  }
  return run_.with(options);
}

}  // namespace systole::cli
