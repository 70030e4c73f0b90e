#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/csv_records.hpp>
#include <systole/config/ini_file.hpp>
#include <systole/config/scalesim_config.hpp>
#include <systole/config/text_file.hpp>

namespace systole {
namespace {

/// Finds keys in any case, and remembers which were asked for.
class ScaleSimKeys {
 public:
  explicit ScaleSimKeys(const std::filesystem::path& path) : path_(path.string()), entries_(read_ini_file(path)) {}

  const IniEntry* find(std::string_view key) {
    const std::string wanted = *asked_.insert(lower_case(key)).first;
    const IniEntry* found = nullptr;
    for (const IniEntry& entry : entries_) {
      if (lower_case(entry.key) != wanted) {
        continue;
      }
      if (found != nullptr && lower_case(found->value) != lower_case(entry.value)) {
        throw InputError(
            fmt::format("{}: {} has another value at {}; keep one", entry.origin, entry.key, found->origin));
      }
      found = &entry;
    }
    return found;
  }

  const IniEntry& needed(const std::string& key) {
    const IniEntry* entry = find(key);
    require(entry != nullptr, path_, fmt::format("{} is missing{}", key, did_you_mean(key, others())));
    return *entry;
  }

  /// Those never asked for, once each.
  std::vector<std::string> others() const {
    std::set<std::string> seen = asked_;
    std::vector<std::string> keys;
    for (const IniEntry& entry : entries_) {
      if (seen.insert(lower_case(entry.key)).second) {
        keys.push_back(entry.key);
      }
    }
    return keys;
  }

 private:
  std::string path_;
  std::vector<IniEntry> entries_;
  std::set<std::string> asked_;
};

double positive_amount(const IniEntry& entry) {
  const double amount = read_number(entry.value, '.').value_or(0);
  require(entry.value.find(',') == std::string::npos && amount > 0 && amount < 1e12, entry.origin,
          fmt::format("{} is {}; give one number above 0, with no commas", entry.key, in_quotes(entry.value)));
  return amount;
}

bool limits_bandwidth(ScaleSimKeys& keys) {
  const IniEntry* mode = keys.find("InterfaceBandwidth");
  if (mode == nullptr || lower_case(mode->value) == "calc") {
    return false;
  }
  require(lower_case(mode->value) == "user", mode->origin,
          fmt::format("{} is {}; give USER or CALC", mode->key, in_quotes(mode->value)));
  return true;
}

YamlLeaf scalesim_leaf(std::string key, std::string text, std::string comment, std::string origin) {
  return {std::move(key), YamlLeaf::Form::kScalar, std::move(text), std::move(comment), std::move(origin)};
}

/// A small TPU, on which an element is one byte and a cycle one nanosecond.
void add_scalesim_memories(ScaleSimKeys& keys, const std::string& file, std::vector<YamlLeaf>& leaves) {
  double kilobytes = 0;
  for (const char* key : {"IfmapSramSzkB", "FilterSramSzkB", "OfmapSramSzkB"}) {
    kilobytes += positive_amount(keys.needed(key));
  }
  const IniEntry& bandwidth = keys.needed("Bandwidth");
  leaves.push_back(scalesim_leaf("vmem.size", fmt::format("{:.0f}B", kilobytes * 1024),
                                 "derived: the three buffers together", keys.needed("IfmapSramSzkB").origin));
  leaves.push_back(scalesim_leaf("hbm.bandwidth", fmt::format("{}GB/s", positive_amount(bandwidth)),
                                 "derived: Bandwidth, in bytes a cycle", bandwidth.origin));
  const std::map<std::string, std::string> assumed{{"mxu.floats", "false"},
                                                   {"mxu.int8_rate", "1"},
                                                   {"mxu.accumulator_rows", "4294967296"},
                                                   {"vpu.sublanes", "8"},
                                                   {"vpu.lanes", "128"},
                                                   {"vmem.port_width", "16KiB"},
                                                   {"launch", "0ns"},
                                                   {"dma.startup", "10ns"},
                                                   {"dma.window", "512KiB"},
                                                   {"scalar.data_memory", "1MiB"},
                                                   {"hbm.size", "256GiB"}};
  for (const auto& [key, value] : assumed) {
    leaves.push_back(scalesim_leaf(key, value, "assumed: the file does not say", file));
  }
}

}  // namespace

bool is_scalesim_config(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".cfg" || extension == ".ini";
}

std::vector<YamlLeaf> read_scalesim_config(const std::filesystem::path& path, std::vector<std::string>& warnings) {
  ScaleSimKeys keys(path);
  const std::string file = path.string();
  const bool limited = limits_bandwidth(keys);
  std::vector<YamlLeaf> leaves{
      scalesim_leaf("base", limited ? "edge-npu" : "array", "", file),
      scalesim_leaf("about", fmt::format("SCALE-Sim's array, on {} memory", limited ? "limited" : "ideal"), "", file),
      scalesim_leaf("mxu.buffers", "1", "derived: SCALE-Sim never overlaps folds", file)};
  if (const IniEntry* name = keys.find("run_name")) {
    leaves.push_back(scalesim_leaf("name", name->value, "", name->origin));
  }
  for (const auto& [theirs, ours] :
       {std::pair{"ArrayHeight", "mxu.rows"}, {"ArrayWidth", "mxu.cols"}, {"Dataflow", "mxu.dataflow"}}) {
    const IniEntry& entry = keys.needed(theirs);
    leaves.push_back(scalesim_leaf(ours, entry.value, theirs, fmt::format("{} ({})", entry.origin, entry.key)));
  }
  if (limited) {
    add_scalesim_memories(keys, file, leaves);
  }
  if (const std::vector<std::string> others = keys.others(); !others.empty()) {
    warnings.push_back(fmt::format("{}: not modelled, so of no effect: {}{}", file, list_of(others, ", "),
                                   limited ? "" : "; memory is ideal unless the interface's mode is USER"));
  }
  return leaves;
}

}  // namespace systole
